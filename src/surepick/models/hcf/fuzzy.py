"""The second stage, which rates and orders the candidates, and the third, which narrows them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from surepick.arrays import Array, Floats, Indices, Offsets, stable_order
from surepick.data.interactions import Change, Interactions
from surepick.kernels import in_blocks
from surepick.messages import SurepickError
from surepick.models.hcf.conformal import Bags
from surepick.models.hcf.content import ContentFilter, check_setting
from surepick.models.hcf.items import in_ticks
from surepick.models.hcf.lists import UNLISTED, Grades
from surepick.models.hcf.profiles import Profiles, held_out_overlaps, similarities
from surepick.models.hcf.rules import DEFAULT_RULES, rating_system, read_rules, share_table
from surepick.models.protocol import Explanation, State

_DISSIMILARITIES = ("symmetric", "outside")
_PAIRS = 1 << 15


class Fuzzy(ContentFilter):
    """Rates by fuzzy rules on the overlap of profile and tags, and lists by that rating.

    `dissimilarity` counts the unmatched tags of both (symmetric) or of the item (outside).
    `rules` is the path of an FCL file. `rules_text` is FCL itself, and is never taken for a path.
    """

    path_settings = ("rules",)
    caveat = (
        "This model's `predicted` is the paper's rating from tags alone, and often lies outside "
        "`low` to `high`. Go by those and `p_like`, which are calibrated on your ratings."
    )
    _damping = 5  # Most of a list is tied, and one lone top mark should not head it.
    _least_listed = 0.0  # A share of the scale.

    def __init__(
        self,
        k: int = 3,
        sparse_below: int = 3,
        dissimilarity: str = "symmetric",
        rules: str | Path | None = None,
        rules_text: str | None = None,
    ) -> None:
        super().__init__(k, sparse_below)
        known = dissimilarity in _DISSIMILARITIES
        check_setting(known, "dissimilarity", dissimilarity, " or ".join(_DISSIMILARITIES))
        check_setting(isinstance(rules_text, str | None), "rules_text", rules_text, "FCL text")
        check_setting(
            rules is None or rules_text is None, "rules", rules, "left out beside rules_text"
        )
        self.dissimilarity = dissimilarity
        if rules_text is None:
            rules_text = read_rules(DEFAULT_RULES if rules is None else rules)
        if rules is not None:
            rating_system(rules_text, str(rules))  # Fail now, while the file's name is known.
        self.rules_text = rules_text

    def portable(self, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        kept = {key: value for key, value in settings.items() if key != "rules"}
        return kept if settings.get("rules") is None else kept | {"rules_text": self.rules_text}

    def fit(self, data: Interactions) -> None:
        super().fit(data)
        self._infer()

    def predict(self, users: Indices, items: Indices) -> Floats:
        return self._by_user(users, items, lambda _, *pairs: self._rate(*pairs))

    def updated(self, data: Interactions, change: Change) -> Self:
        model = super().updated(data, change)
        if model._index is not self._index or data.scale != self._data.scale:
            model._infer()
        return model

    def leave_one_out(self) -> Floats:
        shared, sizes = held_out_overlaps(self._data.by_user, self._data.seen, self._profiling)
        ratings = self._from_overlap(shared, sizes, self._data.items)
        return np.where(sizes > 0, ratings, super().leave_one_out())

    def explain(self, user: int, item: int) -> Explanation:
        """From the rating at similarity 0: up by the shared tags, then down by the unmatched.

        A tag is shared because the item has it and the history put it in the profile, so half of
        its effect is spread over the history's items with that tag. A view's part stays on the tag.
        """
        profile, own = self._profile(user), self._tags_of(item)
        if len(profile) == 0:
            return super().explain(user, item)
        shared = np.intersect1d(profile, own)
        unmatched = (np.setxor1d if self._grades.symmetric else np.setdiff1d)(own, profile)
        baseline, matched, rating = self._lookup(
            np.array([0, len(shared), len(shared)]), np.array([0, 0, len(unmatched)])
        )
        gain = (matched - baseline) / max(1, len(shared))
        loss = (rating - matched) / max(1, len(unmatched))

        rated, seen = (
            rows.ids[rows.span(user)] for rows in (self._people.by_user, self._people.seen)
        )
        history = np.concatenate([rated, seen])
        carries = np.zeros((len(shared), len(history)), np.bool_)
        for row, tag in enumerate(shared):
            carries[row] = self._data.tags.positions(history, np.full_like(history, tag)) >= 0
        parts = (gain / 2 * carries / carries.sum(axis=1, keepdims=True))[:, : len(rated)]
        moved = carries[:, : len(rated)].any(axis=0)
        tag_effects = np.r_[gain - parts.sum(axis=1), np.full(len(unmatched), loss)]
        tags = np.concatenate([shared, unmatched])
        return Explanation(baseline, rated[moved], parts.sum(axis=0)[moved], tags, tag_effects)

    def state(self) -> State:
        return {"rules": self.rules_text, "shares": self._shares}

    def restore(self, state: State, data: Interactions) -> None:
        shares = np.asarray(state["shares"], np.float64)
        if shares.ndim != 2 or shares.size == 0 or not ((shares >= 0) & (shares <= 1)).all():
            raise SurepickError("The model's table of fuzzy ratings is damaged. Fit it again.")
        super().restore(state, data)
        self.rules_text = str(state["rules"])
        self._grade(shares)

    def grid(self, data: Interactions) -> Mapping[str, list[Any]]:
        return {**super().grid(data), "dissimilarity": list(_DISSIMILARITIES)}

    def _infer(self) -> None:
        k, most_tags = self._profiling.k, int(self._data.tags.counts.max())
        largest = (min(k, most_tags), k + most_tags)
        self._grade(share_table(self.rules_text, self._data.scale, largest))

    def _grade(self, shares: Floats) -> None:
        scale = self._data.scale
        self._shares, self._ratings = shares, scale.low + shares * scale.span
        levels = np.unique(shares).searchsorted(shares)
        levels[shares < self._least_listed] = UNLISTED
        symmetric = self.dissimilarity == "symmetric"
        self._grades = Grades(levels, in_ticks(self._ratings, scale), symmetric)

    def _rate(self, profiles: Profiles, rows: Indices, items: Indices) -> Floats:
        shared, sizes = similarities(profiles, rows, items, self._data.tags), profiles.sizes[rows]
        ratings = self._from_overlap(shared, sizes, items)
        return ratings if sizes.all() else np.where(sizes > 0, ratings, self._items.merits[items])

    def _from_overlap(self, shared: Indices, profile_sizes: Indices, items: Indices) -> Floats:
        unmatched = self._data.tags.select(items).counts - shared
        if self._grades.symmetric:
            unmatched += profile_sizes - shared
        return self._lookup(shared, unmatched)

    def _lookup(self, similarity: Array, dissimilarity: Array) -> Floats:
        cells = np.ravel_multi_index((similarity, dissimilarity), self._ratings.shape, mode="clip")
        return self._ratings.take(cells)

    def _by_user(
        self,
        users: Indices,
        items: Indices,
        work: Callable[[Indices, Profiles, Indices, Indices], Floats],
    ) -> Floats:
        """`work(distinct users, their profiles, each pair's row, its item)`, in blocks of pairs."""
        order, result = stable_order(users), np.empty(len(users))

        def block(start: int, stop: int) -> None:
            pairs = order[start:stop]
            ascending, first = users[pairs], np.ones(len(pairs), np.bool_)
            first[1:] = ascending[1:] != ascending[:-1]
            distinct, rows = ascending[first], first.cumsum(dtype=np.int32) - 1
            result[pairs] = work(distinct, self.profiles(distinct), rows, items[pairs])

        in_blocks(block, len(users), _PAIRS)
        return result


class FuzzyConformal(Fuzzy):
    """Keeps the highly rated candidates of `Fuzzy` whose p-value is above `epsilon`.

    A rated item scores |rating − fuzzy rating|, and a candidate |its mean − fuzzy rating|.
    """

    why_short = (
        "It lists only highly rated items with a p_value above epsilon, and the built-in rules "
        "rate an item with many tags highly only if it has two of the user's most frequent ones. "
        "For longer lists, raise k, lower epsilon, or use the model fuzzy."
    )
    _least_listed = 0.5

    def __init__(
        self,
        k: int = 3,
        sparse_below: int = 3,
        dissimilarity: str = "symmetric",
        rules: str | Path | None = None,
        rules_text: str | None = None,
        epsilon: float = 0.45,
    ) -> None:
        super().__init__(k, sparse_below, dissimilarity, rules, rules_text)
        check_setting(0 <= epsilon < 1, "epsilon", epsilon, "at least 0 and below 1")
        self.epsilon = epsilon

    def columns(self, users: Indices, items: Indices) -> Mapping[str, Array]:
        return {"p_value": self._by_user(users, items, self._p_values)}

    def grid(self, data: Interactions) -> Mapping[str, list[Any]]:
        return {**super().grid(data), "epsilon": [0.45, 0.2, 0.7]}

    def _p_values(
        self, users: Indices, profiles: Profiles, rows: Indices, items: Indices
    ) -> Floats:
        ratings = in_ticks(self._rate(profiles, rows, items), self._data.scale)
        scores = np.abs(self._items.mean_ticks[items] - ratings)
        return self._bags(users, profiles).p_values(rows, scores)

    def _limits(self, users: Indices, profiles: Profiles) -> Offsets:
        return self._bags(users, profiles).limits(self.epsilon)

    def _bags(self, users: Indices, profiles: Profiles) -> Bags:
        rated, scale = self._people.by_user.select(users).packed(), self._data.scale
        rows = rated.owners()
        ratings = in_ticks(self._rate(profiles, rows, rated.ids), scale)
        return Bags(rows, np.abs(in_ticks(rated.values, scale) - ratings), len(users))
