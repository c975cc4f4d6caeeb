"""Runs the dashboard as people do: in a process of its own, on loopback."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

APP = str(Path(__file__).parents[1] / "app.py")


@contextmanager
def running(*arguments, **environment):
    """Runs Python with the arguments. Gives the process and the first URL that it prints."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
    ) as process:
        try:
            said = ""
            while not (url := re.search(r"http://\S+", said)):
                line = process.stdout.readline()
                assert line, f"The server stopped:\n{said}"
                said += line
            yield process, url.group()
        finally:
            process.terminate()
            try:
                print(said := process.communicate(timeout=30)[0])
            finally:
                process.kill()
    assert not re.search(r'File ".*/fpviz/(dashboard|plots)/', said)
