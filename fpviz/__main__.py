import sys

from fpviz.cli import main

if __name__ == "__main__":
    sys.exit(main())
