"""A file as a table, by what its first bytes say it is."""

import codecs
import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from surepick.data.reading.delimited import delimited_table
from surepick.data.reading.files import File, reading, utf8
from surepick.data.reading.header import find_heading
from surepick.data.reading.limits import check_shape
from surepick.data.reading.memory import frame_table, memory_table
from surepick.data.reading.table import SAMPLE_ROWS, Part, Table, numbered, shown
from surepick.messages import SurepickError, notice

_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[\[\]{"]|\[\s*\d+\s*(?:,|\]\s*$))')
_LONG_INTEGER = re.compile(rb"[:\[,]\s*-?\d{19}")
_PARQUET, _ARROW, _WORKBOOKS = b"PAR1", b"ARROW1", (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def file_table(file: File, extra_names: Collection[str] = (), may_be_list: bool = False) -> Table:
    start = file.data[:16]
    if start.startswith(b"SQLite format 3"):
        raise SurepickError(
            f"{file.name} is a database. Say what to read with --query (query= in Python), "
            "such as 'select * from ratings'."
        )
    if start.startswith(_PARQUET):
        with reading(file.name, *_POLARS_ERRORS):
            scan = pl.scan_parquet(bytes(file.data))
            check_shape(file.name, scan.select(pl.len()).collect().item())
            return frame_table(scan.collect(), file.name, "Parquet")
    if start.startswith(_ARROW):
        with reading(file.name, *_POLARS_ERRORS):
            return frame_table(pl.read_ipc(bytes(file.data)), file.name, "Arrow file")
    if start.startswith(_WORKBOOKS):
        return _workbook(file, extra_names)
    return text_table(file, extra_names, may_be_list)


def text_table(file: File, extra_names: Collection[str] = (), may_be_list: bool = False) -> Table:
    if file.data[:16].startswith((_PARQUET, _ARROW, *_WORKBOOKS)):
        raise SurepickError(f"{file.name} is not text. Save it as CSV and send that.")
    text = utf8(file)
    if _JSON.match(text[:4096]):
        return _json(file.name, bytes(text).removeprefix(codecs.BOM_UTF8))
    return delimited_table(file.name, text, extra_names, may_be_list)


def _json(name: str, text: bytes) -> Table:
    lines = re.match(rb"\s*[{\[][^\r\n]*[}\]][ \t]*[\r\n]\s*[{\[]", text) is not None
    if not lines:
        document = _parsed(name, text, 1)
        if isinstance(document, dict):
            records = [value for value in document.values() if _is_records(value)]
            if len(records) == 1:  # Wrapped, as in {"ratings": [...], "count": 12}.
                document = records[0]
            elif "user" in str(find_heading([list(document)]).header).lower():
                document = document if _is_columns(document) else [document]
        return replace(memory_table(document, name), format="JSON")
    if len(text) > 1 << 20 and not _LONG_INTEGER.search(text):  # Polars would round those.
        try:
            frame = pl.read_ndjson(text, infer_schema_length=None)
            return frame_table(frame, name, "JSON Lines", "record")
        except _POLARS_ERRORS:
            pass  # Line by line, the fault can be named.
    filled = [(at, line) for at, line in enumerate(text.splitlines(), 1) if line.strip()]
    table = memory_table([_parsed(name, line, at) for at, line in filled], name)
    part = replace(table.whole(), place=lambda row: f"line {filled[row][0]}")
    return Table.of(part, "JSON Lines", table.header)


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_columns(document: dict[str, Any]) -> bool:
    return all(isinstance(value, list | dict) for value in document.values())


def _parsed(name: str, text: bytes, first_line: int) -> Any:
    with reading(name):
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise SurepickError(
                f"{name}, line {first_line + error.lineno - 1}: not valid JSON "
                f"({error.msg}, at {shown(error.doc[error.pos : error.pos + 30])}). Correct it."
            ) from error


def _workbook(file: File, extra_names: Collection[str]) -> Table:
    """The sheet whose header names the most roles."""
    import fastexcel

    with reading(file.name, fastexcel.FastExcelError, *_POLARS_ERRORS):
        book = fastexcel.read_excel(bytes(file.data))
        grids = {
            sheet: book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for sheet in book.sheet_names
        }
    headings = {
        sheet: find_heading(grid.head(SAMPLE_ROWS).fill_null("").rows(), extra_names)
        for sheet, grid in grids.items()
        if not grid.is_empty()
    }
    if not headings:
        return memory_table([], file.name)
    sheet = max(headings, key=lambda sheet: headings[sheet].roles)
    header, start, title_rows, _ = headings[sheet]
    if len(headings) > 1:
        notice(f"{file.name} has {len(headings)} sheets; only {shown(sheet)} was read.")
    part = Part(file.name, grids[sheet].slice(start), numbered("row", start + 1), escaped=True)
    return Table.of(part.without_blank_rows(), "workbook", header, title_rows)
