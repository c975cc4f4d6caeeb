"""The dashboard: one `State` for each browser tab, and thin viewers over it."""

from fpviz.dashboard.page import open_visitor_tab
from fpviz.dashboard.server import serve

__all__ = ["open_visitor_tab", "serve"]
