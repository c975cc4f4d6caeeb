"""Changes how a kernel rounds: other types, formats, roundings and fusions."""
