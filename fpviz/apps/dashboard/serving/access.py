"""Who may use the dashboard. It compiles and runs what it is sent, often on a shared machine."""

import secrets
from typing import Any
from urllib.parse import urlencode

from bokeh.server.tornado import BokehTornado
from tornado.httputil import HTTPHeaders, HTTPServerRequest, split_host_and_port
from tornado.web import OutputTransform, RequestHandler

from fpviz.apps.dashboard.serving.reach import Reach
from fpviz.apps.dashboard.serving.scripts import CompressScripts, in_one_piece

MOST_TABS = 100  # In a classroom.
LARGEST_MESSAGE = 2**16  # In bytes, from a classroom's visitor.
_COOKIE = "fpviz-"
# The browser then refuses whatever is not on this server, and refuses to frame the page.
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'"


class _Refuse(RequestHandler):
    def initialize(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason

    def prepare(self) -> None:
        self.set_status(self.status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(self.reason)


class _Onward(RequestHandler):
    """Redirects by a relative path, which is right behind any proxy. The link's place is kept."""

    def initialize(self, path: str, token: str | None = None) -> None:
        self.path, self.token = path, token

    def prepare(self) -> None:
        fields = dict(self.request.query_arguments)
        if self.token:
            del fields["token"]
            self._keep(self.token)
        self.redirect(f"{self.path}?{urlencode(fields, doseq=True)}" if fields else self.path)

    def _keep(self, token: str) -> None:
        self.set_cookie(
            # Browsers share cookies between a host's ports, and a tunnel's is not the server's.
            f"{_COOKIE}{split_host_and_port(self.request.host)[1] or ''}",
            token,
            # With none, the browser takes the page's, so a hub's other servers never get it.
            path="",
            httponly=True,
            secure=self.request.headers.get("X-Forwarded-Proto") == "https",
            # A Strict cookie would be withheld on the way from the file that opens the browser.
            samesite="Lax",
        )


class _AddPolicy(OutputTransform):
    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        headers["Content-Security-Policy"] = _POLICY
        headers["Referrer-Policy"] = "same-origin"
        return status_code, headers, chunk


class GuardedApplication(BokehTornado):
    """Checks each request before it is routed, so that no route can be forgotten.

    With no token it is a classroom: anyone who reaches it gets in, up to `MOST_TABS`.
    """

    def __init__(self, application: Any, token: str | None, reach: Reach) -> None:
        classroom: dict[str, Any] = {
            "websocket_max_message_size_bytes": LARGEST_MESSAGE,
            "websocket_compression_level": 1,  # A page is mostly one stylesheet, many times over.
        }
        super().__init__(
            application,
            extra_websocket_origins=["*"],  # `_objection` is stricter, and allows SSH tunnels.
            # Bokeh would copy these, the token among them, into the page.
            include_cookies=[],
            include_headers=[],
            # When a class arrives at once, a page may wait a while for its scripts.
            unused_session_lifetime_milliseconds=60_000,
            **({} if token else classroom),
        )
        self.add_transform(_AddPolicy)
        self.add_transform(CompressScripts)
        self._token, self._reach, self._names = token, reach, reach.names()

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
        def handler(kind: type[RequestHandler], **arguments: object) -> Any:
            return self.get_handler_delegate(request, kind, arguments)

        if objection := self._objection(request):
            return handler(_Refuse, status=403, reason=objection)
        # Some proxies take the prefix off, and some leave it on. The page's URLs are relative.
        prefix = self._reach.prefix
        if prefix and request.path == prefix:
            return handler(_Onward, path=f"./{prefix.rpartition('/')[2]}/")
        if request.path.startswith(f"{prefix}/"):
            request.path = request.path.removeprefix(prefix)
        if self._token is None:
            # The last tab that was let in still needs its socket.
            room = MOST_TABS + (request.path == "/ws") - len(self.get_sessions("/"))
            if room <= 0 and not request.path.startswith("/static/"):
                return handler(_Refuse, status=503, reason="The class is full. Try again shortly.")
        elif request.path == "/" and self._is_token(
            request.query_arguments.get("token", [b""])[-1]
        ):
            return handler(_Onward, path="./", token=self._token)
        elif not any(self._is_token(each.value.encode()) for each in request.cookies.values()):
            reason = "Open the address that fpviz printed when it started, token included."
            return handler(_Refuse, status=403, reason=reason)
        if request.path == "/":
            # With these, a link could pick the tab's session, or where its scripts come from.
            for name in [name for name in request.arguments if name.startswith("bokeh-")]:
                del request.arguments[name]
        found: Any = super().find_handler(request, **options)
        found.handler_class = in_one_piece(found.handler_class)
        return found

    def _is_token(self, offered: bytes) -> bool:
        return self._token is not None and secrets.compare_digest(offered, self._token.encode())

    def _objection(self, request: HTTPServerRequest) -> str:
        name, port = split_host_and_port(request.host.lower())
        name, allowed = name.strip("[]"), self._reach.allowed
        direct = name in self._names
        if not direct and not any(h.hostname == name and h.port in (None, port) for h in allowed):
            return "This server does not answer to that name. `fpviz serve --allow-host` adds one."
        # A proxy may speak HTTPS for us, and may put our own address in Host.
        pages = [(request.host.lower(), ""), *((h.netloc, h.scheme) for h in allowed if direct)]
        origins = {f"{scheme or s}://{place}" for place, scheme in pages for s in ("http", "https")}
        # A page on another port of this machine counts as the same site, and its <script> tags
        # would carry the cookie and no Origin.
        embedded = (
            request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
            and request.headers.get("Sec-Fetch-Dest") != "document"
        )
        if embedded or ("Origin" in request.headers and request.headers["Origin"] not in origins):
            return "This server does not answer other sites' pages."
        return ""
