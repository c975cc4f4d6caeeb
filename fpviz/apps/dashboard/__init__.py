"""The dashboard: one `Tab` for each browser tab, and thin views over it."""

from fpviz.apps.dashboard.serving.reach import Reach
from fpviz.apps.dashboard.serving.server import serve
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.teaching.views import open_visitor_tab

__all__ = ["Reach", "Service", "open_visitor_tab", "serve"]
