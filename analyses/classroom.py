"""A class on loopback: how long visitors of `fpviz serve --classroom` wait.

Each visitor speaks the browser's protocol, with no browser: it loads the page and its
scripts, opens its socket, and takes a lesson. The class arrives as the server starts, when nothing
is cached, unless it is given a head start.
These are the server's times, without drawing.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from itertools import cycle, islice
from typing import Any

import psutil
from tornado.httpclient import AsyncHTTPClient, HTTPRequest
from tornado.websocket import websocket_connect

from fpviz.apps.lessons import Lesson, all_lessons

PATIENCE = 300  # Seconds.
CONNECTIONS = 6  # That a browser opens to one server.


class Visitor:
    async def join(self, url: str) -> None:
        client = AsyncHTTPClient(max_clients=1000)
        page = (await client.fetch(url, request_timeout=PATIENCE)).body.decode()
        token = re.findall(r'"token":"([^"]+)"', page)[0]
        root = url.partition("?")[0]
        options: dict[str, Any] = {
            "headers": {"Accept-Encoding": "gzip"},
            "decompress_response": False,
            "request_timeout": PATIENCE,
        }
        paths = re.findall(r'(?:src|href)="/?(static/[^"]+\.(?:js|css)\b[^"]*)"', page)

        async def fetch_each(share: list[str]) -> None:
            for path in share:
                await client.fetch(root + path, **options)

        await asyncio.gather(*(fetch_each(paths[at::CONNECTIONS]) for at in range(CONNECTIONS)))
        address = root.replace("http", "ws", 1) + "ws"
        request = HTTPRequest(address, connect_timeout=PATIENCE, request_timeout=PATIENCE)
        self.socket = await websocket_connect(
            request, subprotocols=["bokeh", token], compression_options={}
        )
        self._panel, self._toolbar, self._shown = "", "", {}
        self._drawn_at: float | None = None
        for _ in range(3):  # The greeting's frames.
            await self._read()
        await self._send("PULL-DOC-REQ", {})
        while not self._panel:
            await self._read()
        await self._event("document_ready", {})
        up = {"model": {"id": self._toolbar}, "data": _map({"notebook": ""})}
        await self._event("data_event", up)

    async def press(self, action: str, item: int) -> None:
        data = _map({"action": action, "item": item})
        await self._event("data_event", {"model": {"id": self._panel}, "data": data})

    async def number(self, stop: int, repaired: bool) -> str:
        """Waits until the lesson's panel shows a number for that stop of the slider."""
        while True:
            readout = self._shown.get("readout", "")
            there = self._shown.get("index") == stop and ("repaired" in readout) == repaired
            if there and (found := re.search("<b>(.*)</b>", readout)):
                return found[1]
            await self._read()

    async def heatmap(self) -> float:
        """When the first one came."""
        while self._drawn_at is None:
            await self._read()
        return self._drawn_at

    async def _read(self) -> None:
        frame = await asyncio.wait_for(self.socket.read_message(), PATIENCE)
        if frame is None:
            raise ConnectionError("The server closed the socket.")
        if isinstance(frame, str):
            json.loads(frame, object_hook=self._notice)

    def _notice(self, part: dict[str, Any]) -> dict[str, Any]:
        if part.get("attributes", {}).get("class_name") == "LessonPanel":
            self._panel = part["id"]
        elif part.get("attributes", {}).get("class_name") == "Toolbar":
            self._toolbar = part["id"]
        elif part.get("attributes", {}).get("name") == "heatmap":
            self._drawn_at = self._drawn_at or time.monotonic()
        elif part.get("type") == "map":
            pairs = part.get("entries", ())
            self._shown |= {key: value for key, value in pairs if key in ("readout", "index")}
        return part

    async def _event(self, name: str, values: dict[str, object]) -> None:
        data = {"type": "event", "name": name, "values": _map(values)}
        event = {"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": data}
        await self._send("PATCH-DOC", {"events": [event]})

    async def _send(self, kind: str, content: object) -> None:
        for part in ({"msgid": "1", "msgtype": kind}, {}, content):
            await self.socket.write_message(json.dumps(part))


def _map(entries: dict[str, object]) -> dict[str, object]:
    return {"type": "map", "entries": list(entries.items())}


async def take(url: str, lesson: Lesson, pause: float, waits: dict[str, list[float]]) -> str:
    """Joins, slides to the fault and asks for the repair. Gives the numbers that it was shown."""
    visitor, shown = Visitor(), []
    fault = lesson.about.slider.values.index(lesson.fault.value)
    await asyncio.sleep(random.uniform(0, pause))
    arrived = time.monotonic()
    await visitor.join(f"{url}?lesson={lesson.name}")
    waits["join"].append(time.monotonic() - arrived)
    await visitor.number(0, repaired=False)
    waits["join, to the first number"].append(time.monotonic() - arrived)
    waits["join, to the heatmap"].append(await visitor.heatmap() - arrived)
    for action, item in (("slide", fault), ("repair", 1)):
        await asyncio.sleep(random.uniform(0, pause))
        began = time.monotonic()
        await visitor.press(action, item)
        shown.append(await visitor.number(fault, action == "repair"))
        waits[action].append(time.monotonic() - began)
    visitor.socket.close()
    return " → ".join(shown)


async def hold(
    url: str, lessons: list[Lesson], pause: float = 0
) -> tuple[list[str], dict[str, list[float]]]:
    """One visitor for each of `lessons`."""
    waits: dict[str, list[float]] = defaultdict(list)
    return await asyncio.gather(*(take(url, lesson, pause, waits) for lesson in lessons)), waits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--pause", type=float, default=10, help="most seconds before each step")
    parser.add_argument("--lessons", type=int, default=1, help="how many they spread over")
    parser.add_argument("--head-start", type=float, default=0, help="seconds before they come")
    arguments = parser.parse_args()
    random.seed(0)
    command = [sys.executable, "-m", "fpviz", "serve", "--classroom", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url, process = server.stdout.readline().split()[-1], psutil.Process(server.pid)
            offered = list(all_lessons().values())[: arguments.lessons]
            lessons = list(islice(cycle(offered), arguments.visitors))
            time.sleep(arguments.head_start)
            idle = sum(process.cpu_times()[:2])
            _, waits = asyncio.run(hold(url, lessons, arguments.pause))
            for step, seconds in waits.items():
                print(
                    f"{step}: median {statistics.median(seconds):.1f} s, worst {max(seconds):.1f} s"
                )
            print(f"The server's own CPU time: {sum(process.cpu_times()[:2]) - idle:.1f} s")
            memory = 0
            for each in (process, *process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):  # A compiler may have just ended.
                    memory += each.memory_full_info().pss
            print(f"Memory: {memory / 2**20:,.0f} MiB")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
