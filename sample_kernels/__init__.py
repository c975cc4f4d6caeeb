"""The sample kernels, one folder each, shipped as `fpviz.sample_kernels`."""
