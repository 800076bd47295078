"""Tables of ratings."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from surepick.data.ids import as_ids, categories
from surepick.data.ratings import Ratings
from surepick.data.reading.bulk import bulk_columns
from surepick.data.reading.columns import (
    RATING_ROLES,
    Columns,
    Roles,
    assign,
    checked,
    option,
    require,
    unused,
)
from surepick.data.reading.names import plain_name
from surepick.data.reading.sources import RATING_FILES, table_of
from surepick.data.reading.table import Part, Table, listed, shown
from surepick.data.reading.times import TimeColumn, looks_like_times
from surepick.data.reading.values import joined, read_ids, read_numbers
from surepick.messages import SurepickError, notice

Bounds: TypeAlias = tuple[float, ...] | None

_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean", "summe", "gesamt")
NO_RATINGS = pl.Schema({"user": pl.Int64, "item": pl.Int64, "rating": pl.Float64}).to_frame()


class Rated(NamedTuple):
    """`rows` has no rating column if the table is a viewing history. Its ids may be an Enum."""

    rows: pl.DataFrame
    roles: Roles
    skipped: int


def rating_table(source: Any, columns: Columns | None = None) -> pl.DataFrame:
    """User, item, rating and perhaps timestamp, in the order given and with repeats kept.

    The rating is null throughout if the table holds only users and items.
    """
    if isinstance(source, Ratings):
        return source.to_polars()
    columns = checked(columns)
    rows = read_rated(rating_source(source, columns), columns).rows
    read = {role: _plain_ids(rows[role]) for role in ("user", "item")}
    no_ratings = pl.Series([None], dtype=pl.Float64).new_from_index(0, len(rows))
    read["rating"] = rows.get_column("rating", default=no_ratings)
    if "timestamp" in rows.columns:
        read["timestamp"] = rows["timestamp"]
    return pl.DataFrame(read)


def _plain_ids(ids: pl.Series) -> pl.Series:
    """Not in the compact types of the bulk reader."""
    if ids.dtype == pl.Enum:
        return as_ids(categories(ids)).gather(ids.to_physical())
    return ids.cast(pl.Int64) if ids.dtype == pl.Int32 else ids


def rating_source(source: Any, columns: Columns) -> Table:
    names = {plain_name(name) for name in columns.values() if isinstance(name, str)}
    return table_of(source, RATING_FILES, {name for name in names if name and not name.isdigit()})


def positional(table: Table) -> tuple[str, ...]:
    """The roles of a table with no header."""
    if table.width > 2 and looks_like_times(table.sample.to_series(2)):
        return ("user", "item", "timestamp", "rating")
    return RATING_ROLES


def read_rated(table: Table, columns: Columns, bounds: Bounds = None) -> Rated:
    """Rows that lack a user, an item or a rating are skipped, with a notice."""
    if table.width == 0:
        return Rated(NO_RATINGS, {}, 0)
    roles = _roles(table, columns)
    rows = _in_bulk(table, roles, bounds)
    rated = _by_parts(table, roles, columns, bounds) if rows is None else Rated(rows, roles, 0)
    if not _ends_in_total(rated.rows):
        return rated
    notice(f"{table.name}: the last row is a total and was skipped.")
    return Rated(_with_ids(rated.rows.head(-1)), roles, rated.skipped + 1)


def _by_parts(table: Table, roles: Roles, columns: Columns, bounds: Bounds) -> Rated:
    pieces, gaps = [], dict[str, tuple[list[str], int]]()
    times = TimeColumn(table.label(roles["timestamp"]), columns) if "timestamp" in roles else None
    for part in table.parts():
        piece = _piece(part, roles, bounds)
        if times:
            times.add(part, roles["timestamp"])
        _note_gaps(part, piece, gaps)
        pieces.append(piece)
    rows = joined(pieces)
    needed = rows.columns
    rows = rows.with_columns(times.seconds()) if times else rows
    for role, (places, count) in gaps.items():
        where = ", ".join(places) + (f" and {count - len(places):,} more" * (count > len(places)))
        verbs = ("has", "was") if count == 1 else ("have", "were")
        notice(f"{table.name}: {where} {verbs[0]} no {role} and {verbs[1]} skipped.")
    if not gaps:
        return Rated(rows, roles, 0)
    kept = _with_ids(rows.drop_nulls(needed))
    return Rated(kept, roles, len(rows) - len(kept))


def _ends_in_total(rows: pl.DataFrame) -> bool:
    """A spreadsheet's sum or mean of the ratings, which would otherwise pass for one of them."""
    if len(rows) < 3 or "rating" not in rows.columns:
        return False
    if not any(str(rows[role][-1]).lower().rstrip(":") in _TOTALS for role in ("user", "item")):
        return False
    above, last = rows["rating"].head(-1).to_numpy(), rows["rating"][-1]
    return bool(min(abs(last - above.sum()), abs(last - above.mean())) < 0.051)


