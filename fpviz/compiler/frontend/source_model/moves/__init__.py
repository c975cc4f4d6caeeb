"""Rewrites that go beyond a change of type. Each is found in a source whose types are chosen."""
