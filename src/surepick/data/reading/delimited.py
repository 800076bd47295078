"""Delimited text as a table."""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import polars as pl

from surepick.data.reading.dialect import WHOLE_LINE, is_quoted, row_reader, simplified, sniff
from surepick.data.reading.files import Bytes
from surepick.data.reading.header import Row, usual
from surepick.data.reading.limits import check_shape
from surepick.data.reading.table import SAMPLE_ROWS, Part, Table, shown
from surepick.messages import SurepickError

PART_BYTES = 1 << 25
_SAMPLE_BYTES = 1 << 18
_LONGEST_FIRST_LINE = 1 << 22


@dataclass(frozen=True)
class Body:
    """The rows of data are `text[start:]`, in UTF-8."""

    name: str
    text: Bytes
    start: int
    first_line: int
    separator: str
    width: int
    header: list[str] | None

    def parts(self) -> Iterator[Part]:
        start, line = self.start, self.first_line
        while True:
            chunk = self._chunk(start)
            yield self._part(chunk, line).without_blank_rows(self.header)
            start += len(chunk)
            if start >= len(self.text):
                return
            line += chunk.count(b"\n")
            check_shape(self.name, line)

    def _chunk(self, start: int) -> bytes:
        """Whole rows, so it ends outside quotes."""
        stop = line_end(self.text, start + PART_BYTES)
        chunk = self.text[start:stop]
        if stop == len(self.text) or b'"' not in chunk or not is_quoted(self.separator):
            return chunk
        end, quotes = stop, chunk.count(b'"')
        while quotes % 2 and (quote := self.text.find(b'"', end, stop + PART_BYTES)) >= 0:
            end = line_end(self.text, quote)
            quotes += self.text[quote:end].count(b'"')
        return chunk if quotes % 2 else self.text[start:end]

    def _part(self, chunk: bytes, first_line: int) -> Part:
        chunk, separator = simplified(chunk, self.separator)
        cells = self._by_polars(chunk, separator)
        if cells is None:
            cells = frame_of(self._by_row(chunk, separator, first_line), self.width)

        def place(row: int) -> str:
            breaks = pl.all().str.count_matches("\n", literal=True).sum()
            return f"line {first_line + row + sum(cells.head(row).select(breaks).row(0))}"

        return Part(self.name, cells, place, escaped=True)

    def _by_polars(self, chunk: bytes, separator: str) -> pl.DataFrame | None:
        """None for untidy text, which Polars refuses without saying where."""
        if b'"' in chunk and f'{separator} "'.encode() in chunk:
            return None
        try:
            # The line in front keeps Polars from taking the first bytes for a compression mark.
            return pl.read_csv(
                separator.encode() * (self.width - 1) + b"-\n" + chunk,
                has_header=False,
                separator=separator,
                quote_char='"' if is_quoted(separator) else None,
                schema=_schema(self.width),
            ).slice(1)
        except pl.exceptions.PolarsError:
            return None

    def _by_row(self, chunk: bytes, separator: str, line: int, quoted: bool = True) -> list[Row]:
        lines = io.StringIO(chunk.decode(), newline="")
        reader = row_reader(lines, separator, quoted and is_quoted(separator), strict=True)
        rows: list[Row] = []
        at = line
        try:
            for row in reader:
                if "".join(row[self.width :]).strip():
                    raise SurepickError(
                        f"{self.name}, line {at}: {shown(self.separator.join(row))} has {len(row)} "
                        f"fields, not {self.width}. Put a value that holds "
                        f"{self.separator!r} in double quotes."
                    )
                rows.append(row)
                at = line + reader.line_num
        except csv.Error as error:
            if quoted and separator in ("\t", "|", WHOLE_LINE):  # Often written with no quoting.
                return self._by_row(chunk, separator, line, quoted=False)
            raise SurepickError(
                f"{self.name}, line {at}: a quoted value is not closed properly ({error}). "
                "Close it, and double any quote mark inside it."
            ) from error
        return rows


def delimited_table(
    name: str, text: Bytes, extra_names: Collection[str], may_be_list: bool
) -> Table:
    head = text[:_SAMPLE_BYTES]
    if head.count(b"\r") > head.count(b"\r\n") + head.count(b"\n") // 2 + head.endswith(b"\r"):
        text = bytes(text).replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    stop = line_end(text, start + _SAMPLE_BYTES)
    if stop > _LONGEST_FIRST_LINE:
        raise SurepickError(
            f"{name} has a line of over 4 MiB, the limit. Check that it is a table."
        )
    lines = io.BytesIO(text[start:stop]).readlines()[:SAMPLE_ROWS]
    dialect = sniff(b"".join(lines), extra_names, may_be_list)

    header, rows = dialect.heading.header, dialect.data
    widths = [len(row) for row in rows]
    width = len(header) if header else max(widths) if may_be_list and rows else usual(widths)
    check_shape(name, 0, width)
    skipped = dialect.lines[dialect.heading.start]
    start += sum(map(len, lines[:skipped]))
    body = Body(name, text, start, skipped + 1, dialect.separator, max(width, 1), header)
    form = "text" if dialect.separator == WHOLE_LINE else f"text split by {dialect.separator!r}"
    sample = frame_of(rows, width)
    return Table(name, form, header, sample, body.parts, dialect.heading.title_rows, body)


def line_end(text: Bytes, at: int) -> int:
    """Just past the first line break from `at` on, or else the end."""
    return text.find(b"\n", at) + 1 or len(text)


def frame_of(rows: list[Row], width: int) -> pl.DataFrame:
    columns = [
        [(row[at] or None) if at < len(row) else None for row in rows] for at in range(width)
    ]
    return pl.DataFrame(columns, _schema(width), orient="col")


def _schema(width: int) -> pl.Schema:
    return pl.Schema({str(at): pl.String for at in range(width)})
