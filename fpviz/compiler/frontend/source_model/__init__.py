"""The floating-point types in a source, as things that a patch can change."""
