"""Gives the server the environment that the drivers need, in place of the program's."""

import gc
import os
import socket
import sys
from contextlib import suppress

from fpviz.apps.cudart.channel import CHANNEL, FAILED, Channel
from fpviz.apps.cudart.interface import VERSION
from fpviz.compiler import toolchain
from fpviz.errors import Error


def main(package_folder: str, home: str, version: str, base: str) -> None:
    """`home` is where the toolchain was when the program was linked."""
    os.closerange(5, os.sysconf("SC_OPEN_MAX"))
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1):  # The program's input is its own, and so is its output.
        os.dup2(nothing, descriptor)
    if os.path.isdir(home):  # noqa: PTH112
        os.environ.setdefault("FPVIZ_HOME", home)
    try:
        if version != VERSION:
            raise Error("This program was built by another version of fpviz. Build it again.")
        environment = toolchain.ensure().environment()
    except Error as error:
        channel = Channel(socket.socket(fileno=CHANNEL))
        with suppress(OSError):
            channel.say(str(error))
            channel.end_program(FAILED)
        return
    searched = os.pathsep.join(filter(None, [package_folder, os.environ.get("PYTHONPATH")]))
    environment |= {"PYTHONPATH": searched, "OPENBLAS_NUM_THREADS": "1"}
    if environment["LD_LIBRARY_PATH"] != os.environ.get("LD_LIBRARY_PATH"):
        os.execve(sys.executable, sys.orig_argv, environment)  # The loader has read the old one.
    os.environ.clear()
    os.environ.update(environment)
    gc.disable()  # Imports make no garbage.
    from fpviz.apps.cudart import server

    gc.freeze()
    gc.enable()
    server.main(base)


if __name__ == "__main__":
    main(*sys.argv[1:])
