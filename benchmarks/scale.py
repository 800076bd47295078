"""Fit, list for everyone, save and load on synthetic ratings, each size in a process of its own.

python -m benchmarks.scale [SIZE ...]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import surepick
from benchmarks.timing import markdown
from surepick.data.synthetic import synthetic_ratings
from surepick.data.writing import write_table

SIZES = {
    "1m": (1_000_000, 20_000, 5_000),
    "10m": (10_000_000, 100_000, 15_000),
    "100m": (100_000_000, 500_000, 50_000),
    "wide": (5_000_000, 50_000, 500_000),
    "skewed": (5_000_000, 400_000, 50_000),
}


def write_ratings(size, folder):
    _, n_users, n_items = SIZES[size]
    ratings = synthetic_ratings(*SIZES[size])
    table = ratings.to_polars()
    if size == "skewed":  # One user rates every item, and every user rates one item.
        users = np.r_[np.ones(n_items, int), 1 : n_users + 1]
        items = np.r_[1 : n_items + 1, np.ones(n_users, int)]
        values = np.random.default_rng(0).integers(1, 6, len(users)).astype(float)
        extra = pl.DataFrame({"user": users, "item": items, "rating": values, "timestamp": 1.61e9})
        table = pl.concat([table, extra]).unique(["user", "item"], maintain_order=True)
    table.write_parquet(folder / "ratings.parquet")
    catalogue, items = ratings.catalogue, range(1, len(ratings.catalogue))
    tags = [catalogue.tags_of(item) for item in items]
    described = {"item": ratings.item_ids.values[1:], "title": catalogue.details["title"][1:]}
    pl.DataFrame({**described, "tags": tags}).write_parquet(folder / "items.parquet")


def measure(size, folder):
    surepick.fit(synthetic_ratings(5000, 200, 100)).recommend_all()  # Compile outside the clock.
    marks = [("", time.perf_counter())]

    def mark(stage):
        marks.append((f"{stage}, s", time.perf_counter()))

    ratings = surepick.read_ratings(folder / "ratings.parquet", items=folder / "items.parquet")
    mark("read")
    rec = surepick.fit(ratings)
    mark("fit")
    write_table(rec.recommend_batches(), folder / "lists.parquet")
    mark("all lists")
    rec.save(folder / "model")
    mark("save")
    count = len(ratings)
    del rec, ratings
    surepick.load(folder / "model").recommend(1)
    mark("load")
    stages, moments = zip(*marks, strict=True)
    return {
        "set": size,
        "ratings": f"{count:,}",
        "users × items": "{:,} × {:,}".format(*SIZES[size][1:]),
        **dict(zip(stages[1:], np.diff(moments), strict=True)),
        "µs per rating": (moments[-1] - moments[0]) / count * 1e6,
        "peak, GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "file, GiB": (folder / "model").stat().st_size / 2**30,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES)
    fresh = {"mp_context": multiprocessing.get_context("spawn"), "max_tasks_per_child": 1}
    rows = []
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, **fresh) as pool:
            pool.submit(write_ratings, size, Path(folder)).result()
            rows.append(pool.submit(measure, size, Path(folder)).result())
    print(markdown(rows, 2))


if __name__ == "__main__":
    main()
