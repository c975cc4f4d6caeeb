"""Where the server listens, and by which names and path it may be reached."""

import ipaddress
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import SplitResult, quote, urlsplit

import psutil

from fpviz.errors import Error

# Not "localhost": another user could be listening on the same port at ::1.
LOOPBACK = "127.0.0.1"
_LOOPBACK_NAMES = (LOOPBACK, "localhost", "::1")


@dataclass(frozen=True)
class Reach:
    address: str = LOOPBACK
    port: int | None = None  # None is the usual one, or else any that is free.
    allowed: tuple[SplitResult, ...] = ()  # A scheme only where one was given.
    prefix: str = ""  # Such as "/user/ada/proxy/5006", percent-encoded.

    @classmethod
    def of(cls, address: str | None, port: int | None, hosts: Sequence[str], prefix: str) -> Self:
        """From the command line's words."""
        allowed = tuple(_host(each.strip()) for text in hosts for each in text.split(","))
        if "://" in prefix or re.search(r"[?#;\\]|(^|/)\.\.?(/|$)", prefix):
            raise Error(f"--prefix takes a path such as /user/ada/proxy/5006, not {prefix!r}.")
        path = "".join(f"/{quote(part, safe='%@+,=:')}" for part in prefix.split("/") if part)
        address = (address or "localhost").lower().strip("[]")
        return cls(LOOPBACK if address == "localhost" else address, port, allowed, path)

    @property
    def is_local(self) -> bool:
        with suppress(ValueError):
            return ipaddress.ip_address(self.address).is_loopback
        return False

    @property
    def listeners(self) -> list[str]:
        """The names that it listens under. 0.0.0.0 and :: stand for all of this machine's."""
        family = {"0.0.0.0": socket.AF_INET, "::": socket.AF_INET6}.get(self.address)
        if family is None:
            return [self.address]
        found = [each for all in psutil.net_if_addrs().values() for each in all]
        names = [
            each.address for each in found if each.family == family and "%" not in each.address
        ]
        return sorted(names, key=lambda name: name in _LOOPBACK_NAMES)

    def names(self) -> frozenset[str]:
        """Those that need no --allow-host."""
        machine = () if self.is_local else (socket.gethostname().lower(),)
        return frozenset((*_LOOPBACK_NAMES, *self.listeners, *machine))

    def urls(self, port: int) -> list[str]:
        """A proxy is taken to use HTTPS, unless its name says otherwise."""
        places = [f"http://{_bracketed(name)}:{port}" for name in self.listeners]
        for host in self.allowed:
            if host.scheme or self.is_local:
                places.append(f"{host.scheme or 'https'}://{host.netloc}")
            else:
                places.append(f"http://{_bracketed(host.hostname or '')}:{host.port or port}")
        return [f"{place}{self.prefix}/" for place in dict.fromkeys(places)]


def _bracketed(name: str) -> str:
    return f"[{name}]" if ":" in name else name


def _host(text: str) -> SplitResult:
    form = r"(https?://)?([\w.-]+|\[[\da-f:.]+\])(:\d+)?/?"
    with suppress(ValueError):
        if re.fullmatch(form, text.lower(), re.ASCII):
            host = urlsplit(text.lower() if "://" in text else f"//{text.lower()}")
            if host.port == {"http": 80, "https": 443}.get(host.scheme, 0):  # Browsers omit these.
                return host._replace(netloc=host.netloc.rpartition(":")[0])
            return host
    raise Error(
        "--allow-host takes one name, such as lab.example.org, lab.example.org:8443 or "
        f"https://hub.example.org, not {text!r}. It has no wildcards, and a path goes in --prefix."
    )
