"""Tables of items: those like one item, and those that match a text."""

import numpy as np
import polars as pl

from surepick.arrays import Mask
from surepick.frames import frame, rank_column
from surepick.ranking import best_items
from surepick.results import item_columns
from surepick.snapshot import Snapshot


def similar(snapshot: Snapshot, item: int, n: int, allowed: Mask) -> pl.DataFrame:
    scores = snapshot.forecaster.pick_model.similar(item)
    items = best_items(scores, allowed & (scores > 0), min(n, len(scores)))
    likeness = pl.Series("similarity", scores[items], pl.Float64)
    ranks = rank_column(np.arange(1, len(items) + 1))
    return frame([ranks, *item_columns(snapshot, items), likeness])


def search(snapshot: Snapshot, text: str, n: int) -> pl.DataFrame:
    catalogue = snapshot.catalogue
    items = snapshot.finder.search(text, min(n, len(catalogue)))
    tags = pl.Series("tags", [catalogue.tags_of(item) for item in items], pl.List(pl.String))
    available = pl.Series("available", catalogue.available[items])
    return frame([*item_columns(snapshot, items), tags, available])
