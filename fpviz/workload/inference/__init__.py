"""Inputs for a kernel that came without any: guessed from the IR, and improved by trial runs."""

from fpviz.workload.inference.rendering import INVENTED
from fpviz.workload.inference.search import Inferred, infer

__all__ = ["INVENTED", "Inferred", "infer"]
