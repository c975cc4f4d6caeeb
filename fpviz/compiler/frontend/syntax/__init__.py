"""Clang's syntax tree, for what LLVM's modules no longer know of the source."""
