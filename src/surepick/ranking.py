"""Lists: candidates for each user, their order, and the cut to n."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surepick.arrays import Floats, Indices, Mask, Singles
from surepick.confidence.calibration import Forecast
from surepick.data.ids import UNKNOWN
from surepick.data.rows import Rows
from surepick.forecasting import Forecaster
from surepick.heap import EMPTY, drain, entry, replace_least
from surepick.kernels import kernel
from surepick.messages import SurepickError
from surepick.models.pick import Picks
from surepick.models.protocol import shaped

CANDIDATES = 50
RISK_CANDIDATES = 200  # Safe items lie deeper.
NOTHING = Rows.empty(0)
_SCORES_AT_ONCE = 2**19


class Shelf(NamedTuple):
    """Where candidates come from: `size` of the allowed items, by "pick" or "predicted"."""

    order: str
    size: int
    allowed: Mask
    weights: Singles  # For the pick model.

    @classmethod
    def of(cls, forecaster: Forecaster, order: str, size: int, allowed: Mask) -> Shelf:
        return cls(order, size, allowed, forecaster.items.liking * allowed)


class Slate(NamedTuple):
    """Users × candidates, padded with `UNKNOWN`. `forecast` has the same pairs, flattened."""

    items: Indices
    forecast: Forecast
    p_like: Singles
    pick_signals: Singles  # No signals where the candidates stand in their final order.


class Cut(NamedTuple):
    """Each list takes the first of `floors` at which the risk that it claims is within `budget`."""

    floors: Floats = np.zeros(1)
    budget: float = 1.0


def check_order(rank_by: str | None) -> None:
    if rank_by not in (None, "pick", "predicted"):
        raise SurepickError(f"rank_by must be 'pick' or 'predicted', not {rank_by!r}.")


def default_order(model: object) -> str:
    return "predicted" if hasattr(model, "list_order") else "pick"


def candidate_count(length: int, n_items: int, with_risk: bool) -> int:
    return min(n_items, max(RISK_CANDIDATES if with_risk else CANDIDATES, length + CANDIDATES // 2))


def users_at_once(forecaster: Forecaster, shelf: Shelf) -> int:
    most = forecaster.pairs_at_once // shelf.size
    if shelf.order != "pick" or hasattr(forecaster.model, "list_order"):
        most = min(most, max(_SCORES_AT_ONCE, forecaster.pairs_at_once) // forecaster.data.n_items)
    return max(1, most)


def slate(forecaster: Forecaster, users: Indices, shelf: Shelf, blocked: Rows = NOTHING) -> Slate:
    """Row `k` of `blocked`, if it has rows, holds items that `users[k]` must not get."""
    affinity, (order, count, allowed, weights) = None, shelf
    if order == "pick":
        if hasattr(forecaster.model, "list_order"):
            blocked = blocked.joined(_outside_own_rules(forecaster, users))
        items, signals = forecaster.pick_model.candidates(users, count, weights, blocked)
        if forecaster.picks is not None:
            affinity = signals[:, :, 0].flatten()
    else:
        scores = _all_scores(forecaster, users)
        items = np.zeros((len(users), count), np.int32)
        signals = np.empty((len(users), count, 0), np.float32)
        data = forecaster.data
        for table in (data.by_user.select(users), data.seen.select(users), blocked):
            _strike(scores, table)
        _best(scores, allowed, items)
    forecast = forecaster.forecast(users.repeat(count), items.ravel(), affinity=affinity)
    return Slate(items, forecast, forecast.p_like.reshape(items.shape), signals)


def pick_chances(picks: Picks | None, signals: Singles, p_like: Singles) -> Singles:
    """How likely each candidate is to be taken up; without a pick model, all alike."""
    if picks is None:
        return np.ones_like(p_like)
    return picks.mix(signals.reshape(-1, signals.shape[2]), p_like.ravel()).reshape(p_like.shape)


def choose(
    items: Indices, p_like: Singles, chances: Singles, keep_order: bool, length: int, cut: Cut
) -> Indices:
    """Users × `length` positions among the candidates, best first, padded with -1.

    The worth of an item is chance × (p_like − floor): the likes that it brings, less the price of
    its risk. With no floor, that is would pick it × would like it.
    """
    chosen = np.empty((len(items), length), np.int32)
    _choose(items, p_like, chances, keep_order, cut.floors, cut.budget, chosen)
    return chosen


def best_items(scores: Singles, allowed: Mask, count: int) -> Indices:
    """The highest-scoring allowed items, best first."""
    items = np.zeros((1, count), np.int32)
    _best(scores.reshape(1, -1), allowed, items)
    return items[0, : np.count_nonzero(items)]


def _all_scores(forecaster: Forecaster, users: Indices) -> Singles:
    model, n_items = forecaster.model, forecaster.data.n_items
    if hasattr(model, "list_order"):
        return _asked(forecaster, "list_order", users)
    if hasattr(model, "score_all"):
        scores = _asked(forecaster, "score_all", users)
    else:
        items = np.tile(np.arange(n_items, dtype=np.int32), len(users))
        scores = np.array(model.predict(users.repeat(n_items), items), np.float32)
        scores = shaped(model, "predict", scores, len(items)).reshape(len(users), n_items)
    return np.nan_to_num(scores, copy=False, nan=forecaster.data.mean)


def _outside_own_rules(forecaster: Forecaster, users: Indices) -> Rows:
    rows, items = np.nonzero(_asked(forecaster, "list_order", users) == -np.inf)
    return Rows.of(rows, items, len(users))


def _asked(forecaster: Forecaster, method: str, users: Indices) -> Singles:
    """Users × items, from a method of the model, in an array of our own."""
    model = forecaster.model
    scores = np.array(getattr(model, method)(users.copy()), np.float32, order="C")
    return shaped(model, method, scores, len(users), forecaster.data.n_items)


@kernel
def _strike(scores: Singles, table: Rows) -> None:
    for row in range(len(table.starts)):
        for at in range(table.starts[row], table.stops[row]):
            scores[row, table.ids[at]] = -np.inf


@kernel
def _best(scores: Singles, allowed: Mask, items: Indices) -> None:
    heap = np.full(items.shape[1], EMPTY)
    for row in range(len(scores)):
        for item in range(scores.shape[1]):
            new = entry(scores[row, item], np.int64(item))
            if new > heap[0] and allowed[item] and scores[row, item] > -np.inf:
                replace_least(heap, len(heap), new)
        drain(heap, items[row], np.int64(UNKNOWN))


@kernel
def _choose(
    items: Indices,
    p_like: Singles,
    chances: Singles,
    keep_order: bool,
    floors: Floats,
    budget: float,
    chosen: Indices,
) -> None:
    heap = np.full(chosen.shape[1], EMPTY)
    for row in range(len(items)):
        places = chosen[row]
        for floor in floors:
            for place in range(items.shape[1]):
                margin = p_like[row, place] - floor
                worth = 0.0 if keep_order else chances[row, place] * margin
                new = entry(np.float32(worth), np.int64(place))
                if new > heap[0] and margin >= 0 and items[row, place] != UNKNOWN:
                    replace_least(heap, len(heap), new)
            drain(heap, places, np.int64(-1))
            excess = 0.0
            for place in places:
                if place >= 0:
                    excess += chances[row, place] * (1 - p_like[row, place] - budget)
            if excess <= 0:
                break
