"""Trial lists: made as real ones are, and scored on held-out ratings."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surepick import ranking
from surepick.arrays import Array, Indices, Mask, Singles, stacked, taken
from surepick.confidence.risk import (
    FLOORS,
    LONGEST_TRIAL,
    TESTED_LENGTH,
    RiskControl,
    Tally,
    drift_of,
)
from surepick.data.ids import UNKNOWN
from surepick.data.rows import Rows
from surepick.forecasting import Forecaster
from surepick.holdout import Sample
from surepick.kernels import in_blocks, in_threads
from surepick.models.pick import Picks

MOST_LISTS = 8000  # Over all folds.


class Trial(NamedTuple):
    """Users × candidates, and what each user went on to say of each."""

    users: Indices
    items: Indices
    p_like: Singles
    pick_signals: Singles  # No signals where the model orders its own lists.
    tuned_on: Mask
    rated: Mask  # Among the calibration ratings.
    disliked: Mask


def trial(forecaster: Forecaster, sample: Sample, available: Mask, most_lists: int) -> Trial:
    data = forecaster.data
    # People held out whole would outweigh the rest, and their lists are not balanced with others.
    sample = taken(sample, sample.at_random & forecaster.known[sample.users])
    rng = np.random.default_rng([data.seed, 2])
    users = np.sort(rng.permutation(np.unique(sample.users))[:most_lists])
    # A sample is in the order of users and then items, so a position here is a row of it.
    held = Rows.of(sample.users, sample.items, data.n_users)
    tune, disliked = np.r_[sample.tune, False], np.r_[sample.values < data.scale.like, False]
    order = ranking.default_order(forecaster.model)
    count = ranking.candidate_count(LONGEST_TRIAL, data.n_items, with_risk=True)
    shelf = ranking.Shelf.of(forecaster, order, count, available)

    def block(start: int, stop: int) -> Trial:
        people = users[start:stop]
        slate = ranking.slate(forecaster, people, shelf)
        rows = held.positions(people.repeat(count), slate.items.ravel()).reshape(-1, count)
        rated, signals = (rows >= 0) & ~tune[rows], slate.pick_signals
        return Trial(people, slate.items, slate.p_like, signals, tune[rows], rated, disliked[rows])

    return stacked(in_blocks(block, len(users), ranking.users_at_once(forecaster, shelf)))


def drift(trained: list[Forecaster], samples: list[Sample]) -> float:
    rows = []
    for forecaster, sample in zip(trained, samples, strict=True):
        later = taken(sample, ~sample.tune & (sample.times > forecaster.last.fitted))
        later = taken(later, forecaster.known[later.users])
        affinity = forecaster.affinity(later.users, later.items)
        p_like = forecaster.forecast(later.users, later.items, affinity=affinity).p_like
        rows.append((p_like, affinity, later.values < forecaster.data.scale.like, later.users))
    return drift_of(*map(np.concatenate, zip(*rows, strict=True)))


def teach_picks(picks: Picks, trial: Trial) -> None:
    real = trial.items != UNKNOWN
    picks.learn_mix(trial.pick_signals[real], trial.p_like[real], trial.tuned_on[real])


def risk_control(picks: Picks | None, trial: Trial, drift: float) -> RiskControl:
    def mixed(start: int, stop: int) -> Singles:
        p_like, signals = trial.p_like[start:stop], trial.pick_signals[start:stop]
        return ranking.pick_chances(picks, signals, p_like)

    chances = np.concatenate(in_blocks(mixed, len(trial.users), 64))
    people = np.unique(trial.users, return_inverse=True)[1]
    first = np.arange(len(people))[:, None] * trial.items.shape[1]

    def at_floor(floor: float) -> list[Array]:
        cut = ranking.Cut(np.array([floor]))
        chosen = ranking.choose(
            trial.items, trial.p_like, chances, picks is None, LONGEST_TRIAL, cut
        )
        listed, pairs = chosen >= 0, first + chosen
        dislike, weights = 1 - trial.p_like.take(pairs), chances.take(pairs) * listed
        claimed = (weights * dislike).sum(axis=0, dtype=float).cumsum()
        expected = claimed / np.maximum(weights.sum(axis=0, dtype=float).cumsum(), 1e-30)
        rows, places = np.nonzero((trial.rated.take(pairs) & listed)[:, :TESTED_LENGTH])
        outcomes = (
            np.ones(len(rows)),
            trial.disliked.take(pairs[rows, places]),
            dislike[rows, places],
        )
        return [expected, *(np.bincount(people[rows], each, len(people)) for each in outcomes)]

    expected, *tally = (
        np.stack(each, axis=1) for each in zip(*in_threads(at_floor, FLOORS), strict=True)
    )
    return RiskControl.of(Tally(*tally), expected, drift)
