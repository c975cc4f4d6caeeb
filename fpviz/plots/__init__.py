"""Results as HoloViews plots: one description each, for Bokeh on screen and Matplotlib on paper."""

# Importing a backend registers it, without the notebook set-up that `holoviews.extension` does.
import holoviews.plotting.bokeh
import holoviews.plotting.mpl  # noqa: F401

from fpviz.plots.heatmap import Heatmap
from fpviz.plots.rendering import FORMATS, export, to_bokeh
from fpviz.plots.tradeoff import Tradeoff

__all__ = ["FORMATS", "Heatmap", "Tradeoff", "export", "to_bokeh"]
