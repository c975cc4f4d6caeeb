"""The right half of the page. `tabs.py` lists its views."""
