"""The pick model as the rest of the library sees it."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from surepick.arrays import Array, Indices, Mask, Singles
from surepick.data.interactions import Change, Interactions
from surepick.data.rows import Rows
from surepick.kernels import in_blocks, unchecked
from surepick.models.pick.learning import follow, learn
from surepick.models.pick.likeness import likeness
from surepick.models.pick.mixer import Mixer
from surepick.models.pick.scoring import N_SIGNALS, find_affinities, find_candidates
from surepick.models.pick.tally import Learned, People, Tally
from surepick.models.protocol import State

_PAIRS_PER_BLOCK = 8192


class Picks:
    """How likely a person is to pick an item, in two stages.

    Weights between items turn a history into candidates, and a small network reranks those. Only
    items have parameters: a user is their rows in `data`.
    """

    data: Interactions
    learned: Learned

    def __init__(self) -> None:
        self.mixer = Mixer.neutral()

    def fit(self, data: Interactions) -> None:
        self.data, self.learned = data, learn(data)

    def refit(self, data: Interactions) -> Picks:
        """A model of `data` that keeps this one's reranker."""
        return self._with(data, learn(data))

    def updated(self, data: Interactions, change: Change) -> Picks:
        return self._with(data, follow(self.learned, self.data, data, change))

    def fold_in(self, people: Interactions) -> Picks:
        return self._with(people, self.learned)

    def state(self) -> State:
        learned = {name: _stored(value) for name, value in self.learned._asdict().items()}
        return {"learned": learned, "mixer": self.mixer._asdict()}

    def restore(self, state: State, data: Interactions) -> None:
        self.data = data
        self.learned = Learned(**{name: _loaded(value) for name, value in state["learned"].items()})
        self.mixer = Mixer(**state["mixer"])

    def candidates(
        self, users: Indices, count: int, weights: Singles, blocked: Rows
    ) -> tuple[Indices, Singles]:
        """Each user's `count` best items, best first, and their `scoring.SIGNALS`.

        Best is by first-stage score × `weights`, which lie from 0 to 1. An item is left out if its
        weight is 0, the user has picked it, or it is in their row of `blocked`. Item 0 pads a
        list that runs out.
        """
        items = np.empty((len(users), count), np.int32)
        signals = np.empty((len(users), count, N_SIGNALS), np.float32)
        self._tally(find_candidates, users, weights, blocked, items, signals)
        return items, signals

    def affinity(self, users: Indices, items: Indices) -> Singles:
        """The log of each pair's first-stage score, from about -9 to 1; a candidate's signal 0."""
        result = np.empty(len(users), np.float32)
        pairs = np.argsort(users)

        def answer(start: int, stop: int) -> None:
            self._tally(find_affinities, users, items, pairs[start:stop], result)

        in_blocks(answer, len(pairs), _PAIRS_PER_BLOCK)
        return result

    def learn_mix(self, signals: Singles, p_like: Array, picked: Mask) -> None:
        """Learn to rerank, from candidates of models that did not see the `picked` pairs."""
        self.mixer = Mixer.learn(signals, p_like, picked, self.data.seed)

    def mix(self, signals: Singles, p_like: Array) -> Singles:
        """Each candidate's chance of being picked, up to a constant factor."""
        return self.mixer.chances(signals, p_like)

    def similar(self, item: int) -> Singles:
        """How alike every item is to `item`, from 1 down to 0 for unrelated ones and itself."""
        return likeness(self.learned, self.data.tags, item)

    def _with(self, data: Interactions, learned: Learned) -> Picks:
        model = copy(self)
        model.data, model.learned = data, learned
        return model

    def _tally(self, work: Callable[..., None], *arguments: Any) -> None:
        data, tally = self.data, Tally.borrowed(self.learned)
        people = People(data.by_user, data.seen, data.tags, float(data.scale.like))
        unchecked(work)(self.learned, people, tally, *arguments)
        tally.give_back()


def _stored(value: Any) -> Any:
    if not isinstance(value, Rows):
        return value
    table = value.packed()
    return {
        "counts": table.counts.astype(np.int32),
        "ids": table.ids,
        "weights": table.values.astype(np.float32),
    }


def _loaded(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    rows = np.arange(len(value["counts"]), dtype=np.int32)
    return Rows.of(np.repeat(rows, value["counts"]), value["ids"], len(rows), value["weights"])
