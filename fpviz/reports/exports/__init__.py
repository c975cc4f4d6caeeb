"""Figures, tables, captions and the HTML report, for use outside fpviz."""
