"""A capture's kernels, ranked by error and by time."""
