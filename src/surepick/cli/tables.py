"""Tables as aligned text. Nothing is ever cut off: a wide table wraps, turns or splits.

Rich's own tables take a millisecond a row, and shorten numbers to fit.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

from surepick.cli.terminal import printable

if TYPE_CHECKING:
    import polars as pl

_WIDEST_ROW = 110  # The eye loses its way along a longer row of numbers.
_NARROWEST_PROSE = 14
_IDS = ("user", "item", "model")  # Text that is never broken over lines.
# Left out where blank throughout, as for a history or a model of views alone.
_OPTIONAL = ("user", "predicted", "low", "high", "p_like")
_DECIMALS = {
    "predicted": 2,
    "p_like": 2,
    "seconds": 3,
    "fit_seconds": 3,
    "effect": 3,
    "similarity": 3,
}


class Column(NamedTuple):
    cells: list[str]  # The heading comes first.
    width: int
    right: bool
    least: int  # Prose can be wrapped down to this width.

    @classmethod
    def of(cls, cells: list[str], right: bool, prose: bool) -> Column:
        width = max(map(_width, cells))
        if not prose:
            return cls(cells, width, right, width)
        words = (word for cell in set(cells) for word in cell.split())
        longest_word = max(map(_width, words), default=0)
        return cls(cells, width, right, min(width, max(_NARROWEST_PROSE, longest_word)))


def lines(table: pl.DataFrame, screen: int | None) -> Iterator[str]:
    """For a screen of this width, or for a pipe, where a row stays on one line."""
    columns = [
        Column.of(
            [printable(series.name), *_cells(series)],
            right=series.dtype.is_numeric(),
            prose=not series.dtype.is_numeric() and series.name not in _IDS,
        )
        for series in table
        if series.name not in _OPTIONAL or series.count() or table.is_empty()
    ]
    room = min(screen or _WIDEST_ROW, _WIDEST_ROW)
    few = 0 < len(table) <= len(columns) // 2
    if few and _least(columns, gap=1) > room and len(set(columns[0].cells)) > len(table):
        columns = _on_its_side(columns)
    if screen is None:
        yield from _rows(columns, gap=2)
        return
    for number, band in enumerate(_bands(columns, screen)):
        gap = 2 if _least(band, gap=2) <= screen else 1
        yield from [""] * (number > 0)
        yield from _rows(_narrowed(band, screen - _least(band, gap)), gap)


def _cells(series: pl.Series) -> list[str]:
    if not series.dtype.is_float():
        return [_text(value) for value in series.to_list()]
    values = series.fill_nan(None).to_list()
    distinct = set(values) - {None}
    decimals = _DECIMALS.get(series.name)
    if decimals is None:  # As few as show every value in full, so that steps read 4 and 4.5.
        exact = (places for places in range(4) if all(round(v, places) == v for v in distinct))
        decimals = next(exact, 4)
    if 0 < max(map(abs, distinct), default=0) < 10.0**-decimals:
        return ["" if value is None else f"{value:.2g}" for value in values]
    return ["" if value is None else f"{value:z.{decimals}f}" for value in values]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else printable(str(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _least(columns: list[Column], gap: int) -> int:
    return sum(column.least + gap for column in columns) - gap


def _on_its_side(columns: list[Column]) -> list[Column]:
    """One row becomes names and values. Several rows stand side by side, headed by their first."""
    names, *rows = map(list, zip(*(column.cells for column in columns), strict=True))
    alone = len(rows) == 1
    if alone:
        names, rows = ["name", *names], [["value", *rows[0]]]
    return [Column.of(names, False, False), *(Column.of(row, not alone, alone) for row in rows)]


def _bands(columns: list[Column], screen: int) -> list[list[Column]]:
    """Groups of columns that fit the screen. Each starts with those that name the row."""
    keys = 2 if [column.cells[0] for column in columns[:2]] == ["user", "rank"] else 1
    bands = [columns[: keys + 1]]
    for column in columns[keys + 1 :]:
        if _least([*bands[-1], column], gap=1) > screen:
            bands.append(columns[:keys])
        bands[-1].append(column)
    return bands


def _narrowed(columns: list[Column], spare: int) -> list[Column]:
    """The spare room goes to the prose, first to that which needs least."""
    spare, widths = max(0, spare), [column.least for column in columns]
    for at in sorted(range(len(columns)), key=lambda at: columns[at].width):
        taken = min(spare, columns[at].width - widths[at])
        spare, widths[at] = spare - taken, widths[at] + taken
    return [column._replace(width=width) for column, width in zip(columns, widths, strict=True)]


def _rows(columns: list[Column], gap: int) -> Iterator[str]:
    for number, row in enumerate(zip(*(column.cells for column in columns), strict=True)):
        wrapped = [_wrapped(cell, column.width) for cell, column in zip(row, columns, strict=True)]
        for line in zip_longest(*wrapped, fillvalue=""):
            yield (" " * gap).join(map(_padded, line, columns)).rstrip()
        if number == 0:
            yield (" " * gap).join("-" * column.width for column in columns)


def _wrapped(cell: str, width: int) -> list[str]:
    if _width(cell) <= width:
        return [cell]
    characters = max(1, width - (_width(cell) - len(cell)))
    return textwrap.wrap(cell, characters, break_long_words=False, break_on_hyphens=False)


def _padded(text: str, column: Column) -> str:
    padding = " " * (column.width - _width(text))
    return padding + text if column.right else text + padding
