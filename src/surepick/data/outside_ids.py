"""IMDb ids and ISBNs in one spelling each, so that they can be compared. Others become null."""

import polars as pl


def imdb_ids(text: pl.Series) -> pl.Series:
    """As tt0114709, from that, 114709 or a link."""
    digits = text.str.extract(r"(?:^|\btt)0*([1-9][0-9]{0,9})(?:\.0)?(?:$|[/?])")
    return "tt" + digits.str.zfill(7)


def isbns(text: pl.Series) -> pl.Series:
    """As thirteen digits. A spreadsheet drops the leading zeros of the ten-digit form."""
    code = pl.first().str.to_uppercase().str.replace(r"\.0$", "").str.replace_all(r"[-\s]", "")
    stem = (
        pl.when(code.str.contains(r"^97[89][0-9]{10}$"))
        .then(code.str.head(12))
        .when(code.str.contains(r"^[0-9]{6,9}[0-9X]$"))
        .then("978" + code.str.zfill(10).str.head(9))
    )
    digits = (pl.first().str.slice(at, 1).cast(pl.Int32) * (1 + at % 2 * 2) for at in range(12))
    check = (10 - pl.sum_horizontal(digits) % 10) % 10
    return text.to_frame().select(stem).select(pl.first() + check.cast(pl.String)).to_series()
