"""The `factor` model."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np

from surepick.arrays import Floats, Indices, Singles, one, padded
from surepick.data.interactions import Change, Interactions
from surepick.messages import SurepickError
from surepick.models.factor.explanation import explained
from surepick.models.factor.learning import Learned, learn
from surepick.models.factor.prior import Prior, Units
from surepick.models.factor.side import Side
from surepick.models.factor.solve import predict_pairs
from surepick.models.protocol import BuiltIn, Explanation, State

_MOST_RANK = 255
_SWEEPS = 12
# An item is solved again once its count has changed by this share, so an update's cost is bounded.
_STALE = 1 / 256


class Factor(BuiltIn):
    """rating = mean + user's bias + item's bias + user's factors · item's factors.

    `rank` is the number of factors, which follows the data unless given. `sweeps` counts passes.
    """

    name = "factor"
    learned: Learned
    data: Interactions

    def __init__(self, rank: int | None = None, sweeps: int | None = None) -> None:
        if rank is not None and not 1 <= rank <= _MOST_RANK:
            raise SurepickError(f"rank must be from 1 to {_MOST_RANK}, not {rank}.")
        if sweeps is not None and sweeps < 1:
            raise SurepickError(f"sweeps must be at least 1, not {sweeps}.")
        self.rank, self.sweeps = rank, sweeps

    def fit(self, data: Interactions) -> Self:
        rank = self.rank or _rank(data)
        self.learned = learn(data, rank, _n_features(data, rank), self.sweeps or _SWEEPS)
        self.data = data
        return self

    def refit(self, data: Interactions) -> Self:
        rank = len(self.learned.user_prior.variances) - 1
        sweeps = (self.sweeps or _SWEEPS) // 4 + 1
        return self._with(learn(data, rank, _n_features(data, rank), sweeps, self.learned), data)

    def predict(self, users: Indices, items: Indices) -> Floats:
        learned, out = self.learned, np.empty(len(users))
        predict_pairs(learned.users, learned.items, users, items, out)
        return learned.units.centre + learned.units.unit * out

    def score_all(self, users: Indices) -> Singles:
        user_side, item_side, (centre, unit, _) = *self.learned[:2], self.learned.units
        vectors = user_side.means[user_side.slots[users]] * np.float32(unit)
        levels = vectors[:, :1] + np.float32(centre)
        vectors[:, 0] = unit
        scores: Singles = np.take(vectors @ item_side.means.T, item_side.slots, axis=1)
        scores += levels
        return scores

    def fold_in(self, people: Interactions) -> Self:
        users = self.learned.solved_users(people.by_user, people.seen)
        return self._with(self.learned._replace(users=users), people)

    def updated(self, data: Interactions, change: Change) -> Self:
        old = self.learned
        tag_influences = old.tag_influences
        if len(data.tag_names) > len(tag_influences):
            tag_influences = padded(tag_influences, len(data.tag_names))
        learned = old._replace(
            users=old.users.grown(data.n_users),
            items=old.items.grown(data.n_items),
            tag_influences=tag_influences,
        )
        learned = _with_users(learned, data, change.users)
        raters = data.by_item
        now = raters.stops[change.items] - raters.starts[change.items]
        then = learned.items.counts[learned.items.slots[change.items]]
        due = change.items[np.abs(now - then) + 1 > _STALE * then]
        due = np.union1d(due, change.retagged)
        if len(due):
            learned = _with_users(_with_items(learned, data, due), data, change.users)
        return self._with(learned, data)

    def explain(self, user: int, item: int) -> Explanation:
        prediction = self.predict(one(user), one(item))[0]
        return explained(self.learned, self.data, user, item, prediction)

    def state(self) -> State:
        learned = self.learned
        packed = learned._replace(users=learned.users.packed(), items=learned.items.packed())
        return {
            name: part if isinstance(part, np.ndarray) else part._asdict()
            for name, part in packed._asdict().items()
        }

    def restore(self, state: State, data: Interactions) -> None:
        self.data = data
        self.learned = Learned(
            Side(**state["users"]),
            Side(**state["items"]),
            Prior(**state["user_prior"]),
            Prior(**state["item_prior"]),
            state["tag_influences"],
            Units(**state["units"]),
        )

    def grid(self, data: Interactions) -> Mapping[str, list[Any]]:
        return {"rank": [7, 15, 31, 63]}

    def _with(self, learned: Learned, data: Interactions) -> Self:
        model = copy(self)
        model.learned, model.data = learned, data
        return model


def _rank(data: Interactions) -> int:
    """Sparse ratings, or a handful of users or items, support few factors. 15 and 31 fill lanes."""
    sizes = [int(np.count_nonzero(rows.counts)) for rows in (data.by_user, data.by_item)]
    return max(min(31 if data.n_ratings > 22 * sum(sizes) else 15, min(sizes) // 3), 1)


def _n_features(data: Interactions, rank: int) -> int:
    """More help a little, but each costs four bytes for every user and item."""
    rows = data.n_users + data.n_items
    return min(8 * (rank + 1), 128 if rows < 100_000 else 64 if rows < 700_000 else 32)


def _with_users(learned: Learned, data: Interactions, users: Indices) -> Learned:
    solved = learned.solved_users(data.by_user.select(users), data.seen.select(users))
    return learned._replace(users=_merged(learned.users, users, solved))


def _with_items(learned: Learned, data: Interactions, items: Indices) -> Learned:
    return learned._replace(items=_merged(learned.items, items, learned.solved_items(data, items)))


def _merged(side: Side, rows: Indices, solved: Side) -> Side:
    """A row keeps its influence until the next fit, unless it has lost every rating."""
    solved.influences[:] = side.influences[side.slots[rows]] * (solved.counts[:, None] > 0)
    return side.replaced(rows, solved)
