"""The first stage: candidates from tag profiles."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np

from surepick.arrays import Floats, Indices, Offsets, Singles, one
from surepick.data.interactions import Change, Interactions
from surepick.messages import SurepickError
from surepick.models.hcf.conformal import ANY_SCORE
from surepick.models.hcf.items import ItemRatings, ticks_per_point
from surepick.models.hcf.lists import Grades, TagIndex, list_order
from surepick.models.hcf.profiles import Profiles, Profiling, profiles_of
from surepick.models.protocol import BuiltIn, Explanation, State, name_of


class ContentFilter(BuiltIn):
    """Lists the items that share a tag with the user's profile, and predicts an item's mean.

    The profile is the `k` tags met most often, or one for a history of under `sparse_below` items.
    """

    why_short = "It lists only items that have one of the user's most frequent tags."
    _damping = 0
    _grades = Grades(np.zeros((1, 1), np.int64), np.zeros((1, 1), np.int64), False)

    def __init__(self, k: int = 3, sparse_below: int = 3) -> None:
        check_setting(k >= 1, "k", k, "1 or more")
        check_setting(0 <= sparse_below < 2**31, "sparse_below", sparse_below, "a count, 0 or more")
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
        profiles = self.profiles(one(user))
        return profiles.tags[0, : profiles.sizes[0]]

    def _tags_of(self, item: int) -> Indices:
        return self._data.tags.ids[self._data.tags.span(item)]


def check_setting(holds: bool, setting: str, value: object, wanted: str) -> None:
    if not holds:
        raise SurepickError(f"The setting {setting} must be {wanted}, not {value!r}.")
