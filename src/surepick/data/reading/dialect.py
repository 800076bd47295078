"""Which separator a text uses.

`csv.Sniffer` knows no `::` and is misled by title rows, decimal commas and lists of genres, so
each usual separator is tried with the `csv` reader and judged by what the columns would mean.
"""

import csv
import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from surepick.data.reading.header import Heading, Row, find_heading, is_number, usual

WHOLE_LINE = "\x1e"  # No separator: a line is one cell.
_SEPARATORS = ("::", "\t", ";", ",", "|", " ")  # A tie goes to the earlier one.
_STAND_IN = "\x1f"  # For `::`, since the parsers take a single character.
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\s*')


class Dialect(NamedTuple):
    separator: str
    rows: list[Row]
    lines: list[int]  # How many lines precede each row, and then how many there are.
    heading: Heading

    @property
    def data(self) -> list[Row]:
        return [row for row in self.rows[self.heading.start :] if "".join(row).strip()]


def simplified(text: bytes, separator: str) -> tuple[bytes, str]:
    """The text with a one-character separator, and that separator."""
    if separator == "::":
        return text.replace(b"::", _STAND_IN.encode()), _STAND_IN
    if separator == " " and (b"\t" in text or b"  " in text or b"\n " in text or text[:1] == b" "):
        return re.sub(rb"(?m)^ ", b"", re.sub(rb"[ \t]+", b" ", text)), " "
    return text, separator


def is_quoted(separator: str) -> bool:
    """MovieLens's `::` files quote nothing, and some of their titles begin with a quote mark."""
    return separator not in ("::", _STAND_IN)


def row_reader(lines: Iterable[str], separator: str, quoted: bool, strict: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))  # Ours apply to used cells alone.
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict
    )


def sniff(sample: bytes, extra_names: Collection[str], may_be_list: bool) -> Dialect:
    """`may_be_list` allows for one title to a line, commas and all."""
    first_line = sample.partition(b"\n")[0].decode(errors="replace")
    declared = _DECLARED.fullmatch(first_line)
    present = [declared[1]] if declared else [s for s in _SEPARATORS if s.encode() in sample]
    dialects = [_dialect(sample, separator, extra_names) for separator in present]
    dialects = [dialect for dialect in dialects if _is_table(dialect, may_be_list)]
    return max(dialects, key=_merit, default=None) or _dialect(sample, WHOLE_LINE, extra_names)


def _dialect(sample: bytes, separator: str, extra_names: Collection[str]) -> Dialect:
    text, character = simplified(sample, separator)
    lines = text.decode(errors="replace").replace("\r", "").removesuffix("\n").split("\n")
    reader = row_reader((line + "\n" for line in lines), character, is_quoted(separator), False)
    rows: list[Row] = []
    starts = [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    return Dialect(separator, rows, starts, find_heading(rows, extra_names))


def _evenness(dialect: Dialect) -> float:
    """The share of rows that have the usual number of cells, if that is several."""
    widths = [len(row) for row in dialect.data]
    width = usual([width for width in widths if width > 1])
    return widths.count(width) / len(widths) if widths else 1.0


def _is_table(dialect: Dialect, may_be_list: bool) -> bool:
    rows, evenness = dialect.data, _evenness(dialect)
    if dialect.heading.roles > 1 and (dialect.separator != " " or evenness > 0.5):
        return True
    split = [row for row in rows if len(row) > 1]
    if not may_be_list:
        return evenness > 0.5 or (dialect.separator != " " and bool(split))
    if dialect.separator == " ":
        return bool(split) and evenness == 1 and all(is_number(c) for r in rows for c in r if c)
    if dialect.heading.header is not None and len(dialect.heading.header) == 1:
        return False
    if any(is_number(row[1]) or is_number(row[-1]) for row in split):
        return True
    wordy = dialect.separator == "," and any(" " in cell for row in rows for cell in row)
    return bool(split) and evenness == 1 and not (wordy and dialect.heading.header is None)


def _merit(dialect: Dialect) -> tuple[int, float, bool]:
    roles = dialect.heading.roles
    cells = [cell for row in dialect.data for cell in row if cell]
    # In `1 10 4,5` the comma is a decimal mark, though it too splits every row evenly.
    numbers_alone = all(is_number(cell) for cell in cells if re.search("[,;|:\t]", cell))
    spaced = dialect.separator == " " and numbers_alone
    evenness = _evenness(dialect) - (0.5 if dialect.separator == " " and not spaced else 0)
    return roles if roles > 1 else 0, round(evenness, 1), spaced
