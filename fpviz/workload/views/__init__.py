"""The floats in buffers that are declared as something else."""
