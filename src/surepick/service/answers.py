"""Tables as JSON responses, and a cache of lists."""

import json
from collections import OrderedDict
from typing import Any

import polars as pl
from fastapi import Response
from starlette.types import Scope

from surepick.service.replay import State

_EXACT = 2**53  # JavaScript rounds larger integers.
_CACHE_BYTES = 64 << 20
_BYTES_PER_ENTRY = 400


def rows_json(table: pl.DataFrame, **more: Any) -> bytes:
    """{"items": [...]}, with those of `more` that have a value."""
    extras = "".join(f',"{name}":{json.dumps(value)}' for name, value in more.items() if value)
    return f'{{"items":{safe_ids(table).write_json()}{extras}}}'.encode()


def rows(table: pl.DataFrame, **more: Any) -> Response:
    return as_json(rows_json(table, **more))


def as_json(body: bytes) -> Response:
    return Response(body, media_type="application/json")


def safe_ids(table: pl.DataFrame) -> pl.DataFrame:
    for name in {"user", "item"}.intersection(table.columns):
        ids = table.get_column(name)
        if (
            ids.dtype.is_integer()
            and max(map(abs, filter(None, ids.to_list())), default=0) >= _EXACT
        ):
            table = table.with_columns(ids.cast(pl.String))
    return table


class ListCache:
    """Answers by URL, for one state alone, so that none is ever stale. For the event loop only."""

    def __init__(self) -> None:
        self._state: object = None
        self._bodies: OrderedDict[bytes, bytes] = OrderedDict()
        self._size = 0

    def get(self, state: State, scope: Scope) -> bytes | None:
        if state is not self._state:
            self._state, self._bodies, self._size = state, OrderedDict(), 0
        return self._bodies.get(_url(scope))

    def put(self, state: State, scope: Scope, body: bytes) -> None:
        if self.get(state, scope) is None:
            url = _url(scope)
            self._bodies[url] = body
            self._size += len(url) + len(body) + _BYTES_PER_ENTRY
        while self._size > _CACHE_BYTES:
            self._size -= sum(map(len, self._bodies.popitem(last=False))) + _BYTES_PER_ENTRY


def _url(scope: Scope) -> bytes:
    return b"%b?%b" % (scope["raw_path"], scope["query_string"])
