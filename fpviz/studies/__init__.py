"""Each folder runs one kind of study, and describes what it found."""
