"""Makes the runs, and reads what the device wrote."""