def _with_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """A skipped row, such as "Total", may have been all that made the ids text."""
    return rows.with_columns(as_ids(rows["user"]), as_ids(rows["item"]))


def _in_bulk(table: Table, roles: Roles, bounds: Bounds) -> pl.DataFrame | None:
    """None also where a value is to be refused, since only the ordinary reader knows its line."""
    if (columns := bulk_columns(table, roles)) is None:
        return None
    if (
        bounds
        and "rating" in roles
        and not columns["rating"].is_between(bounds[0], bounds[1]).all()
    ):
        return None
    return pl.DataFrame(columns)


def _roles(table: Table, columns: Columns) -> Roles:
    roles = assign(table, RATING_ROLES, positional(table), columns)
    require(table, roles, ("user", "item"), has_option=True)
    if table.header is None and table.body and not {"user", "item"} & set(columns):
        _check_numbering(table)
    spare = unused(table, roles)
    if table.header is None and spare and not {"user", "item", "rating"} <= set(columns):
        raise SurepickError(
            f"{table.name} has {table.width} columns and no header, so it is not clear which is "
            f"which. Add a header, or give the positions of user, item and rating, as in "
            f"{option('rating', '3')}."
        )
    if spare and "rating" not in roles and "rating" not in columns:
        raise SurepickError(
            f"{table.name} has no column named as the rating. If it is one of "
            f"{listed([shown(table.label(at)) for at in spare])}, say so with "
            f"{option('rating', table.label(spare[0]) if len(spare) == 1 else 'NAME')}. If these "
            f"are views or purchases with no rating, give {option('rating', 'none')}."
        )
    return roles


def _check_numbering(table: Table) -> None:
    """pandas numbers the rows and unnamed columns that it saves, which then look like data."""

    def counts(cells: Sequence[str | None]) -> bool:
        return len(cells) > 2 and list(cells) == [str(number) for number in range(len(cells))]

    if len(table.sample) and counts([cell for cell in table.sample.row(0) if cell]):
        what = "the first row, 0, 1, 2, could be a rating or the columns' numbers"
    elif (
        table.width == 4
        and counts(table.sample.to_series(0).to_list())
        and not any(map(looks_like_times, table.sample[:, 2:]))
    ):
        what = "the first column, 0, 1, 2, could be the users or the rows' numbers"
    else:
        return
    raise SurepickError(
        f"{table.name}: {what}. Give it a header that names the columns, such as user,item,rating."
    )


def _piece(part: Part, roles: Roles, bounds: Bounds) -> pl.DataFrame:
    piece = {role: read_ids(part, roles[role]) for role in ("user", "item")}
    if "rating" in roles:
        values = piece["rating"] = read_numbers(part, roles["rating"])
        if bounds:
            low, high = bounds[:2]
            problem = f"the rating {{}} is outside the scale {low:g} to {high:g}."
            outside = (values < low) | (values > high)
            remedy = "Correct it, or widen the scale (--scale, or scale= in Python)."
            part.refuse(outside, part.column(roles["rating"]), f"{problem} {remedy}")
    return pl.DataFrame(piece)


def _note_gaps(part: Part, piece: pl.DataFrame, gaps: dict[str, tuple[list[str], int]]) -> None:
    """For each role, the first few places that lack it, and how many do."""
    told = pl.Series([False])
    for column in (column for column in piece if column.has_nulls()):
        rows = (column.is_null() & ~told).arg_true()
        told = column.is_null() | told
        places, count = gaps.get(column.name, ([], 0))
        if len(rows):
            places += [part.place(row) for row in rows.head(3 - len(places))]
            gaps[column.name] = (places, count + len(rows))
