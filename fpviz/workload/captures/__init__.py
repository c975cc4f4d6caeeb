"""Captures: launches that `fpviz capture` or the OpenCL Intercept Layer took from a program.

A capture is data. Only the files that its format names are read, and none of them is run.
"""

from fpviz.workload.captures.finding import LAUNCH_MARKS, Capture, Entry, is_capture, open_capture
from fpviz.workload.captures.launch_numbers import Launches

__all__ = ["LAUNCH_MARKS", "Capture", "Entry", "Launches", "is_capture", "open_capture"]
