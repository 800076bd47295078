"""Large files of plain ratings, parsed straight into arrays.

Polars spends as long making a table of text as this takes over the whole job. Anything untidy
(a quote, a blank cell, a date) gives None, and the ordinary reader then handles it or says why not.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from surepick.arrays import Array, Floats, Indices, Offsets
from surepick.data.ids import as_ids
from surepick.data.reading.columns import RATING_ROLES, Roles
from surepick.data.reading.delimited import line_end
from surepick.data.reading.limits import check_shape
from surepick.data.reading.table import Part, Table, numbered
from surepick.data.reading.values import read_ids
from surepick.kernels import in_threads, kernel
from surepick.messages import SurepickError

LEAST_BYTES = 1 << 25  # A smaller file is read in less time than the kernels take to compile.
BLOCK_BYTES = 1 << 28
_SLOTS = (1 << 18, 1 << 22)  # Twice the text ids in a block. The first size stays in the cache.
_POOL_BYTES = 1 << 26
_SKIP, _INTEGER, _TEXT, _NUMBER = range(4)
_LINE_FEED, _RETURN, _QUOTE, _MINUS, _POINT, _ZERO = b'\n\r"-.0'


def bulk_columns(table: Table, roles: Roles) -> dict[str, pl.Series] | None:
    """Each role's column, with text ids as an Enum and times as the numbers written."""
    body = table.body
    if body is None or len(body.text) < LEAST_BYTES or not body.separator.isascii():
        return None
    plan = np.zeros((body.width, 2), np.int64)  # Each column's kind, and its row in the output.
    for role, at in roles.items():
        whole = table.sample.to_series(at).str.contains(r"^(?:0|[1-9][0-9]{0,8})$").all()
        kind = (_INTEGER if whole else _TEXT) if role in ("user", "item") else _NUMBER
        plan[at] = kind, RATING_ROLES.index(role) % 2
    text, stop = np.frombuffer(body.text, np.uint8), len(body.text)
    while stop > body.start and text[stop - 1] in (_LINE_FEED, _RETURN):
        stop -= 1
    # The kernel runs up to a line feed unchecked, so the last line is given one in a copy.
    last = max(body.text.rfind(b"\n", 0, stop) + 1, body.start)
    marks = np.linspace(body.start, last, 2 * (last // (2 * BLOCK_BYTES) + 1) + 1)[1:-1]
    cuts = [body.start, *(min(line_end(body.text, int(mark)), last) for mark in marks), last]
    blocks = [text[start:end] for start, end in pairwise(cuts)]
    blocks.append(np.frombuffer(body.text[last:stop] + b"\n", np.uint8))
    firsts = np.cumsum([0, *in_threads(_count_lines, blocks)])
    check_shape(table.name, firsts[-1])
    ids, numbers = np.empty((2, firsts[-1]), np.int32), np.empty((2, firsts[-1]))
    separator = (ord(body.separator[0]), len(body.separator))

    def parse(block: int, size: int = _SLOTS[0]) -> list[pl.Series] | None:
        slots, pools = np.zeros((2, size), np.int64), np.empty((2, _POOL_BYTES), np.uint8)
        used = np.zeros((2, 2), np.int64)
        outputs: tuple[Any, ...] = (firsts[block], ids, numbers, slots, pools, used)
        if not _parse(blocks[block], *separator, plan, *outputs):
            full = 2 * used[:, 0].max() > size
            return parse(block, _SLOTS[1]) if full and size < _SLOTS[1] else None
        spelled = (pl.Series([pools[side, : used[side, 1]].tobytes().decode()]) for side in (0, 1))
        return [pool.str.split("\n").explode().head(-1) for pool in spelled]

    spellings = [pools for pools in in_threads(parse, range(len(blocks))) if pools is not None]
    if len(spellings) < len(blocks):
        return None

    def column(role: str) -> pl.Series | None:
        kind, side = plan[roles[role]]
        if kind == _TEXT:
            return _text_ids(ids[side], [pools[side] for pools in spellings], firsts)
        return pl.Series(ids[side] if kind == _INTEGER else numbers[side])

    columns = dict(zip(roles, in_threads(column, roles), strict=True))
    read = {role: series for role, series in columns.items() if series is not None}
    return read if len(read) == len(roles) else None


def _text_ids(codes: Indices, spellings: list[pl.Series], firsts: Offsets) -> pl.Series | None:
    """Each block numbered its own spellings; they are tidied as any ids are, and pooled."""
    written = pl.concat(spellings)
    distinct = written.unique()
    try:
        tidy = read_ids(Part("", distinct.to_frame(), numbered("row"), escaped=True), 0)
    except SurepickError:
        return None
    if tidy.has_nulls():
        return None
    names = pl.Enum(as_ids(tidy).cast(pl.String).unique())
    final = tidy.cast(pl.String).cast(names).to_physical().to_numpy().astype(np.int32)
    final = final[written.cast(pl.Enum(distinct)).to_physical().to_numpy()]
    starts = np.cumsum([0, *map(len, spellings)])
    for start, (first, stop) in zip(starts, pairwise(firsts), strict=False):
        codes[first:stop] = final[start:][codes[first:stop]]
    return pl.Series(names.categories, dtype=names).gather(codes)


@kernel
def _count_lines(text: Array) -> int:
    count = 0
    for at in range(len(text)):
        count += text[at] == _LINE_FEED
    return count


@kernel
def _parse(
    text: Array,
    separator: int,
    separator_length: int,
    plan: Offsets,
    row: int,
    ids: Indices,
    numbers: Floats,
    slots: Offsets,
    pools: Array,
    used: Offsets,
) -> bool:
    """False at the first thing that is not plain. `text` ends with a line feed.

    A text id is kept once in its side's pool, followed by a line feed. Its slot holds its place
    there and its number, and `used` counts each side's ids and bytes.
    """
    at, one = np.uint64(0), np.uint64(1)  # Unsigned, which spares each read a test of its sign.
    n_slots = slots.shape[1]
    while at < len(text):
        for column in range(len(plan)):
            kind, side, start = plan[column, 0], plan[column, 1], at
            if kind in (_INTEGER, _NUMBER):
                negative = text[at] == _MINUS
                at += np.uint64(negative)
                first, value, divisor = at, 0, 1.0
                while _ZERO <= text[at] <= _ZERO + 9:
                    value = value * 10 + (int(np.int64(text[at])) - _ZERO)
                    at += one
                if at == first:
                    return False
                if kind == _INTEGER:
                    if negative or at - first > 9 or (text[first] == _ZERO and at - first > 1):
                        return False
                    ids[side, row] = value
                else:
                    if text[at] == _POINT:
                        at += one
                        while _ZERO <= text[at] <= _ZERO + 9:
                            value = value * 10 + (int(np.int64(text[at])) - _ZERO)
                            divisor *= 10
                            at += one
                    if at - first > 15:  # Up to here, one division rounds correctly.
                        return False
                    numbers[side, row] = (-value if negative else value) / divisor
            else:
                digest = 0
                while text[at] != separator and text[at] != _LINE_FEED and text[at] != _RETURN:
                    if text[at] == _QUOTE:
                        return False
                    digest = (digest ^ int(np.int64(text[at]))) * 0x100000001B3
                    at += one
                length = np.int64(at - start)
                if length == 0 and (kind == _TEXT or separator == 32):
                    return False
                slot = ((digest ^ digest >> 29) * 0x2545F4914F6CDD1D >> 32) & (n_slots - 1)
                while kind == _TEXT:
                    if slots[side, slot] == 0:
                        place = used[side, 1]
                        if 2 * used[side, 0] > n_slots or place + length >= _POOL_BYTES:
                            return False
                        for step in range(length):
                            pools[side, place + step] = text[start + np.uint64(step)]
                        pools[side, place + length] = _LINE_FEED
                        used[side, 0] += 1
                        used[side, 1] += length + 1
                        slots[side, slot] = place << 32 | used[side, 0]
                    place, same = slots[side, slot] >> 32, 0
                    while (
                        same < length and pools[side, place + same] == text[start + np.uint64(same)]
                    ):
                        same += 1
                    if same == length and pools[side, place + same] == _LINE_FEED:
                        ids[side, row] = (slots[side, slot] & 0xFFFFFFFF) - 1
                        break
                    slot = (slot + 1) & (n_slots - 1)
            if column + 1 < len(plan):
                for _ in range(separator_length):
                    if text[at] != separator:
                        return False
                    at += one
        at += np.uint64(text[at] == _RETURN)
        if text[at] != _LINE_FEED:
            return False
        at += one
        row += 1
    return True
