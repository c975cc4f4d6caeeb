"""Source → IR. LLVM aborts its process on some input, so `runtime` runs this in a worker."""
