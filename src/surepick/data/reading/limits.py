"""The most that an input may hold. Each is well above what real rating sets need."""

from surepick.messages import SurepickError

MOST_ROWS = 1_000_000_000
MOST_COLUMNS = 50_000
MOST_FIELD = 100_000  # Bytes in an id, a title or a list of tags. Unused columns may be longer.
MOST_UNPACKED = 8 << 30  # Bytes after decompression.
MOST_UPLOAD = 32 << 20  # The same, for a file that a stranger sends to the service.
MOST_RATIO = 200  # Ratings compress about fivefold; far more than that is a bomb.


def unpacked_limit(packed: int, most: int) -> int:
    """How large `packed` bytes may become."""
    return min(most, max(MOST_UPLOAD, packed * MOST_RATIO))


def check_unpacked(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise SurepickError(
            f"{name} unpacks to more than {limit >> 20:,} MiB, the limit for this file. "
            "If it is genuine, unpack it yourself and give the part that is needed."
        )


def check_shape(name: str, rows: int, columns: int = 0) -> None:
    for count, most, what in ((rows, MOST_ROWS, "rows"), (columns, MOST_COLUMNS, "columns")):
        if count > most:
            raise SurepickError(f"{name} has more than {most:,} {what}, the limit. Give fewer.")
