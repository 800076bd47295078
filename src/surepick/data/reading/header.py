"""Where, among a file's first rows, the header is and the data begin."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeAlias

from surepick.data.reading.names import ROLE_OF, plain_name

Row: TypeAlias = Sequence[str]

_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_MOST_TITLE_ROWS = 40


class Heading(NamedTuple):
    header: list[str] | None
    start: int  # The first row of data.
    title_rows: int
    roles: int  # How many roles the header names.


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def usual(counts: Sequence[int]) -> int:
    """The commonest count other than 0, or the largest of several."""
    tally = Counter(count for count in counts if count)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def find_heading(rows: Sequence[Row], extra_names: Collection[str] = ()) -> Heading:
    """`extra_names` are plain names that the user says the header holds."""
    counts = [filled(row) for row in rows]
    width = usual(counts)
    above: list[int] = []  # Rows that may be the header or a title.
    for at, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if counts[at]:
            above.append(at)
            if max(counts) == 1 or (counts[at] >= max(width, 3) and any(map(is_number, row))):
                break
    if not above:
        return Heading(None, 0, 0, 0)

    best = max(above, key=lambda at: _roles(rows[at], extra_names))
    roles = _roles(rows[best], extra_names)
    first = next((at for at in above if not _is_title(rows[at], width)), above[0])
    if roles < 2:
        best, roles = first, _roles(rows[first], extra_names)
        worded = not any(map(is_number, rows[first]))
        signs = worded + roles + _heads_numbers(rows, first)
        if signs < 2:
            return Heading(None, first, above.index(first), 0)
    return Heading([cell.strip() for cell in rows[best]], best + 1, above.index(best), roles)


def _roles(row: Row, extra_names: Collection[str]) -> int:
    names = {plain_name(cell) for cell in row}
    return len(
        {ROLE_OF.get(name, name) for name in names if name in ROLE_OF or name in extra_names}
    )


def _is_title(row: Row, width: int) -> bool:
    if width < 2:
        return False
    return row[0].startswith(("# ", "% ")) or (filled(row) == 1 and width > 2)


def _heads_numbers(rows: Sequence[Row], first: int) -> bool:
    """Whether a word in the row stands over a column of numbers."""
    for at, name in enumerate(rows[first]):
        below = [row[at] for row in rows[first + 1 :] if at < len(row) and row[at].strip()]
        is_word = name.strip() and not is_number(name)
        if is_word and below and all(map(is_number, below)) and len(rows[first]) > 1:
            return True
    return False
