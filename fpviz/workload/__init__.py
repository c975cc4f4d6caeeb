"""Workloads: what to compile, what to fill the buffers with, and what to launch."""

from fpviz.workload.gallery import Bounds, Sample, all_samples, pitfalls, samples
from fpviz.workload.loading import Target, load, starter
from fpviz.workload.model import Buffer, Launch, Workload

__all__ = [
    "Bounds",
    "Buffer",
    "Launch",
    "Sample",
    "Target",
    "Workload",
    "all_samples",
    "load",
    "pitfalls",
    "samples",
    "starter",
]
