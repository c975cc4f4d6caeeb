"""Source → IR. Start at `languages.py`.

LLVM aborts its process on some input, so `runtime` compiles in a worker.
"""
