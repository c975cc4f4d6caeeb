"""LLVM's modules → the IR, for every language. Start at `instructions.py`."""
