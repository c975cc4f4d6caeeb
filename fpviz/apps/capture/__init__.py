"""Records the OpenCL launches of an unedited program, through a layer in the OpenCL loader."""
