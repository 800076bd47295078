"""Dates and epoch times as seconds since 1970. A time with no zone is taken as UTC."""

import re
from dataclasses import dataclass, field

import polars as pl

from surepick.data.reading.columns import DATE_ORDER, Columns, option
from surepick.data.reading.table import Part, shown
from surepick.data.reading.values import BLANKS, read_text
from surepick.messages import SurepickError

_LATEST_SECONDS = 1e11  # A larger epoch time is in a smaller unit.
_EARLIEST_SECONDS = 1e8  # Smaller numbers may be dates of other kinds.
_EXCEL_EPOCH = 25_569  # Days from a spreadsheet's day 0 to 1970.
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_COMMON_FORMATS = (
    "%Y-%m-%d",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.fZ",
    "%Y-%m-%dT%H:%M:%S%.f",
)
_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/.,年 ]+)"
    r"(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,月 ]+(?<c>\d{1,4})[日.]?"
    r"(?:(?:t|,? +(?:at )?)(?<hour>\d{1,2})[:.](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))?"
    r" *(?<half>[ap])?(?:\.?m\.?)?)?"
    r" *(?:z|utc|gmt)? *(?:(?<zone>[-+]\d\d?):?(?<zone_minute>\d\d)?)?(?: utc)?$"
)
_YEAR_LAST = r"^([a-z ]+\d\d?) (\d\d:.*) (\d{4})$"  # As in Tue Nov 14 22:13:20 +0000 2023.
_DATE_LIKE = re.compile(r"\d{9,}(?:\.\d*)?|\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}\b.*")


def looks_like_times(column: pl.Series) -> bool:
    """For a column with no name."""
    if column.dtype.is_temporal() or column.dtype.is_nested():
        return column.dtype.is_temporal()
    cells = [str(cell).strip() for cell in column.slice(0, 20).to_list() if cell is not None]
    return bool(cells) and all(_DATE_LIKE.fullmatch(cell) for cell in cells)


