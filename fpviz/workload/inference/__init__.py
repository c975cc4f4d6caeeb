"""Inputs for a kernel that came without any: guessed from the IR, and improved by trial runs."""

from fpviz.workload.inference.search import Inferred, infer
from fpviz.workload.inference.starter_text import INVENTED

__all__ = ["INVENTED", "Inferred", "infer"]
