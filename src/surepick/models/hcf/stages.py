"""The three stages. Each narrows the lists of the one before it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy
from pathlib import Path
from typing import Any, Self

import numpy as np

from surepick.arrays import Array, Floats, Indices, Offsets, Singles
from surepick.data.interactions import Change, Interactions
from surepick.kernels import in_blocks
from surepick.messages import SurepickError
from surepick.models.hcf.conformal import ANY_SCORE, Bags
from surepick.models.hcf.items import ItemRatings, in_ticks, ticks_per_point
from surepick.models.hcf.lists import UNLISTED, Grades, TagIndex, list_order
from surepick.models.hcf.profiles import (
    Profiles,
    Profiling,
    held_out_overlaps,
    profiles_of,
    similarities,
)
from surepick.models.hcf.rules import DEFAULT_RULES, rating_system, read_rules, share_table
from surepick.models.protocol import BuiltIn, Explanation, State, name_of

_DISSIMILARITIES = ("symmetric", "outside")
_PAIRS = 1 << 15


class ContentFilter(BuiltIn):
    """Lists the items that share a tag with the user's profile, and predicts an item's mean.

    The profile is the `k` tags met most often, or one for a history of under `sparse_below` items.
    """

    _damping = 0
    _grades = Grades(np.zeros((1, 1), np.int64), np.zeros((1, 1), np.int64), False)

    def __init__(self, k: int = 3, sparse_below: int = 3) -> None:
        _require(k >= 1, "k", k, "1 or more")
        _require(0 <= sparse_below < 2**31, "sparse_below", sparse_below, "a count, 0 or more")
        self.k, self.sparse_below = k, sparse_below

    def fit(self, data: Interactions) -> None:
        if not data.tags.counts.any():
            raise SurepickError(
                f"The model {name_of(self)} needs item tags, and no item has any. Pass an item "
                "table with genres or tags (items= in Python, --items in the command)."
            )
        self._learn(data)

    def predict(self, users: Indices, items: Indices) -> Floats:
        return self._items.merits[items]

    def list_order(self, users: Indices) -> Singles:
        profiles = self.profiles(users)
        limits, by_tag = self._limits(users, profiles), self._index.items_by_tag
        return list_order(profiles, limits, self._grades, self._data.tags, by_tag, self._items)

    def profiles(self, users: Indices) -> Profiles:
        rated, seen = self._people.by_user.select(users), self._people.seen.select(users)
        return profiles_of(rated, seen, self._profiling)

    def fold_in(self, people: Interactions) -> Self:
        model = copy(self)
        model._people = people
        return model

    def updated(self, data: Interactions, change: Change) -> Self:
        model, index = copy(self), self._index
        if len(change.retagged) or data.tag_names != self._data.tag_names:
            index = TagIndex(data.tags, data.tag_names)
        model._take(data, self._items.updated(self._data, data, change.users), index)
        return model

    def leave_one_out(self) -> Floats:
        return self._items.merits_without(self._data.items, self._data.values)

    def explain(self, user: int, item: int) -> Explanation:
        """The shared tags make the item a candidate, but do not move its mean."""
        shared = np.intersect1d(self._profile(user), self._tags_of(item))
        mean = float(self._items.merits[item])
        return Explanation(mean, np.empty(0, np.int32), np.empty(0), shared, np.zeros(len(shared)))

    def state(self) -> State:
        return {}

    def restore(self, state: State, data: Interactions) -> None:
        self._learn(data)

    def grid(self, data: Interactions) -> Mapping[str, list[Any]]:
        return {"k": [3, 1, 2, 5]}

    def _learn(self, data: Interactions) -> None:
        self._take(data, ItemRatings.of(data, self._damping), TagIndex(data.tags, data.tag_names))

    def _take(self, data: Interactions, items: ItemRatings, index: TagIndex) -> None:
        self._data = self._people = data
        self._items, self._index = items, index
        ticks, k = ticks_per_point(data.scale), max(1, min(self.k, len(data.tag_names)))
        middle = round((data.scale.low + data.scale.span / 2) * ticks)
        self._profiling = Profiling(data.tags, index.alphabet, k, self.sparse_below, ticks, middle)

    def _limits(self, users: Indices, profiles: Profiles) -> Offsets:
        return np.full(len(users), ANY_SCORE)

    def _profile(self, user: int) -> Indices:
        profiles = self.profiles(np.array([user], np.int32))
        return profiles.tags[0, : profiles.sizes[0]]

    def _tags_of(self, item: int) -> Indices:
        return self._data.tags.ids[self._data.tags.span(item)]


class Fuzzy(ContentFilter):
    """Rates by fuzzy rules on the overlap of profile and tags, and lists the highly rated.

    `dissimilarity` counts the unmatched tags of both (symmetric) or of the item (outside).
    `rules` is the path of an FCL file. `rules_text` is FCL itself, and is never taken for a path.
    """

    path_settings = ("rules",)
    _damping = 5  # Most of a list is tied, and one lone top mark should not head it.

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
        _require(known, "dissimilarity", dissimilarity, " or ".join(_DISSIMILARITIES))
        _require(isinstance(rules_text, str | None), "rules_text", rules_text, "FCL text")
        _require(rules is None or rules_text is None, "rules", rules, "left out beside rules_text")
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
        levels = np.where(shares >= 0.5, np.unique(shares).searchsorted(shares), UNLISTED)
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
        order, result = users.argsort(kind="stable"), np.empty(len(users))

        def block(start: int, stop: int) -> None:
            pairs = order[start:stop]
            ascending, first = users[pairs], np.ones(len(pairs), np.bool_)
            first[1:] = ascending[1:] != ascending[:-1]
            distinct, rows = ascending[first], first.cumsum(dtype=np.int32) - 1
            result[pairs] = work(distinct, self.profiles(distinct), rows, items[pairs])

        in_blocks(block, len(users), _PAIRS)
        return result


class FuzzyConformal(Fuzzy):
    """Keeps the candidates of `Fuzzy` whose p-value is above `epsilon`.

    A rated item scores |rating − fuzzy rating|, and a candidate |its mean − fuzzy rating|.
    """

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
        _require(0 <= epsilon < 1, "epsilon", epsilon, "at least 0 and below 1")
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


def _require(holds: bool, setting: str, value: object, wanted: str) -> None:
    if not holds:
        raise SurepickError(f"The setting {setting} must be {wanted}, not {value!r}.")