@dataclass
class TimeColumn:
    """Reads a column part by part. Whether 01/02 is in January may show only in a later part."""

    label: str
    columns: Columns | None = None  # The user's option, or None where there is none.
    _readings: dict[str, list[pl.Series]] = field(default_factory=lambda: {"dmy": [], "mdy": []})
    _doubt: str = ""  # The first date that the two orders read differently.

    def add(self, part: Part, position: int) -> None:
        column = part.column(position)
        if column.dtype in (pl.Date, pl.Datetime):
            return self._agreed(column.dt.epoch("us") / 1e6)
        if column.dtype.is_numeric() or column.dtype == pl.Null:
            return self._agreed(self._from_numbers(part, column.cast(pl.Float64)))
        text = read_text(part, position)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count():
            return self._agreed(self._from_numbers(part, numbers))
        for format in _COMMON_FORMATS:
            if text.head(20).str.contains(r"^\d{4}-").all() and _fits(text.head(20), format):
                moments = text.str.to_datetime(format, time_unit="us", strict=False)
                if moments.null_count() == text.null_count():
                    return self._agreed(moments.dt.epoch("us") / 1e6)
        return self._add_written(part, text)

    @property
    def doubtful(self) -> bool:
        return bool(self._doubt) and len(self._readings) > 1

    def seconds(self) -> pl.Series:
        if self.doubtful:
            remedy = "Write the dates as 2024-12-31"
            if self.columns is not None:
                remedy += f", or give the order, dmy or mdy, with {option(DATE_ORDER, 'dmy')}"
            raise SurepickError(f"{self._doubt} could have the day or the month first. {remedy}.")
        return pl.concat(next(iter(self._readings.values()))).alias("timestamp")

    def _agreed(self, seconds: pl.Series) -> None:
        for reading in self._readings.values():
            reading.append(seconds)

    def _add_written(self, part: Part, text: pl.Series) -> None:
        distinct = text.unique().drop_nulls()
        tidy = distinct.str.normalize("NFKC").str.to_lowercase()
        tidy = tidy.str.replace(_YEAR_LAST, "$1 $3 $2")
        fields = tidy.str.extract_groups(_WRITTEN).struct.unnest()
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        epochs = self._from_numbers(part, numbers)
        given = ~text.str.to_lowercase().is_in([*BLANKS, "0000-00-00", "0000-00-00 00:00:00"])

        stated = (self.columns or {}).get(DATE_ORDER)
        readings = {}
        for order in [str(stated)] if stated else self._readings:
            seconds = fields.select(_seconds(order, bool(stated))).to_series()
            readings[order] = text.replace_strict(distinct, seconds, default=None).fill_null(epochs)
        failed = {order: seconds.is_null() & given for order, seconds in readings.items()}
        fitting = [order for order in readings if not failed[order].any()]
        if not fitting:
            remedy = "Write it as 2024-12-31 23:59:00 or as seconds since 1970"
            if self.columns is not None:
                remedy += f", or do without times: {option('timestamp', 'none')}"
            nearest = min(failed.values(), key=lambda rows: rows.sum())
            part.refuse(nearest, text, f"{{}} is not a date or time like the others. {remedy}.")
        self._readings = {order: [*self._readings[order], readings[order]] for order in fitting}
        if len(fitting) > 1 and not self._doubt:
            for row in (readings["dmy"] != readings["mdy"]).arg_true().head(1):
                self._doubt = f"{part.name}, {part.place(row)}: {shown(text[row])}"

    def _from_numbers(self, part: Part, numbers: pl.Series) -> pl.Series:
        numbers = numbers.fill_nan(None) if numbers.is_nan().any() else numbers
        low, high = numbers.min(), numbers.max()
        if not isinstance(low, float) or not isinstance(high, float):
            return numbers
        if _EARLIEST_SECONDS <= low <= high < _LATEST_SECONDS:
            return numbers
        part.refuse(numbers.abs() >= 1e20, numbers, "{} is not a time. Correct or remove it.")
        for format, digits in (("%Y%m%d", 8), ("%Y%m%d%H%M%S", 14)):
            if 19 * 10 ** (digits - 2) <= low <= high < 21 * 10 ** (digits - 2):
                text = numbers.cast(pl.Int64).cast(pl.String)
                if _fits(text, format):
                    return text.str.to_datetime(format).dt.epoch("s").cast(pl.Float64)
        # A spreadsheet's days. Whole numbers that are not called dates may only count events.
        if _EXCEL_EPOCH <= low <= high < 80_000 and (
            "dat" in self.label.lower() or (numbers % 1 > 0).any()
        ):
            return ((numbers - _EXCEL_EPOCH) * 86_400).round(3)
        for _ in ("milliseconds", "microseconds", "nanoseconds"):
            numbers = numbers.zip_with(numbers.abs() < _LATEST_SECONDS, numbers / 1000)
        return numbers


def _fits(text: pl.Series, format: str) -> bool:
    return text.str.to_datetime(format, strict=False).null_count() == text.null_count()


def _seconds(order: str, stated: bool) -> pl.Expr:
    """From the groups of `_WRITTEN`; null where they make no date."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)

    def month_named(name: str) -> pl.Expr:
        numbers = range(1, 13)
        return pl.col(name).str.head(3).replace_strict(_MONTHS, numbers, default=None)

    year_first = pl.col("a").str.contains(r"^\d{4}$")
    # Nobody writes the month first with points, as in 14.11.2023.
    by_order = pl.lit(order == "mdy") & (pl.lit(stated) | ~pl.col("mark").str.starts_with("."))
    month_first = month_named("a").is_not_null() | (
        by_order & ~year_first & month_named("b").is_null()
    )
    year = pl.when(year_first).then(number("a")).otherwise(number("c"))
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = (
        pl.when(month_first)
        .then(pl.coalesce(month_named("a"), number("a")))
        .otherwise(pl.coalesce(month_named("b"), number("b")))
    )
    day = pl.when(year_first).then(number("c")).when(month_first).then(number("b"))
    date = pl.format(
        "{}-{}-{}", *(n.cast(pl.Int32) for n in (year, month, day.otherwise(number("a"))))
    )
    midnight = date.str.to_date("%Y-%m-%d", strict=False).dt.epoch("s")

    hour, minute, second = (number(name).fill_null(0) for name in ("hour", "minute", "second"))
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    afternoon = 12 * (pl.col("half") == "p").cast(pl.Int8)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + afternoon)
    sign = pl.when(pl.col("zone").str.starts_with("-")).then(-1).otherwise(1)
    zone = number("zone").fill_null(0) * 60 + sign * number("zone_minute").fill_null(0)
    return pl.when(valid).then(midnight + (hour * 60 + minute - zone) * 60 + second)
