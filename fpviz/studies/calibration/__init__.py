"""Trains and tests the model with which `fpviz.fft` chooses a transform."""
