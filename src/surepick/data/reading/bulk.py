"""Large files of plain ratings, parsed straight into arrays.

Polars spends as long making a table of text as this takes over the whole job. Anything untidy
(a blank cell, a time zone) gives None, and the ordinary reader then handles it or says why not.
"""

from itertools import pairwise

import numpy as np
import polars as pl

from surepick.arrays import Array, Floats, Indices, Offsets, padded
from surepick.data.ids import Ids
from surepick.data.ratings import Indexed
from surepick.data.reading.columns import RATING_ROLES, Roles
from surepick.data.reading.delimited import Body, line_end
from surepick.data.reading.limits import check_shape
from surepick.data.reading.names import says_total
from surepick.data.reading.scanning import (
    DATE,
    INTEGER,
    NUMBER,
    TEXT,
    count_lines,
    number_fields,
    parse_rows,
    rehash,
    renumber,
)
from surepick.data.reading.table import Part, Table, numbered
from surepick.data.reading.times import TimeColumn
from surepick.data.reading.values import read_ids
from surepick.data.rows import ABSENT
from surepick.kernels import in_blocks, in_threads
from surepick.messages import SurepickError

LEAST_BYTES = 1 << 25  # A smaller file is read in less time than the kernels take to compile.
PIECE_BYTES = 1 << 17  # Stays in the cache from one kernel to the next.
_BLOCK_PIECES = 2048  # The most that one thread takes at a time.


class _Spellings:
    """The distinct text ids of one column of a block."""

    def __init__(self) -> None:
        self.slots, self.pool = np.zeros((1, 2), np.int64), np.empty(0, np.uint8)
        self.used = np.zeros(2, np.int64)

    def number(self, text: Array, fields: Offsets, codes: Indices) -> bool:
        most_ids, most_bytes = int(self.used[0]) + len(codes), int(self.used[1]) + len(text)
        if 2 * most_ids > len(self.slots):
            larger = np.zeros((2 << most_ids.bit_length(), 2), np.int64)
            rehash(self.slots, larger)
            self.slots = larger
        if most_bytes > len(self.pool):
            self.pool = padded(self.pool, 2 * most_bytes, 0)
        return number_fields(text, fields, self.slots, self.pool, self.used, codes)

    def texts(self) -> pl.Series:
        lines = pl.Series([self.pool[: self.used[1]].tobytes().decode()])
        return lines.str.split("\n").explode().head(-1)


def read_in_bulk(table: Table, roles: Roles, bounds: tuple[float, ...] | None) -> Indexed | None:
    """None also for a rating outside `bounds`, since only the ordinary reader knows its line."""
    body = table.body
    if body is None or len(body.text) < LEAST_BYTES or not body.separator.isascii():
        return None
    plan, pieces = _plan(table, roles), _pieces(body)
    counts = in_blocks(lambda start, stop: [*map(count_lines, pieces[start:stop])], len(pieces), 64)
    firsts = np.cumsum(np.concatenate([[0], *counts]))
    check_shape(table.name, firsts[-1])
    ids, numbers = np.empty((2, firsts[-1]), np.int32), np.empty((2, firsts[-1]))
    separator = (ord(body.separator[0]), len(body.separator) == 2)
    n_blocks = 2 * (len(pieces) // (2 * _BLOCK_PIECES) + 1)
    cuts = np.linspace(0, len(pieces), n_blocks + 1).astype(int)

    def parse(block: tuple[int, int]) -> dict[int, pl.Series] | None:
        spellings = {side: _Spellings() for kind, side in plan if kind == TEXT}
        fields = np.empty((2, np.diff(firsts).max(), 3), np.int64)
        for at in range(*block):
            piece, rows = pieces[at], slice(firsts[at], firsts[at + 1])
            if not parse_rows(piece, *separator, plan, rows.start, ids, numbers, fields):
                return None
            for side, known in spellings.items():
                if not known.number(piece, fields[side], ids[side, rows]):
                    return None
        return {side: known.texts() for side, known in spellings.items()}

    blocks = [texts for texts in in_threads(parse, pairwise(cuts)) if texts is not None]
    if len(blocks) < n_blocks:
        return None

    def indexed(side: int) -> tuple[Ids, Indices] | None:
        at = roles[RATING_ROLES[side]]
        if plan[at, 0] == INTEGER:
            return Ids.indexing(pl.Series(RATING_ROLES[side], ids[side]))
        spellings = [texts[side].alias(RATING_ROLES[side]) for texts in blocks]
        return _text_ids(ids[side], spellings, firsts[cuts], table.label(at))

    users, items = in_threads(indexed, (0, 1))
    values = numbers[0] if "rating" in roles else ABSENT
    if users is None or items is None:
        return None
    if bounds and len(values) and not bounds[0] <= values.min() <= values.max() <= bounds[1]:
        return None
    times = ABSENT
    if "timestamp" in roles:
        at, times = roles["timestamp"], numbers[1]
        if plan[at, 0] == NUMBER:
            times[:] = _seconds(table.label(at), times)
    return Indexed(users[0], items[0], users[1], items[1], values, times)


def _plan(table: Table, roles: Roles) -> Offsets:
    """Each column's kind, and its side: user or item among the ids, rating or time otherwise."""
    plan = np.zeros((table.width, 2), np.int64)
    for role, at in roles.items():
        begins = table.sample.to_series(at).str.contains
        if role in ("user", "item"):
            kind = INTEGER if begins(r"^(?:0|[1-9][0-9]{0,8})$").all() else TEXT
        else:
            kind = DATE if role == "timestamp" and begins(r"^\d{4}-").all() else NUMBER
        plan[at] = kind, RATING_ROLES.index(role) % 2
    return plan


def _pieces(body: Body) -> list[Array]:
    """Whole lines. The kernel runs up to a line feed unchecked, so the last is given one."""
    text, stop = np.frombuffer(body.text, np.uint8), len(body.text)
    while stop > body.start and body.text[stop - 1] in b"\r\n":
        stop -= 1
    last = max(body.text.rfind(b"\n", 0, stop) + 1, body.start)
    cuts = [body.start]
    while cuts[-1] < last:
        cuts.append(min(line_end(body.text, cuts[-1] + PIECE_BYTES), last))
    last_line = np.frombuffer(body.text[last:stop] + b"\n", np.uint8)
    return [*(text[start:end] for start, end in pairwise(cuts)), last_line]


def _text_ids(
    codes: Indices, spellings: list[pl.Series], firsts: Offsets, heading: str
) -> tuple[Ids, Indices] | None:
    """Each block numbered its own spellings; they are tidied as any ids are, and pooled."""
    written = pl.concat(spellings)
    try:
        tidy = read_ids(Part("", written.to_frame(), numbered("row"), escaped=True), 0)
    except SurepickError:
        return None
    has_header = (tidy.cast(pl.String) == heading).any()
    if tidy.has_nulls() or has_header or says_total(spellings[-1][int(codes[-1])]):
        return None  # There may be a row to skip.
    ids = Ids.of(tidy)
    index, starts = ids.find(tidy), np.cumsum([0, *map(len, spellings)])
    for start, (first, stop) in zip(starts, pairwise(firsts), strict=False):
        renumber(codes[first:stop], index[start:])
    return ids, codes


def _seconds(heading: str, numbers: Floats) -> Floats:
    times = TimeColumn(heading)
    times.add(Part("", pl.Series(numbers).to_frame(), numbered("row")), 0)
    return times.seconds().to_numpy()
