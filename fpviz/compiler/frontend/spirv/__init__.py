"""SPIR-V, and LLVM bitcode for SPIR."""
