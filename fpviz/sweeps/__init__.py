"""One workload, analysed at many points: over parameters, formats, or the size of its inputs."""

from fpviz.sweeps.axes import MOST_POINTS, Axis, make_axes
from fpviz.sweeps.course import Subject, stress_stages, sweep_stages
from fpviz.sweeps.model import Sweep

__all__ = ["MOST_POINTS", "Axis", "Subject", "Sweep", "make_axes", "stress_stages", "sweep_stages"]
