"""The stages that measure: the shadow run, samples, blame, cases and times."""
