"""Shapes code so that drivers compile it rightly and quickly."""
