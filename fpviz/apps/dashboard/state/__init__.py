"""What a server and its tabs hold, with no browser and no widgets."""
