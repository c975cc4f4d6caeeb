"""Workloads → jobs → results."""

from fpviz.analysis.local import stages
from fpviz.analysis.planning.settings import Settings
from fpviz.analysis.remote import collect_job, write_job

__all__ = ["Settings", "collect_job", "stages", "write_job"]
