"""What stands between the network and the routes: who may ask, from where, and how much."""

import base64
import hmac
import re
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from voxfuse.server.settings import Settings, is_loopback

_RECOGNISING = re.compile(r"/v1/(identify|compare|timeline|stream|speakers/[^/]+/verify)")
_PAGES = ("/", "/docs")
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_POLICY = "default-src 'self'; media-src 'self' blob:; img-src 'self' data:; base-uri 'none'"
_DOCS_POLICY = _POLICY + "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, places: int) -> None:
        self._app, self._settings = app, settings
        self._free = {"http": places, "websocket": places}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        # Routes match the path as it was sent, so that an encoded slash stays part of a speaker's name.
        scope["path"] = scope["raw_path"].decode("latin-1")
        headers, is_work = Headers(scope=scope), scope.get("method", "POST") == "POST"
        refusal = self._foreign(scope, headers) or self._unauthorised(scope, headers) or self._too_large(headers)
        if not refusal and is_work and not self._free[scope["type"]]:
            refusal = HTTPException(503, "The service is busy. Try again in a moment.", {"Retry-After": "1"})
        if refusal and scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        send = _with_headers(send, _DOCS_POLICY if scope["path"] == "/docs" else _POLICY)
        if refusal:
            return await error_response(refusal)(scope, receive, send)
        self._free[scope["type"]] -= is_work
        try:
            await self._app(scope, self._counted(receive), send)
        finally:
            self._free[scope["type"]] += is_work

    def _foreign(self, scope: Scope, headers: Headers) -> HTTPException | None:
        """Refuse what another site makes a browser send, also through a DNS name that it points here."""
        host, origin = headers.get("host", ""), headers.get("origin")
        with suppress(ValueError):
            if not self._settings.api_key and not is_loopback(urlsplit(f"//{host}").hostname):
                return HTTPException(403, "Without an API key, the service answers only as localhost.")
            is_visit = headers.get("sec-fetch-mode") == "navigate" and scope["path"] in _PAGES
            from_here = is_visit or headers.get("sec-fetch-site", "none") in ("same-origin", "none")
            if from_here and (origin is None or urlsplit(origin).netloc.lower() == host.lower() != ""):
                return None
        return HTTPException(403, "Requests from other sites are refused.")

    def _unauthorised(self, scope: Scope, headers: Headers) -> HTTPException | None:
        if not self._settings.api_key or scope["path"] == "/healthz":
            return None
        key = _key_in(headers)
        if hmac.compare_digest(key, self._settings.api_key.encode()):
            return None
        if self._settings.identify_key and hmac.compare_digest(key, self._settings.identify_key.encode()):
            allowed = _RECOGNISING.fullmatch(scope["path"]) or not scope["path"].startswith("/v1/")
            return None if allowed else HTTPException(403, "This key may only recognise. Use the full API key.")
        advice = "Send the API key as a bearer token or, in a browser, as the password."
        return HTTPException(401, advice, {"WWW-Authenticate": 'Basic realm="voxfuse", charset="UTF-8"'})

    def _too_large(self, headers: Headers, received: int = 0) -> HTTPException | None:
        limit = self._settings.max_megabytes
        if max(int(headers.get("content-length", 0)), received) > limit * 1_000_000:
            return HTTPException(413, f"The upload is over the limit of {limit} MB. Compress or split it.")
        return None

    def _counted(self, receive: Receive) -> Receive:
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if refusal := self._too_large(Headers(), received):
                raise refusal
            return message

        return counted


def error_response(error: HTTPException) -> JSONResponse:
    return JSONResponse({"decision": "error", "message": error.detail}, error.status_code, error.headers)


def _key_in(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return (value if scheme.lower() == "bearer" else headers.get("x-api-key", "")).encode("latin-1")


def _with_headers(send: Send, policy: str) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(_HEADERS | {"Content-Security-Policy": policy})
        await send(message)

    return sending
