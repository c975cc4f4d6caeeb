"""The CUDA back end, on cuda-bindings and NVRTC. `driver.py` is the module that the table names."""
