"""Mixed-precision tuning: a workload and a budget → patched sources, each built and timed."""
