"""CUDA and HIP → a program in the IR. Start at `program.py`."""
