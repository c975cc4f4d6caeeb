"""Lessons, links, and what lets a class share one server."""
