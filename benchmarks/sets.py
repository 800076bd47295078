"""The real rating sets and their standard splits, from the folder named by SUREPICK_SHARED."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from surepick import Ratings
from surepick.data.reading import item_table, rating_table

FILES = {
    "ml-100k": ("u.data", "u.item"),
    "ml-1m": ("ratings.dat", "movies.dat"),
    "ml-latest-small": ("ratings.csv", "movies.csv"),
    "movietweetings-100k": ("ratings.dat", "movies.dat"),
    "eachmovie-sample": ("ratings.csv", None),
    "douban": ("ratings.csv", None),
    "jester5k": ("ratings.csv", None),
    "filmtrust": ("ratings.txt", None),
}
TIMED = ["ml-100k", "ml-latest-small", "movietweetings-100k"]


def folder(name):
    return Path(os.environ["SUREPICK_SHARED"]) / "data" / name


@cache
def _table(name, file):
    read = item_table if file == FILES[name][1] else rating_table
    return read(folder(name) / file)


def _items(name):
    return _table(name, FILES[name][1]) if FILES[name][1] else None


def whole(name):
    return Ratings.build(_table(name, FILES[name][0]), _items(name))


def standard_split(name):
    """Training `Ratings`, and a test table with user, item, rating and perhaps timestamp."""
    if name == "ml-100k":
        return Ratings.build(_table(name, "u1.base"), _items(name)), _table(name, "u1.test")
    table = _table(name, FILES[name][0])
    return _split(name, table, np.random.default_rng(0).random(len(table)) < 0.1)


def validation_split(name):
    """A split of the standard training rows alone. Tune on this one."""
    table = standard_split(name)[0].to_polars()
    return _split(name, table, np.random.default_rng(1).random(len(table)) < 0.1)


def time_split(name):
    """The last tenth in time is the test table."""
    table = _table(name, FILES[name][0])
    return _split(name, table, (table["timestamp"] > table["timestamp"].quantile(0.9)).to_numpy())


def _split(name, table, held_out):
    train = Ratings.build(table.filter(~held_out), _items(name))
    # A pair that repeats in its file can fall on both sides; it is then no test.
    pairs = train.to_polars().select(pl.col("user", "item").cast(pl.String))
    keys = [pl.col("user").cast(pl.String), pl.col("item").cast(pl.String)]
    return train, table.filter(held_out).join(pairs, on=keys, how="anti", maintain_order="left")
