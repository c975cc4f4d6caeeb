"""Runs the dashboard as people do: in a process of its own, on loopback."""

import http.client
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from bokeh.util.token import generate_jwt_token

from tests.support import ROOT, faults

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
    with (
        tempfile.NamedTemporaryFile() as output,  # A pipe would fill, and stop the server.
        Path(output.name).open(errors="replace") as log,
        subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | environment,
        ) as process,
    ):
        faults.logs.append(log)
        try:
            said = ""
            while not (url := re.search(r"http://\S+(?=\s)", said := said + log.read())):
                assert process.poll() is None, f"The server stopped:\n{said}{log.read()}"
                time.sleep(0.02)
            log.seek(0)
            yield process, url.group()
        finally:
            process.terminate()
            try:
                process.wait(timeout=30)
            finally:
                process.kill()
                faults.logs.remove(log)
                faults.read_log(log)
