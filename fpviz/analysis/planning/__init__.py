"""What is known of a workload before any run: its builds, its sites and its tasks."""
