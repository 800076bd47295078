"""Tables of what a recommender holds."""

import json

import numpy as np
import polars as pl

from surepick.arrays import one, padded
from surepick.confidence.intervals import Group
from surepick.frames import frame
from surepick.models.protocol import name_of
from surepick.results import item_columns
from surepick.snapshot import Snapshot


def history(snapshot: Snapshot, user: int) -> pl.DataFrame:
    rated, seen = (
        table.select(one(user)).packed() for table in (snapshot.held.by_user, snapshot.held.seen)
    )
    count = len(rated.ids) + len(seen.ids)
    return pl.DataFrame(
        [
            *item_columns(snapshot, np.r_[rated.ids, seen.ids]),
            pl.Series("rating", padded(rated.values, count, np.nan), nan_to_null=True),
            pl.Series("timestamp", padded(rated.times, count, np.nan), nan_to_null=True),
        ]
    )


def held(snapshot: Snapshot, pairs: pl.DataFrame) -> pl.DataFrame:
    data, items = snapshot.held, snapshot.finder.to_ids(pairs["item"])
    pair = snapshot.find_users(pairs["user"]), snapshot.item_ids.find(items)
    found = data.by_user.positions(*pair)
    columns = [pl.Series("held", (found >= 0) | (data.seen.positions(*pair) >= 0))]
    for name, values in (("rating", data.by_user.values), ("timestamp", data.by_user.times)):
        if name == "rating" or data.has_times:
            cells = np.full(len(found), np.nan)
            cells[found >= 0] = values[found[found >= 0]]
            columns.append(pl.Series(name, cells, nan_to_null=True))
    return frame(columns)


def summary(snapshot: Snapshot) -> pl.DataFrame:
    model, calibration = snapshot.forecaster.model, snapshot.forecaster.calibration
    scores = calibration.scores.by_group[: Group.RARE_ITEM] if calibration else []
    feedback, risk = calibration and calibration.feedback, calibration and calibration.risk
    return (
        snapshot.ratings()
        .info()
        .with_columns(
            model=pl.lit(name_of(model)),
            settings=pl.lit(json.dumps(getattr(model, "settings", {}), default=str)),
            calibrated_on=sum(map(len, scores)),
            feedback=len(feedback.users) if feedback else 0,
            lowest_risk=pl.lit(risk.lowest if risk else None, pl.Float64),
        )
    )
