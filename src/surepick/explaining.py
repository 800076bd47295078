"""A model's explanation of one prediction, as a table."""

import numpy as np
import polars as pl

from surepick.arrays import one, padded
from surepick.frames import frame
from surepick.messages import SurepickError
from surepick.models.protocol import able
from surepick.results import Asker, item_columns


def explanation(asker: Asker, user: int, item: int, n: int) -> pl.DataFrame:
    """The `n` largest effects, then all the others as one, then the baseline."""
    parts = able(asker.forecaster.model, "explain", "explain").explain(user, item)
    predicted = asker.forecaster.forecast(one(user), one(item)).predicted[0]
    if np.isnan(predicted):
        raise SurepickError(
            "This model was fitted on a viewing history, so there is no rating to explain. "
            "`similar` shows which items go with this one."
        )
    effects = np.concatenate([parts.item_effects, parts.tag_effects], dtype=np.float64)
    rows = np.argsort(-np.abs(effects), kind="stable")[: min(n, np.count_nonzero(effects))]
    totals = [predicted - parts.baseline - effects[rows].sum(), float(parts.baseline)]

    # The rows of tags and totals get the unknown item, whose id, title and rating are null.
    items = padded(padded(np.asarray(parts.items, np.int32), len(effects))[rows], len(rows) + 2)
    rated, names = asker.forecaster.data.by_user, asker.snapshot.catalogue.tag_names
    found = rated.positions(np.full_like(items, user), items)
    tags = [names[parts.tags[at]] if at >= 0 else None for at in rows - len(parts.items)]
    kinds = ["rating" if tag is None else "tag" for tag in tags]
    return frame(
        [
            pl.Series("kind", [*kinds, "other", "baseline"]),
            *item_columns(asker.snapshot, items),
            pl.Series("tag", [*tags, None, None], pl.String),
            pl.Series(
                "rating", [rated.values[at] if at >= 0 else None for at in found], pl.Float64
            ),
            pl.Series("effect", np.append(effects[rows], totals)),
        ]
    )
