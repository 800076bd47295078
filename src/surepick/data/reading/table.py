"""What every source becomes before its columns are given a meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from surepick.data.reading.limits import check_shape
from surepick.messages import SurepickError

if TYPE_CHECKING:
    from surepick.data.reading.delimited import Body

SAMPLE_ROWS = 200
_TELLING_NAMES = 5  # A row that begins with this many of the header's names is the header.


def shown(value: object) -> str:
    """A value as a message quotes it: short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def listed(texts: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


@dataclass(frozen=True)
class Part:
    """Some consecutive rows. Long files come in parts, so that their text is never all held."""

    name: str
    cells: pl.DataFrame
    place: Callable[[int], str]  # Where a row stands in the source, such as "line 3".
    escaped: bool = False  # Text may carry the marks that keep a spreadsheet from running it.

    def column(self, position: int) -> pl.Series:
        return self.cells.to_series(position)

    def refuse(self, bad: pl.Series, values: pl.Series, problem: str) -> None:
        """Stop at the first `bad` row, if any. `problem` has {} where its value goes."""
        if bad.any():
            row = bad.arg_true()[0]
            told = problem.replace("{}", shown(values[row]), 1)
            raise SurepickError(f"{self.name}, {self.place(row)}: {told}")

    def without_blank_rows(self, header: Sequence[str] | None = None) -> Part:
        """Also without the header, which comes again where files were joined."""

        def blank(column: pl.Expr) -> pl.Expr:
            return column.str.strip_chars().fill_null("").is_in(["", "```"])  # Or a pasted fence.

        if not self.cells.width:
            return self
        names = [
            pl.nth(at).str.strip_chars("\ufeff ").fill_null("") == name
            for at, name in enumerate((header or ())[:_TELLING_NAMES])
        ] or [pl.lit(False)]
        if not self.cells.select((blank(pl.first()) | names[0]).any()).item():
            return self
        spare = pl.all_horizontal(blank(pl.all())) | pl.all_horizontal(names)
        kept = self.cells.select(~spare).to_series().arg_true()
        return Part(self.name, self.cells[kept], lambda row: self.place(kept[row]), self.escaped)


@dataclass(frozen=True)
class Table:
    name: str
    format: str
    header: list[str] | None
    sample: pl.DataFrame  # The first rows.
    parts: Callable[[], Iterable[Part]]  # At least one, even if it is empty.
    title_rows: int = 0  # Rows with text that were passed over, above the table.
    body: Body | None = None  # The bytes of delimited text.

    @classmethod
    def of(cls, part: Part, format: str, header: list[str] | None, title_rows: int = 0) -> Table:
        check_shape(part.name, *part.cells.shape)
        sample = part.cells.head(SAMPLE_ROWS)
        return cls(part.name, format, header, sample, lambda: [part], title_rows)

    @property
    def width(self) -> int:
        return self.sample.width

    def label(self, position: int) -> str:
        return (self.header and self.header[position]) or f"column {position + 1}"

    def whole(self) -> Part:
        """All the rows as one part."""
        parts = list(self.parts())
        if len(parts) == 1:
            return parts[0]

        def place(row: int) -> str:
            for part in parts:
                if row < len(part.cells):
                    break
                row -= len(part.cells)
            return part.place(row)

        cells = pl.concat([part.cells for part in parts], how="vertical_relaxed")
        return Part(self.name, cells, place, parts[0].escaped)


def numbered(unit: str, first: int = 1) -> Callable[[int], str]:
    return lambda row: f"{unit} {row + first}"
