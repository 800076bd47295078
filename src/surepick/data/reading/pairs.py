"""Tables of (user, item) pairs, and lists of items."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from surepick.data.ids import as_ids
from surepick.data.ratings import Ratings
from surepick.data.reading.columns import Roles, assign, named, require
from surepick.data.reading.memory import COLLECTIONS
from surepick.data.reading.names import ROLE_OF, plain_name
from surepick.data.reading.rated import positional
from surepick.data.reading.sources import RATING_FILES, table_of
from surepick.data.reading.table import Table
from surepick.data.reading.times import TimeColumn, looks_like_times
from surepick.data.reading.values import joined, read_ids

_STAND_INS = ("id", "imdb", "isbn", "title")


def pair_table(source: Any, need_user: bool = True) -> pl.DataFrame:
    """User, item and perhaps timestamp: one row for each row given, in order.

    Without `need_user`, items alone will do, and then there is no user column.
    """
    if isinstance(source, Ratings):
        return source.to_polars().drop("rating")
    if isinstance(source, pl.DataFrame) and _is_clean(source):
        return pl.DataFrame(source.get_columns()[:2])
    table = table_of(source, RATING_FILES, may_be_list=not need_user)
    needed = ("user", "item") if need_user else ("item",)
    if table.width == 0:
        return pl.DataFrame(schema=dict.fromkeys(needed, pl.Int64))
    order = ("item",) if table.width == 1 and not need_user else positional(table)
    if table.width == 2 and not need_user and looks_like_times(table.sample.to_series(1)):
        order = ("item", "timestamp")
    stand_ins = _STAND_INS if not need_user and not named(table, "user") else _STAND_INS[1:]
    roles = assign(table, ("user", "item", "timestamp"), order, stand_ins=stand_ins)
    require(table, roles, needed)
    return _read(table, roles)


def item_list(source: Any) -> pl.DataFrame:
    """Items to allow or deny: the column item, and user too if each user has their own."""
    if isinstance(source, Ratings):
        return source.to_polars().select("user", "item")
    if isinstance(source, Mapping) and not _is_columns(source):
        pairs = [
            (user, item)
            for user, items in source.items()
            for item in (items if isinstance(items, (*COLLECTIONS, Mapping)) else [items])
        ]
        return pair_table(pairs)
    table = table_of(source, may_be_list=True)
    if table.width == 0:
        return pl.DataFrame(schema={"item": pl.Int64})
    order = ("item",) if table.width == 1 else ("user", "item")
    stand_ins = _STAND_INS[1:] if named(table, "user") else _STAND_INS
    roles = assign(table, ("user", "item"), order, stand_ins=stand_ins)
    require(table, roles, ("item",))
    return _read(table, roles)


def _is_clean(frame: pl.DataFrame) -> bool:
    """Integer users and items, and nothing else to read."""
    if frame.columns not in (["user", "item"], ["user", "item", "rating"]):
        return False
    ids = frame.get_columns()[:2]
    return all(c.dtype == pl.Int64 == as_ids(c).dtype and not c.has_nulls() for c in ids)


def _is_columns(source: Mapping[Any, Any]) -> bool:
    """{"item": [...]} is a table, not the list of a user called "item"."""
    return any(isinstance(key, str) and ROLE_OF.get(plain_name(key)) == "item" for key in source)


def _read(table: Table, roles: Roles) -> pl.DataFrame:
    pieces = []
    times = TimeColumn(table.label(roles["timestamp"])) if "timestamp" in roles else None
    for part in table.parts():
        piece = {role: read_ids(part, roles[role]) for role in ("user", "item") if role in roles}
        for role, ids in piece.items():
            if ids.has_nulls():
                part.refuse(
                    ids.is_null(), ids, f"there is no {role}. Fill it in or remove the row."
                )
        if times:
            times.add(part, roles["timestamp"])
        pieces.append(pl.DataFrame(piece))
    return joined(pieces).with_columns(times.seconds()) if times else joined(pieces)
