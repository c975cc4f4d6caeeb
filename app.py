"""`python app.py` is `fpviz serve`. Under `panel serve app.py`, visitors get only the samples."""

import sys

if __name__ == "__main__":
    from fpviz.apps.cli import main

    sys.exit(main(["serve", *sys.argv[1:]]))
elif __name__.startswith("bokeh_app"):
    from fpviz.apps.dashboard import open_visitor_tab

    open_visitor_tab()
