"""Runs the dashboard as people do: in a process of its own, on loopback."""

import http.client
import os
import re
import subprocess
import sys
from contextlib import contextmanager

from bokeh.util.token import generate_jwt_token

from tests.support import ROOT

APP = str(ROOT / "app.py")
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}


def fetch(port, path, host="127.0.0.1", **headers):
    """One request, with no redirect followed. A path that ends in /ws asks for the socket."""
    connection = http.client.HTTPConnection(host, port, timeout=60)
    session = {"Sec-WebSocket-Protocol": f"bokeh, {generate_jwt_token('session')}"}
    upgrade = UPGRADE | session if path.endswith("/ws") else {}
    connection.request("GET", path, headers=headers | upgrade)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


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
    assert not re.search(r'File ".*/fpviz/(apps/dashboard|plots)/', said)
