"""Reading a file into `Ratings`, against `pandas.read_csv` alone on the same rows as CSV."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.timing import best_time, markdown
from surepick import read_ratings


def sample(n_rows):
    """Distinct pairs in the shape of MovieLens, sorted by user."""
    rng = np.random.default_rng(0)
    pairs = np.cumsum(rng.integers(1, 800, n_rows))
    columns = {"userId": pairs // 60_000 + 1, "movieId": pairs % 60_000 + 1}
    times = rng.integers(800_000_000, 1_700_000_000, n_rows)
    return pl.DataFrame({**columns, "rating": rng.integers(1, 11, n_rows) / 2, "timestamp": times})


def compare(table, path, repeats, **options):
    table.write_csv(path, **options)
    peer = best_time(lambda: pd.read_csv(path), repeats)
    ours = best_time(lambda: read_ratings(path), repeats)
    return {"pandas s": peer, "Surepick s": ours, "ratio": ours / peer}


def main(n_rows=10_000_000, repeats=3):
    integers = sample(n_rows)
    texts = integers.with_columns(
        userId=pl.format("u{}", "userId"), movieId=pl.format("m{}", "movieId")
    )
    long = integers.with_columns(
        userId=pl.format("customer.{}@example.com", "userId"),
        movieId=pl.format("SKU-2024-{}", "movieId"),
    )
    files = [
        ("integer ids", integers, {}),
        ("integer ids, shuffled", integers.sample(fraction=1, shuffle=True, seed=0), {}),
        ("every cell quoted", integers, {"quote_style": "always"}),
        (
            "ISO dates",
            integers.with_columns(pl.from_epoch("timestamp")),
            {"datetime_format": "%Y-%m-%d %H:%M:%S"},
        ),
        ("text ids", texts, {}),
        ("text ids, shuffled", texts.sample(fraction=1, shuffle=True, seed=0), {}),
        ("long text ids, shuffled", long.sample(fraction=1, shuffle=True, seed=0), {}),
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        rows = [
            {"file": name, **compare(table, path, repeats, **options)}
            for name, table, options in files
        ]
        lines = integers.select(pl.concat_str(pl.all(), separator="::"))
        lines.write_csv(path, include_header=False)
        ours, peer = best_time(lambda: read_ratings(path), repeats), rows[0]["pandas s"]
    rows.append({**rows[0], "file": "integer ids, `::`", "Surepick s": ours, "ratio": ours / peer})
    print(f"{n_rows:,} rows, best of {repeats}.\n\n{markdown(rows, 2)}")


if __name__ == "__main__":
    main()
