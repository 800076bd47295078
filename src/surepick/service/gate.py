"""What every request passes through: its id, the checks, the short way to a list, and the clock."""

import asyncio
import itertools
import re
import secrets
import time
from dataclasses import dataclass, field

from fastapi import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surepick.service import access
from surepick.service.answers import as_json
from surepick.service.database import Unavailable
from surepick.service.lists import PATH, ROUTE, UserLists
from surepick.service.live import Live
from surepick.service.metrics import Metrics
from surepick.service.problems import problem

MOST_BODY = 4 << 20
_AFTER_SECONDS = 5
# These hold no one's data. The page has to load before it can ask for the key.
_PUBLIC = re.compile(r"/(|docs|openapi\.json|health(/live)?|(page|docs-assets)/[\w.-]+)")
_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


@dataclass
class Gate:
    app: ASGIApp
    live: Live
    lists: UserLists
    metrics: Metrics
    api_key: bytes | None
    _run: bytes = field(default_factory=lambda: secrets.token_hex(4).encode())
    _numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, headers, status = time.perf_counter(), dict(scope["headers"]), 0
        request_id = headers.get(b"x-request-id")
        if not (request_id and _REQUEST_ID.fullmatch(request_id)):
            request_id = b"%b-%x" % (self._run, next(self._numbers))
        scope["request_id"], scope["path"] = (
            request_id.decode(),
            scope["raw_path"].decode("latin-1"),
        )

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS, (b"x-request-id", request_id)]
            await send(message)

        try:
            await self._admit(scope, headers)
            path, query = scope["path"], scope["query_string"]
            if scope["method"] == "GET" and (body := self.lists.answer(path, query)):
                await as_json(body)(scope, receive, reply)
            else:
                await self.app(scope, _limited(receive), reply)
        except ClientDisconnect:
            return
        except Exception as error:
            if not status:
                await problem(error, scope["request_id"])(scope, receive, reply)
        self.metrics.seconds(_route(scope), status).observe(time.perf_counter() - start)

    async def _admit(self, scope: Scope, headers: access.Headers) -> None:
        access.check_site(scope["method"], headers, self.api_key is not None)
        if _PUBLIC.fullmatch(scope["path"]):
            return
        if self.api_key:
            access.check_key(headers, self.api_key)
        if not self.live.ready.is_set():
            raise Unavailable("The service is still starting.")
        _check_size(int(headers.get(b"content-length", 0)))
        if after := headers.get(b"x-surepick-after"):
            await self._reach(after)

    async def _reach(self, position: bytes) -> None:
        if not (position.isdigit() and len(position) < 20):
            raise HTTPException(422, "X-Surepick-After must be the position that a write gave.")
        deadline = time.monotonic() + _AFTER_SECONDS
        while self.live.state.mark.position < int(position):
            if time.monotonic() > deadline:
                raise Unavailable(f"This replica has not reached position {int(position)}.")
            await asyncio.sleep(0.01)


def _route(scope: Scope) -> str:
    """The pattern, never the path, which holds ids."""
    route, method = scope.get("route"), scope["method"]
    if route is None:
        return f"GET {ROUTE}" if method == "GET" and PATH.fullmatch(scope["path"]) else "other"
    return f"{method} {route.path}" if method in getattr(route, "methods", ()) else "other"


def _limited(receive: Receive) -> Receive:
    """For a body that does not state its length."""
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size)
        return message

    return counted


def _check_size(size: int) -> None:
    if size > MOST_BODY:
        raise HTTPException(413, f"The body is over {MOST_BODY >> 20} MiB. Send it in parts.")
