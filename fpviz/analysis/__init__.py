"""Workloads → jobs → results."""

from fpviz.analysis.compilers import compare
from fpviz.analysis.local import stages
from fpviz.analysis.remote import collect_job, write_job
from fpviz.analysis.settings import Settings

__all__ = ["Settings", "collect_job", "compare", "stages", "write_job"]
