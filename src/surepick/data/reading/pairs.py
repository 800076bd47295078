"""Tables of (user, item) pairs, and lists of items."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from surepick.data.ids import as_ids
from surepick.data.ratings import Ratings
from surepick.data.reading.columns import (
    ITEM_STAND_INS,
    RATING_ROLES,
    Columns,
    Roles,
    assign,
    named,
    require,
)
from surepick.data.reading.memory import COLLECTIONS
from surepick.data.reading.names import ROLE_OF, plain_name
from surepick.data.reading.sources import RATING_FILES, table_of
from surepick.data.reading.table import Part, Table
from surepick.data.reading.times import TimeColumn, looks_like_times
from surepick.data.reading.values import read_ids, read_numbers

NO_PAIRS = pl.DataFrame(schema={"user": pl.Int64, "item": pl.Int64})

_READERS = {"user": read_ids, "item": read_ids, "rating": read_numbers}


def pair_table(source: Any, need_user: bool = True) -> pl.DataFrame:
    """User, item and perhaps timestamp: one row for each row given, in order.

    Without `need_user`, items alone will do, and then there is no user column.
    """
    if isinstance(source, Ratings):
        return source.to_polars().drop("rating") if len(source) else source.view_table()
    if isinstance(source, pl.DataFrame) and _is_clean(source):
        return pl.DataFrame(source.get_columns()[:2])
    table = table_of(source, RATING_FILES, may_be_list=not need_user)
    order = ("item",) if table.width == 1 and not need_user else positional(table)
    if table.width == 2 and not need_user and looks_like_times(table.sample.to_series(1)):
        order = ("item", "timestamp")
    return _read(table, ("user", "item", "timestamp"), order, need_user)


def item_list(source: Any) -> pl.DataFrame:
    """Items to allow or deny: the column item, and user too if each user has their own."""
    if isinstance(source, Ratings):
        return source.pick_table().select("user", "item")
    if isinstance(source, Mapping) and not _is_columns(source):
        pairs = [
            (user, item)
            for user, items in source.items()
            for item in (items if isinstance(items, (*COLLECTIONS, Mapping)) else [items])
        ]
        return pair_table(pairs)
    table = table_of(source, may_be_list=True)
    order = ("item",) if table.width == 1 else ("user", "item")
    return _read(table, ("user", "item"), order, need_user=False)


def positional(table: Table) -> tuple[str, ...]:
    """The roles of a table with no header."""
    if table.header is None and table.width > 2 and looks_like_times(table.sample.to_series(2)):
        return ("user", "item", "timestamp", "rating")
    return RATING_ROLES


def read_rows(
    table: Table,
    roles: Roles,
    check: Callable[[Part, pl.DataFrame], None],
    columns: Columns | None = None,
) -> pl.DataFrame:
    """A column for each role. `check` sees each part with what was read of it, less the times."""
    pieces = []
    times = TimeColumn(table.label(roles["timestamp"]), columns) if "timestamp" in roles else None
    for part in table.parts():
        cells = {role: read(part, roles[role]) for role, read in _READERS.items() if role in roles}
        pieces.append(pl.DataFrame(cells))
        check(part, pieces[-1])
        if times:
            times.add(part, roles["timestamp"])
    # Ids become text in all parts if they are in any.
    rows = pieces[0] if len(pieces) == 1 else pl.concat(pieces, how="vertical_relaxed")
    return rows.with_columns(times.seconds()) if times else rows


def _read(
    table: Table, wanted: tuple[str, ...], order: tuple[str, ...], need_user: bool
) -> pl.DataFrame:
    needed = ("user", "item") if need_user else ("item",)
    if table.width == 0:
        return NO_PAIRS.select(needed)
    # Beside a user, a column called "id" more likely numbers the rows.
    stand_ins = ITEM_STAND_INS if need_user or named(table, "user") else ("id", *ITEM_STAND_INS)
    roles = assign(table, wanted, order, stand_ins=stand_ins)
    require(table, roles, needed)
    if not need_user and "user" in roles and _is_blank(table, roles["user"]):
        del roles["user"]  # As in the list for a history.
    return read_rows(table, roles, _refuse_gaps)


def _is_blank(table: Table, column: int) -> bool:
    if table.sample.to_series(column).count():
        return False
    return table.whole().column(column).count() == 0


def _refuse_gaps(part: Part, piece: pl.DataFrame) -> None:
    for ids in (ids for ids in piece if ids.has_nulls()):
        part.refuse(ids.is_null(), ids, f"there is no {ids.name}. Fill it in or remove the row.")


def _is_clean(frame: pl.DataFrame) -> bool:
    """Integer users and items, and nothing else to read."""
    if frame.columns not in (["user", "item"], ["user", "item", "rating"]):
        return False
    ids = frame.get_columns()[:2]
    return all(c.dtype == pl.Int64 == as_ids(c).dtype and not c.has_nulls() for c in ids)


def _is_columns(source: Mapping[Any, Any]) -> bool:
    """{"item": [...]} is a table, not the list of a user called "item"."""
    return any(isinstance(key, str) and ROLE_OF.get(plain_name(key)) == "item" for key in source)
