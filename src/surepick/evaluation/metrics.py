"""The metrics: each as a formula of summed quantities, and as a function of plain columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from surepick.arrays import Array
from surepick.data.ids import Ids
from surepick.evaluation.sums import Listing, Sums, calibration_sums, error_sums, ranking_sums
from surepick.messages import SurepickError

# Sums over users. A first axis, if there is one, runs over resamples.
Totals: TypeAlias = Mapping[str, Array]
LOWER, HIGHER, NEITHER = -1, 1, 0


class Metric(NamedTuple):
    needs: str  # The sum without which it cannot be worked out.
    formula: Callable[[Totals], Array]
    better: int
    if_empty: str  # Why it can be 0 / 0.
    most: float = 1.0

    def of(self, totals: Totals) -> Array:
        if self.needs not in totals:
            return np.array(np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.formula(totals)

    def value(self, totals: Totals) -> float | None:
        """None where there is nothing to work it out from."""
        value = float(self.of(totals))
        return value if np.isfinite(value) else None


def _ratio(above: str, below: str, better: int, if_empty: str, most: float = 1.0) -> Metric:
    return Metric(above, lambda totals: totals[above] / totals[below], better, if_empty, most)


def _calibration(name: str, if_empty: str) -> Metric:
    def formula(totals: Totals) -> Array:
        rows, claimed, liked = np.moveaxis(totals[name], -1, 0)
        return np.asarray(np.abs(claimed - liked).sum(axis=-1) / rows.sum(axis=-1))

    return Metric(name, formula, LOWER, if_empty)


def _rmse(totals: Totals) -> Array:
    return np.asarray(np.sqrt(totals["squared"] / totals["ratings"]))


def _f_measure(totals: Totals) -> Array:
    return np.asarray(2 * totals["rightly_called"] / (totals["liked"] + totals["called_liked"]))


def realised_risk(promise: float) -> Metric:
    reason = "No item that was listed at this risk has a test rating."
    return _ratio(f"disliked at {promise}", f"rated at {promise}", NEITHER, reason)


def fill(promise: float) -> Metric:
    return _ratio(f"listed at {promise}", "places", HIGHER, _NO_ROWS)


_NO_ROWS = "There are no test ratings."
_NONE_LIKED = "No test rating reaches `like`."
_NONE_CALLED = "No prediction reaches `like`."

OF_PREDICTIONS = {
    "mae": _ratio("absolute", "ratings", LOWER, _NO_ROWS, np.inf),
    "rmse": Metric("squared", _rmse, LOWER, _NO_ROWS, np.inf),
    "precision": _ratio("rightly_called", "called_liked", HIGHER, _NONE_CALLED),
    "recall": _ratio("rightly_called", "liked", HIGHER, _NONE_LIKED),
    "f_measure": Metric("rightly_called", _f_measure, HIGHER, _NONE_LIKED),
}
OF_CONFIDENCE = {
    "mae_median": _ratio("off_median", "ratings", LOWER, _NO_ROWS, np.inf),
    "coverage": _ratio("covered", "ratings", NEITHER, _NO_ROWS),
    "width": _ratio("width", "ratings", LOWER, _NO_ROWS, np.inf),
    "calibration_error": _calibration("bins", _NO_ROWS),
    "listed_calibration_error": _calibration("listed_bins", "No listed item has a test rating."),
    "log_loss": _ratio("like_loss", "ratings", LOWER, _NO_ROWS, np.inf),
    "rating_log_loss": _ratio("rating_loss", "ratings", LOWER, _NO_ROWS, np.inf),
}
OF_RANKING = {
    name: _ratio(name, "judged", HIGHER, _NONE_LIKED)
    for name in ("ndcg", "precision_at_n", "recall_at_n")
}
OF_VARIETY = {
    "catalogue_coverage": _ratio("distinct", "catalogue", HIGHER, "No item can be listed."),
    "novelty": _ratio("surprise", "listed", HIGHER, "Every list is empty.", np.inf),
}


def all_metrics(risk: float | None) -> dict[str, Metric]:
    promised = {} if risk is None else {"realised_risk": realised_risk(risk), "fill": fill(risk)}
    return OF_PREDICTIONS | OF_CONFIDENCE | OF_RANKING | OF_VARIETY | promised


def totalled(sums: Sums) -> Totals:
    return {name: each.sum(axis=0) for name, each in sums.items()}


def measured(metrics: Mapping[str, Metric], totals: Totals) -> dict[str, float | None]:
    return {name: metric.value(totals) for name, metric in metrics.items()}


def accuracy(truth: ArrayLike, predicted: ArrayLike, like: float) -> dict[str, float | None]:
    """`mae` and `rmse`, and `precision`, `recall` and `f_measure` of reaching `like`."""
    real, guessed = _columns(truth, predicted)
    sums = error_sums(np.array([len(real)]), real, guessed, like, -np.inf, np.inf)
    return measured(OF_PREDICTIONS, totalled(sums))


def calibration_error(p_like: ArrayLike, liked: ArrayLike) -> float | None:
    """The mean gap between claimed and real liking over ten equal-count bins of `p_like`."""
    chances, outcomes = _columns(p_like, liked)
    sums = calibration_sums("bins", np.zeros(len(chances), np.int32), 1, chances, outcomes > 0)
    return OF_CONFIDENCE["calibration_error"].value(totalled(sums))


def list_quality(
    lists: pl.DataFrame, test: pl.DataFrame, like: float, n: int = 10
) -> dict[str, float | None]:
    """`ndcg`, `precision_at_n` and `recall_at_n` of (user, rank, item) on (user, item, rating).

    A hit is a test rating of `like` or more. The mean is over users with at least one such rating,
    and a missing list scores 0.
    """
    wanted = test.filter(pl.col("rating") >= like)
    user_ids, item_ids = Ids.of(wanted["user"]), Ids.of(wanted["item"])

    def pairs(table: pl.DataFrame) -> Array:
        return user_ids.find(table["user"]).astype(np.int64) << 32 | item_ids.find(table["item"])

    liked, listed = np.unique(pairs(wanted)), pairs(lists)
    users, items = (listed >> 32).astype(np.int32), listed.astype(np.int32)
    listing = Listing(users, lists["rank"].to_numpy(), items, np.isin(listed, liked))
    counts = np.bincount(liked >> 32, minlength=len(user_ids))
    return measured(OF_RANKING, totalled(ranking_sums(listing, counts, n)))


def _columns(first: ArrayLike, second: ArrayLike) -> tuple[Array, Array]:
    one, other = np.asarray(first, np.float64), np.asarray(second, np.float64)
    if one.ndim != 1 or one.shape != other.shape:
        raise SurepickError(
            f"Give two columns of one length, not of shapes {one.shape} and {other.shape}."
        )
    return one, other
