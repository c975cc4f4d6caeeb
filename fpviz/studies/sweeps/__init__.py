"""One workload, analysed at many points: over parameters, formats, or the size of its inputs."""

from fpviz.studies.sweeps.axes import MOST_POINTS, Axis, make_axes
from fpviz.studies.sweeps.course import Subject, stress_stages, sweep_stages
from fpviz.studies.sweeps.model import Sweep

__all__ = ["MOST_POINTS", "Axis", "Subject", "Sweep", "make_axes", "stress_stages", "sweep_stages"]
