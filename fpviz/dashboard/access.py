"""Who may use the dashboard. It compiles and runs what it is sent, often on a shared machine."""

import secrets
from typing import Any

from bokeh.server.tornado import BokehTornado
from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.web import OutputTransform, RequestHandler

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
# The browser then refuses whatever is not on this server, and refuses to frame the page.
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'"


class _Refuse(RequestHandler):
    def initialize(self, reason: str) -> None:
        self.reason = reason

    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(self.reason)


class _Admit(RequestHandler):
    """Moves the token from the address bar into a cookie."""

    def initialize(self, cookie: str, token: str) -> None:
        self.cookie, self.token = cookie, token

    def prepare(self) -> None:
        # A Strict cookie would be withheld on the way from the file that opens the browser.
        self.set_cookie(self.cookie, self.token, httponly=True, samesite="Lax")
        self.redirect("/")


class _AddPolicy(OutputTransform):
    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        headers["Content-Security-Policy"] = _POLICY
        return status_code, headers, chunk


class GuardedApplication(BokehTornado):
    """Checks each request before it is routed, so that no route can be forgotten."""

    def __init__(self, application: Any, token: str, port: int) -> None:
        super().__init__(
            application,
            extra_websocket_origins=["*"],  # `_objection` is stricter, and allows SSH tunnels.
            # Bokeh would copy these, the token among them, into the page.
            include_cookies=[],
            include_headers=[],
        )
        self.add_transform(_AddPolicy)
        self._token = token
        self._cookie = f"fpviz-{port}"  # Browsers share cookies between a host's ports.

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
        if objection := _objection(request):
            return self.get_handler_delegate(request, _Refuse, {"reason": objection})
        if self._is_token(request.query_arguments.get("token", [b""])[-1]):
            cookie = {"cookie": self._cookie, "token": self._token}
            return self.get_handler_delegate(request, _Admit, cookie)
        kept = request.cookies.get(self._cookie)
        if kept is not None and self._is_token(kept.value.encode()):
            return super().find_handler(request, **options)
        reason = "Open the address that fpviz printed when it started, token included."
        return self.get_handler_delegate(request, _Refuse, {"reason": reason})

    def _is_token(self, offered: bytes) -> bool:
        return secrets.compare_digest(offered, self._token.encode())


def _objection(request: HTTPServerRequest) -> str:
    if request.host_name not in _LOOPBACK:
        return "This server answers only to 127.0.0.1 and localhost."
    own = f"http://{request.host}"
    # A page on another port of this machine counts as the same site, and its <script> tags would
    # carry the cookie and no Origin.
    embedded = (
        request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        and request.headers.get("Sec-Fetch-Dest") != "document"
    )
    if request.headers.get("Origin", own) != own or embedded:
        return "This server does not answer other sites' pages."
    return ""
