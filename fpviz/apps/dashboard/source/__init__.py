"""The left half of the page: the editor, its sliders and the inspector."""
