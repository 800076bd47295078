"""The kernels of the bulk reader. Each gives False at the first thing that is not plain."""

import numpy as np

from surepick.arrays import Array, Floats, Indices, Offsets
from surepick.kernels import kernel

SKIP, INTEGER, TEXT, NUMBER, DATE = range(5)
LINE_FEED, _RETURN, _SPACE, _QUOTE, _MINUS, _POINT, _ZERO = b'\n\r "-.0'
_T, _Z = b"TZ"
_MOMENT = np.frombuffer(b"0000-00-00T00:00:00", np.uint8)
# An id of up to `_SHORT` bytes is the only one with its digest. The others' digests are marked.
_SHORT, _LONG = 7, 1 << 62
_FIRST_YEAR = 1900
# Days from 1970 to the first of each month.
_MONTHS = np.arange(np.datetime64(f"{_FIRST_YEAR}-01"), 3600).astype("M8[D]").astype(np.int64)


@kernel
def count_lines(text: Array) -> int:
    count = 0
    for at in range(len(text)):
        count += text[at] == LINE_FEED
    return count


@kernel
def parse_rows(
    text: Array,
    separator: int,
    doubled: bool,
    plan: Offsets,
    first_row: int,
    ids: Indices,
    numbers: Floats,
    fields: Offsets,
) -> bool:
    """`text` ends with a line feed. `plan` has each column's kind, and its side of the outputs.

    The separator may be `doubled`, as in `::`. A text id goes to `fields` as its digest,
    start and length, for `number_fields`.
    """
    at, one = np.uint64(0), np.uint64(1)  # Unsigned, which spares each read a test of its sign.
    may_quote = not doubled and separator != _SPACE
    start, stop = np.uint64(first_row), np.uint64(len(text))
    row = start
    while at < stop:
        for column in range(len(plan)):
            kind, side = plan[column, 0], np.uint64(plan[column, 1])
            quoted = may_quote and text[at] == _QUOTE
            if quoted:
                at += one
            if kind in (INTEGER, NUMBER):
                negative = text[at] == _MINUS
                at += np.uint64(negative)
                first, value, divisor = at, 0, 1.0
                while _ZERO <= text[at] <= _ZERO + 9:
                    value = value * 10 + (int(np.int64(text[at])) - _ZERO)
                    at += one
                if at == first:
                    return False
                if kind == INTEGER:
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
            elif kind == DATE:
                length, seconds = _moment(text, at, separator)
                if length == 0:
                    return False
                numbers[side, row] = seconds
                at += np.uint64(length)
            else:
                first, digest, end = at, 0, _QUOTE if quoted else separator
                while text[at] != end and text[at] != _QUOTE and text[at] >= _SPACE:
                    digest = digest * 257 + int(np.int64(text[at]))
                    at += one
                if at == first and (kind == TEXT or separator == _SPACE):
                    return False
                if kind == TEXT:
                    fields[side, row - start, 0] = digest | (_LONG if at - first > _SHORT else 0)
                    fields[side, row - start, 1] = first
                    fields[side, row - start, 2] = at - first
            if quoted:
                if text[at] != _QUOTE:
                    return False
                at += one
            if column + 1 < len(plan):
                if text[at] != separator or (doubled and text[at + one] != separator):
                    return False
                at += one + np.uint64(doubled)
        at += np.uint64(text[at] == _RETURN)
        if text[at] != LINE_FEED:
            return False
        at += one
        row += one
    return True


@kernel
def _moment(text: Array, at: np.uint64, separator: int) -> tuple[int, int]:
    """The length of an ISO date with or without a time, or 0; and its seconds since 1970."""
    digits = length = 0
    while length < len(_MOMENT):
        byte = int(np.int64(text[at + np.uint64(length)]))
        if _MOMENT[length] == _ZERO and _ZERO <= byte <= _ZERO + 9:
            digits = digits * 10 + byte - _ZERO
        elif byte != _MOMENT[length] and not (
            _MOMENT[length] == _T and byte == _SPACE != separator
        ):
            break
        length += 1
    if length == 10:
        digits *= 1_000_000
    elif length < len(_MOMENT):
        return 0, 0
    elif text[at + np.uint64(length)] == _Z:
        length += 1
    year, month, day = digits // 10**10, digits // 10**8 % 100, digits // 10**6 % 100
    hour, minute, second = digits // 10**4 % 100, digits // 100 % 100, digits % 100
    months = (year - _FIRST_YEAR) * 12 + month - 1
    if not (0 <= months < len(_MONTHS) - 1 and 1 <= month <= 12):
        return 0, 0
    days = _MONTHS[months] + day - 1
    if day == 0 or days >= _MONTHS[months + 1] or hour > 23 or minute > 59 or second > 59:
        return 0, 0
    return length, ((days * 24 + hour) * 60 + minute) * 60 + second


@kernel
def number_fields(
    text: Array, fields: Offsets, slots: Offsets, pool: Array, used: Offsets, codes: Indices
) -> bool:
    """Number text ids in the order that they first come. False if two share a digest.

    Each is kept once in `pool`, followed by a line feed. A slot holds a digest, and then the id's
    place in the pool with its number from 1. `used` counts ids and bytes. The caller leaves room.
    The steps are separate loops so that many cache misses are waited for at once: the first
    fetches the slots, and the third the pooled ids.
    """
    mask, entries = len(slots) - 1, np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        entries[row] = slots[_home(fields[row, 0]) & mask, 0]
    for row in range(len(codes)):
        digest = fields[row, 0]
        slot = _home(digest) & mask
        if entries[row] != digest:
            while slots[slot, 0] != digest and slots[slot, 1] != 0:
                slot = (slot + 1) & mask
        if slots[slot, 1] == 0:
            start, length, place = fields[row, 1], fields[row, 2], used[1]
            for step in range(length):
                pool[place + step] = text[start + step]
            pool[place + length] = LINE_FEED
            used[0] += 1
            used[1] += length + 1
            slots[slot, 0], slots[slot, 1] = digest, place << 32 | used[0]
        entries[row] = slots[slot, 1]
    differences = 0
    for row in range(len(codes)):
        if fields[row, 2] > _SHORT:
            differences |= pool[(entries[row] >> 32) + fields[row, 2]] ^ LINE_FEED
        codes[row] = (entries[row] & 0xFFFFFFFF) - 1
    for row in range(len(codes)):
        start, length, place = fields[row, 1], fields[row, 2], entries[row] >> 32
        for step in range(length if length > _SHORT else 0):
            differences |= text[np.uint64(start + step)] ^ pool[np.uint64(place + step)]
    return differences == 0


@kernel
def renumber(codes: Indices, index: Indices) -> None:
    for row in range(len(codes)):
        codes[row] = index[np.uint32(codes[row])]


@kernel
def rehash(slots: Offsets, larger: Offsets) -> None:
    mask = len(larger) - 1
    for old in range(len(slots)):
        if slots[old, 1] != 0:
            slot = _home(slots[old, 0]) & mask
            while larger[slot, 1] != 0:
                slot = (slot + 1) & mask
            larger[slot, 0], larger[slot, 1] = slots[old, 0], slots[old, 1]


@kernel
def _home(digest: int) -> int:
    return (digest ^ digest >> 29) * 0x2545F4914F6CDD1D >> 32
