"""Runs the IR on the host in arbitrary precision, where no device's reference is wide enough."""
