"""IR → OpenCL C, which every driver takes. What runs beside the kernel is in `device/`."""
