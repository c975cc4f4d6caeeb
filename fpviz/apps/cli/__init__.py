"""The `fpviz` command. Each command imports what it needs when it runs, so that help is instant."""

import os
import sys
import traceback
from collections.abc import Sequence

from fpviz.apps.cli.head_start import collect_seldom, start_workers
from fpviz.apps.cli.parser import parse
from fpviz.apps.cli.streams import FAILED, Progress, tell
from fpviz.errors import Error


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0 done, 1 over budget, 2 refused or failed."""
    if argv is None:
        collect_seldom()
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        if argv is None:
            start_workers(arguments)
        with Progress() as progress:
            status: int = arguments.run(arguments, progress)
        return status
    except Error as error:
        tell(f"fpviz: {error}")
    except KeyboardInterrupt:
        tell("fpviz: interrupted.")
    except MemoryError:
        tell("fpviz: out of memory. Try a smaller workload.")
    except Exception as error:  # Python's own status would be 1, which means over budget.
        if os.environ.get("FPVIZ_DEBUG"):
            tell(traceback.format_exc())
        tell(f"fpviz: internal error: {error!r}. FPVIZ_DEBUG=1 shows where.")
    return FAILED
