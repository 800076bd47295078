"""Recalibration on ratings of what was really shown."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Floats, Indices, Singles, stacked, taken
from surepick.confidence.bins import Bins
from surepick.confidence.intervals import Group, Scores, threshold
from surepick.confidence.regression import BinRegression
from surepick.confidence.risk import FLOORS, RiskControl, Tally
from surepick.data.ids import UNKNOWN
from surepick.data.repeats import latest_of_pairs
from surepick.data.rows import ABSENT

FEWEST_ROWS = 50
WINDOW = 3000  # Older feedback drops out, so that calibration follows drift.
LARGEST_BATCH = 50_000
_RIDGE = 3.0
_FOLDS = 4
_ALARM = 1.5  # Standard errors.


class Feedback(NamedTuple):
    """Oldest first. The forecasts are those made before the model could learn these ratings."""

    users: Indices
    items: Indices
    truth: Indices
    chances: Singles
    affinity: Singles
    groups: Indices

    def after(self, earlier: Feedback | None) -> Feedback:
        """This batch, and enough earlier rows to fill the window. A repeated pair counts once."""
        rows = self if earlier is None else stacked([earlier, self])
        kept = rows.items == UNKNOWN  # Unknown items share an index, but are not repeats.
        kept |= latest_of_pairs(rows.users, rows.items, ABSENT)
        return taken(rows, np.flatnonzero(kept)[-max(len(self.users), WINDOW) :])


@dataclass(frozen=True, eq=False)
class Correction:
    """What feedback changes: the distribution, λ, and the risk control if that was refuted."""

    tilt: BinRegression
    scores: Scores
    risk: RiskControl | None

    @classmethod
    def of(cls, feedback: Feedback, bins: Bins) -> Correction | None:
        if len(feedback.truth) < FEWEST_ROWS:
            return None
        terms, features = _inputs(feedback.chances, feedback.affinity, bins)
        unchanged = np.eye(terms.shape[1])[0]

        def tilt(rows: Array) -> BinRegression:
            return BinRegression.fit(
                terms[rows], features[rows], feedback.truth[rows], unchanged, _RIDGE
            )

        # Each row is scored by a tilt that did not learn from it.
        folds = np.arange(len(terms)) % _FOLDS
        chances = np.empty_like(feedback.chances)
        for fold in range(_FOLDS):
            held = folds == fold
            chances[held] = tilt(~held).probabilities(terms[held], features[held])

        before = _tally(feedback, feedback.chances, bins)
        risk = RiskControl.of(_tally(feedback, chances, bins), np.empty((0, len(FLOORS))))
        return cls(
            tilt(folds >= 0),
            Scores.of(chances, feedback.truth, feedback.groups, feedback.users),
            risk if _too_hopeful(before) else None,
        )

    def chances(self, chances: Singles, affinity: Singles, bins: Bins) -> Singles:
        return self.tilt.probabilities(*_inputs(chances, affinity, bins))

    def thresholds(self, coverage: float, before: Floats) -> Floats:
        """A group with little feedback gets the more cautious of the old λ and the new."""
        overall = threshold(
            np.sort(np.concatenate(self.scores.by_group[: Group.RARE_ITEM])), coverage
        )
        own = self.scores.thresholds(coverage)
        enough = np.array([len(scores) >= FEWEST_ROWS for scores in self.scores.by_group])
        return np.where(enough & (own > 0), own, np.minimum(before, overall))


def _inputs(chances: Singles, affinity: Singles, bins: Bins) -> tuple[Singles, Singles]:
    place = np.linspace(-2, 2, len(bins))
    shapes = [
        place,
        place**2 / 2,
        np.arange(len(bins)) >= bins.first_liked,
        place == -2,
        place == 2,
    ]
    terms = np.empty((len(chances), 1 + len(shapes), len(bins)), np.float32)
    terms[:, 0], terms[:, 1:] = np.log(chances), shapes
    expected = (chances * place).sum(axis=1)
    return terms, np.stack([np.ones(len(chances)), expected, affinity], axis=1, dtype=np.float32)


def _tally(feedback: Feedback, chances: Singles, bins: Bins) -> Tally:
    dislike = chances[:, : bins.first_liked].sum(axis=1)
    admitted = 1 - dislike[:, None] > FLOORS
    people = np.unique(feedback.users, return_inverse=True)[1]
    columns = np.ones(len(people)), feedback.truth < bins.first_liked, dislike
    return Tally(
        *(
            np.stack([np.bincount(people, column * rows) for rows in admitted.T], 1)
            for column in columns
        )
    )


def _too_hopeful(tally: Tally) -> bool:
    """Whether more was disliked than claimed, overall or among the items that looked safe."""
    excess = (tally.disliked - tally.claimed)[:, [0, int(np.searchsorted(FLOORS, 0.75))]]
    return bool((excess.sum(axis=0) > _ALARM * np.sqrt((excess**2).sum(axis=0))).any())
