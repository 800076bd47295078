"""A fitted recommender's answers on test rows, as per-user sums."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from surepick.arrays import Array, Floats, Indices, Mask, Offsets
from surepick.confidence.bins import Bins
from surepick.data.ratings import Ratings
from surepick.data.rows import Rows
from surepick.evaluation.sums import (
    Listing,
    Sums,
    by_user,
    calibration_sums,
    error_sums,
    ranking_sums,
    variety_sums,
)

if TYPE_CHECKING:
    from surepick.recommender import Recommender
    from surepick.results import Lists

_PAIRS_AT_ONCE = 100_000
_LEAST_CHANCE = 1e-7  # Chances are single-precision.


@dataclass(eq=False)
class Exam:
    """`test` is ordered by user, and its indices are those of the sums. `train` has its own."""

    recommender: Recommender
    train: Ratings
    test: Ratings
    seconds: float = 0.0  # Spent on predictions and on lists without a risk.
    reasons: dict[str, str] = field(default_factory=dict)  # For metrics that may be empty.

    @property
    def has_ratings(self) -> bool:
        return self.test.scale.span > 0 and not np.isnan(self.test.values).any()

    def predictions(self, coverage: float) -> Sums:
        truth, scale, liked = self.test.values, self.test.scale, self._liked
        start = time.perf_counter()
        rows = self.recommender.predict(self.test, coverage)
        self.seconds += time.perf_counter() - start
        predicted, low, high, p_like = (
            rows[name].to_numpy() for name in ("predicted", "low", "high", "p_like")
        )
        median, chance = self._distribution()
        slack = 1e-6 * scale.span  # Ratings read as single-precision lie beside their steps.
        sums = self._by_user(
            self.test.users,
            off_median=np.abs(median - truth),
            covered=(low - slack <= truth) & (truth <= high + slack),
            width=high - low,
            like_loss=-np.log(np.maximum(np.where(liked, p_like, 1 - p_like), _LEAST_CHANCE)),
            rating_loss=-np.log(np.maximum(chance, _LEAST_CHANCE)),
        )
        if (outside := truth[(truth < scale.low) | (truth > scale.high)]).size:
            sums["rating_loss"][:] = np.inf
            self.reasons["rating_log_loss"] = (
                f"The test rating {outside[0]:g} is outside the training scale, "
                f"{scale.low:g} to {scale.high:g}. State a wider scale."
            )
        sums |= calibration_sums("bins", self.test.users, len(self._counts), p_like, liked)
        return sums | error_sums(self._counts, truth, predicted, scale.like, scale.low, scale.high)

    def lists(self, n: int, rank_by: str | None) -> Sums:
        start = time.perf_counter()
        lists = self._ask(n, None, rank_by)
        self.seconds += time.perf_counter() - start
        listing, rated = self._looked_up(lists)
        wanted = np.bincount(self.test.users, self._liked, len(self._counts))
        catalogue = int(self.train.catalogue.available.sum())
        sums = ranking_sums(listing, wanted, n)
        sums |= variety_sums(listing, self._counts > 0, self._popularity(), catalogue)
        if self.has_ratings:
            claimed = lists.table["p_like"].to_numpy()[rated]
            users, liked = listing.users[rated], listing.liked[rated]
            sums |= calibration_sums("listed_bins", users, len(wanted), claimed, liked)
        return sums

    def promises(self, n: int, risk: float, rank_by: str | None) -> Sums:
        lists = self._ask(n, risk, rank_by)
        listing, rated = self._looked_up(lists)
        self.reasons.pop("realised_risk", None)  # The table reports the last risk asked for.
        if lists.table.is_empty() and lists.reason:
            self.reasons["realised_risk"] = f"Every list is empty. {lists.reason}"
        counted = {"listed": None, "rated": rated, "disliked": rated & ~listing.liked}
        named = {f"{name} at {risk}": each for name, each in counted.items()}
        return {**self._by_user(listing.users, **named), "places": (self._counts > 0) * float(n)}

    @cached_property
    def _counts(self) -> Offsets:
        return np.bincount(self.test.users, minlength=len(self.test.user_ids))

    @cached_property
    def _liked(self) -> Mask:
        """With no ratings to go by, whatever someone picked is a hit."""
        if self.has_ratings:
            return self.test.values >= self.test.scale.like
        return np.ones(len(self.test), np.bool_)

    @cached_property
    def _outcomes(self) -> Rows:
        return Rows.of(
            self.test.users, self.test.items, len(self._counts), self._liked.astype(float)
        )

    def _ask(self, n: int, risk: float | None, rank_by: str | None) -> Lists:
        users = self.test.user_ids.take(np.flatnonzero(self._counts))
        return self.recommender.lists(users, n, risk, rank_by=rank_by)

    def _by_user(self, users: Indices, **values: Array | None) -> Sums:
        return by_user(users, len(self._counts), **values)

    def _looked_up(self, lists: Lists) -> tuple[Listing, Mask]:
        """The lists, and which of their rows are test rows."""
        users = self.test.user_ids.find(lists.table["user"])
        items = self.test.item_ids.find(lists.table["item"])
        at = self._outcomes.positions(users, items)
        liked = (at >= 0) & (self._outcomes.values[at] > 0)
        return Listing(users, lists.table["rank"].to_numpy(), items, liked), at >= 0

    def _distribution(self) -> tuple[Floats, Floats]:
        """Each test row's median, and the probability that was given to its rating."""
        bins = Bins.of(self.test.scale)
        truth, medians, chances = bins.index(self.test.values), [], []
        for start in range(0, len(truth), _PAIRS_AT_ONCE):
            block = np.arange(start, min(start + _PAIRS_AT_ONCE, len(truth)))
            rows = self.recommender.distribution(self.test.take(block))
            firsts = np.arange(0, len(rows), len(bins))
            medians.append(rows["median"].to_numpy()[firsts])
            chances.append(rows["probability"].to_numpy()[firsts + truth[block]])
        return np.concatenate(medians), np.concatenate(chances)

    def _popularity(self) -> Floats:
        """By the test's item indices. One more user has everything, so that no share is zero."""
        train = self.train
        counts = np.bincount(np.r_[train.items, train.seen.packed().ids], None, len(train.item_ids))
        places = train.item_ids.find(self.test.item_ids.values)
        return (counts[places] + 1) / len(train.user_ids)
