"""Chores shared by the models that work a prediction out from the ratings when asked for it."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from surepick.arrays import Floats, Indices, for_kernel, stable_order
from surepick.data.interactions import Interactions
from surepick.kernels import in_threads
from surepick.messages import SurepickError
from surepick.models.protocol import BuiltIn, State

# For a model that works item by item, which every batch of users makes it do again.
LARGE_BATCH = 500_000


class FromRatings(BuiltIn):
    """A model whose fit is one pass over the ratings, which is as quick as reading a saved one."""

    def fit(self, data: Interactions) -> None:
        """A subclass may refuse ratings here. An update or a saved model is never refused."""
        self._learn(data)

    def state(self) -> State:
        return {}

    def restore(self, state: State, data: Interactions) -> None:
        self._learn(data)

    def _learn(self, data: Interactions) -> None:
        raise NotImplementedError


def grouped(answer: Callable[[Indices, Indices], Floats], keys: Indices, others: Indices) -> Floats:
    """`answer(keys, others)`, for an `answer` that wants equal keys side by side."""
    keys, others = (for_kernel(column, np.int32) for column in (keys, others))
    if not (keys[1:] < keys[:-1]).any():
        return answer(keys, others)
    order = stable_order(keys)
    answers = np.empty(len(keys))
    answers[order] = answer(keys[order], others[order])
    return answers


def in_runs(work: Callable[[slice], None], keys: Indices, size: int) -> None:
    """`work` on threads, over blocks of about `size` that never split a run of equal keys."""
    if len(keys) <= size:
        work(slice(0, len(keys)))
        return
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    edges = [0, *starts[np.diff(starts // size, prepend=0) > 0], len(keys)]
    in_threads(work, (slice(*ends) for ends in pairwise(edges)))


def in_user_order(data: Interactions, by_item: Floats) -> Floats:
    """Numbers that run beside the entries of `data.by_item`, put beside `data.values`."""
    return data.by_item.packed()._replace(values=by_item).transposed(data.n_users).values


def mean_without(data: Interactions, values: Floats) -> Floats:
    """What `data.mean` would be without each one of these ratings."""
    if data.n_ratings < 2:
        return np.full(len(values), data.scale.low + data.scale.span / 2)
    return (data.total - values) / (data.n_ratings - 1)


def check_positive(*, or_zero: bool = False, **settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and (value < 0 or (value == 0 and not or_zero)):
            bound = "0 or more" if or_zero else "above 0"
            raise SurepickError(f"The setting {name} must be {bound}, not {value:g}.")
