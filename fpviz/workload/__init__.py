"""Workloads: what to compile, what to fill the buffers with, and what to launch."""

from fpviz.workload.captures import is_capture
from fpviz.workload.loading import Choices, Target, load, starter, unpack
from fpviz.workload.model import Workload
from fpviz.workload.shipped import Bounds, Sample, all_samples, pitfalls, samples

__all__ = [
    "Bounds",
    "Choices",
    "Sample",
    "Target",
    "Workload",
    "all_samples",
    "is_capture",
    "load",
    "pitfalls",
    "samples",
    "starter",
    "unpack",
]
