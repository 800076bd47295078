"""Tables as JSON responses."""

import json
from typing import Any

import polars as pl
from fastapi import Response

_EXACT = 2**53  # JavaScript rounds larger integers.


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
