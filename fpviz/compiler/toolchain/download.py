"""The script that solves and installs conda packages, as `FPVIZ_REQUEST` asks.

It prints a line of JSON several times a second, and the last one says how it ended. When its
parent dies, that print fails and ends it.
"""

import asyncio
import json
import os
import ssl
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from rattler import Channel, Client, Gateway, InstallerReporter, VirtualPackage, install, solve

REACH_SECONDS = 6
STALL_SECONDS = 120


class Tally(InstallerReporter):
    """Bytes done for each package. One that an earlier run fetched counts at once."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.names: dict[int, str] = {}
        self.done: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        self.names[operation] = package_name
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self.done[download_idx] = progress

    def on_populate_cache_complete(self, cache_entry: int) -> None:
        self.done[cache_entry] = self.sizes[self.names[cache_entry]]


def obstacle(channel: str) -> str | None:
    """Why the channel does not answer. rattler would retry for minutes before saying so."""
    url = urllib.parse.urlsplit(f"{Channel(channel).base_url.rstrip('/')}/noarch/repodata.json")
    if url.scheme not in ("http", "https"):
        return None
    anonymous = url._replace(netloc=url.netloc.rpartition("@")[2])  # urllib takes no password.
    request = urllib.request.Request(anonymous.geturl(), method="HEAD")
    try:
        urllib.request.urlopen(request, timeout=REACH_SECONDS).close()
    except urllib.error.HTTPError:
        pass  # A refusal is an answer, and rattler may have credentials.
    except urllib.error.URLError as error:
        if not isinstance(error.reason, ssl.SSLError):  # rattler has its own certificates.
            return str(error.reason)
    return None


async def fetch(request: dict[str, Any], tally: Tally) -> dict[str, object]:
    try:
        async with asyncio.timeout(REACH_SECONDS):  # Sockets' timeouts do not cover name lookup.
            reason = await asyncio.to_thread(obstacle, request["channel"])
    except TimeoutError:
        reason = f"no answer in {REACH_SECONDS} s"
    if reason:
        return {"offline": reason}
    client = Client.default_client()
    cache = Path(request["cache"])
    records = await solve(
        [request["channel"]],
        request["specs"],
        gateway=Gateway(cache_dir=cache / "index", client=client),
        platforms=[request["subdir"], "noarch"],
        virtual_packages=VirtualPackage.detect(),
    )
    tally.sizes = {record.name.normalized: record.size or 0 for record in records}
    await install(
        records,
        request["prefix"],
        cache_dir=cache / "packages",
        client=client,
        execute_link_scripts=False,
        reporter=tally,
    )
    return {"finished": True}


async def main() -> None:
    tally = Tally()  # type: ignore[abstract]  # The other callbacks do nothing by default.
    work = asyncio.create_task(fetch(json.loads(os.environ["FPVIZ_REQUEST"]), tally))
    clock = asyncio.get_running_loop().time
    last_done, last_change = 0, clock()
    try:
        while not work.done():
            done, total = sum(tally.done.copy().values()), sum(tally.sizes.values())
            print(json.dumps({"done": done, "total": total}), flush=True)
            if done != last_done or done == total:
                last_done, last_change = done, clock()
            if clock() - last_change > STALL_SECONDS:
                raise TimeoutError(f"nothing arrived for {STALL_SECONDS} s")
            await asyncio.wait([work], timeout=0.2)
        print(json.dumps(work.result()), flush=True)
    except Exception as error:
        print(json.dumps({"failed": str(error)}), flush=True)
    finally:
        os._exit(0)  # A normal exit would wait for the threads of a lookup or a download.


if __name__ == "__main__":
    asyncio.run(main())
