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


def compare(table, folder, repeats):
    commas, colons = Path(folder, "ratings.csv"), Path(folder, "ratings.dat")
    table.write_csv(commas)
    lines = table.select(pl.concat_str(pl.all(), separator="::"))
    lines.write_csv(colons, include_header=False)
    peer = best_time(lambda: pd.read_csv(commas), repeats)
    ours = best_time(lambda: read_ratings(commas), repeats)
    split = best_time(lambda: read_ratings(colons), repeats)
    return {
        "pandas s": peer,
        "CSV s": ours,
        "CSV / pandas": ours / peer,
        ":: / pandas": split / peer,
    }


def main(n_rows=10_000_000, repeats=3):
    integers = sample(n_rows)
    texts = integers.with_columns(
        userId=pl.format("u{}", "userId"), movieId=pl.format("m{}", "movieId")
    )
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for ids, table in (("integer", integers), ("text", texts)):
            shuffled = table.sample(fraction=1, shuffle=True, seed=0)
            for order, ordered in (("by user", table), ("shuffled", shuffled)):
                rows.append({"ids": ids, "order": order, **compare(ordered, folder, repeats)})
    print(f"{n_rows:,} rows, best of {repeats}.\n\n{markdown(rows, 2)}")


if __name__ == "__main__":
    main()
