"""The interfaces through which devices are reached."""
