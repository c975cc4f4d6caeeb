"""Sends the page's scripts whole and compressed, since a class fetches them all at once."""

import gzip
from functools import cache, lru_cache, partial
from typing import Any

from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.web import OutputTransform, StaticFileHandler

# Tornado's own transform would compress a file again for each visitor.
_compressed = lru_cache(maxsize=64)(partial(gzip.compress, compresslevel=6))


@cache
def in_one_piece(handler: Any) -> Any:
    """Tornado sends 64 KiB at a time, and each piece would wait behind others' pages."""
    if not issubclass(handler, StaticFileHandler):
        return handler

    def get_content(path: str, start: int | None = None, end: int | None = None) -> bytes:
        return b"".join(handler.get_content(path, start, end))

    return type(handler.__name__, (handler,), {"get_content": staticmethod(get_content)})


class CompressScripts(OutputTransform):
    def __init__(self, request: HTTPServerRequest) -> None:
        self._is_script = request.path.startswith("/static/") and request.path.endswith(".js")
        accepted = "gzip" in request.headers.get("Accept-Encoding", "")
        self._compressing = self._is_script and accepted and request.method == "GET"
        self._held: list[bytes] = []

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        self._compressing = self._compressing and status_code == 200
        if self._is_script:
            headers.add("Vary", "Accept-Encoding")
        if self._compressing:
            headers["Content-Encoding"] = "gzip"
            headers.pop("Content-Length", None)
        return status_code, headers, self.transform_chunk(chunk, finishing)

    def transform_chunk(self, chunk: bytes, finishing: bool) -> bytes:
        if not self._compressing:
            return chunk
        self._held.append(chunk)
        return _compressed(b"".join(self._held)) if finishing else b""
