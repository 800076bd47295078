"""Sweeps that learn both sides, their priors and the noise."""

from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Singles
from surepick.data.interactions import Interactions
from surepick.data.rows import Rows
from surepick.kernels import in_threads
from surepick.messages import progress
from surepick.models.factor.features import Links, embedded
from surepick.models.factor.learner import Learner, align
from surepick.models.factor.prior import Prior, Units, solve
from surepick.models.factor.side import Side

_LONG_FIT = 3_000_000  # Ratings from which each sweep is reported.
_UNSETTLED = 3  # Sweeps before variances are learned: random factors would only be pruned.
_FIRST_NOISE, _USUAL_RATINGS = 0.7, 10
_FIRST_SPREAD = 0.3
_USER_PATIENCE, _ITEM_PATIENCE = 3.0, 0.5


class Learned(NamedTuple):
    users: Side
    items: Side
    user_prior: Prior
    item_prior: Prior
    tag_influences: Singles
    units: Units

    def user_links(self, rated: Rows, seen: Rows) -> list[Links]:
        return [Links([rated, seen], self.items.slots, self.items.influences)]

    def item_links(self, raters: Rows, tags: Rows) -> list[Links]:
        return [
            Links([raters], self.users.slots, self.users.influences),
            Links.of([tags], self.tag_influences),
        ]

    def user_means(self, rated: Rows, seen: Rows) -> Singles:
        return self.user_prior.means(rated, self.user_links(rated, seen), _USER_PATIENCE)

    def solved_users(self, rated: Rows, seen: Rows) -> Side:
        """Users with these histories, given the items. They have no influence."""
        return self._solved(rated, self.user_means(rated, seen), self.user_prior, self.items)

    def solved_items(self, data: Interactions, items: Array) -> Side:
        raters = data.by_item.select(items)
        links = self.item_links(raters, data.tags.select(items))
        means = self.item_prior.means(raters, links, _ITEM_PATIENCE)
        return self._solved(raters, means, self.item_prior, self.users)

    def _solved(self, rows: Rows, means: Singles, prior: Prior, other: Side) -> Side:
        side = Side.blank(*means.shape)
        solve(side, rows, other, means, prior.variances, self.units)
        return side


def learn(
    data: Interactions, rank: int, n_features: int, sweeps: int, start: Learned | None = None
) -> Learned:
    rng = np.random.default_rng(data.seed)
    users, items = _learners(data, rank, n_features, rng)
    if start is None:
        units = Units(data.mean, _deviation(data), _FIRST_NOISE)
        shape = (data.n_items, rank)
        items.side.means[:, 1 : rank + 1] = _FIRST_SPREAD * rng.standard_normal(shape, np.float32)
    else:
        units = start.units
        users.resume(start.users, start.user_prior, start.user_links(data.by_user, data.seen))
        items.resume(start.items, start.item_prior, start.item_links(data.by_item, data.tags))

    for sweep in range(sweeps):
        if data.n_ratings >= _LONG_FIT:
            progress(f"Learning factors: sweep {sweep + 1} of {sweeps}")
        settled = start is not None or sweep >= _UNSETTLED
        users.solve(items.side, units)
        users.regress(settled)
        misfit = items.solve(users.side, units)
        items.regress(settled)
        units = units._replace(noise=(misfit + _USUAL_RATINGS) / (data.n_ratings + _USUAL_RATINGS))
        if sweep < sweeps - 1:  # It only approximates the variances, so a solve must follow.
            align(users, items)

    (user_prior, (of_items,)), (item_prior, (of_users, of_tags)) = users.result(), items.result()
    sides = users.side._replace(influences=of_users), items.side._replace(influences=of_items)
    learned = Learned(*sides, user_prior, item_prior, of_tags, units)
    unrated = np.flatnonzero(data.by_item.counts == 0)
    learned.items.means[unrated] = learned.solved_items(data, unrated).means
    # Last, so that each user is what folding in would make them.
    users_alone = learned.solved_users(data.by_user, data.seen)
    return learned._replace(users=users_alone._replace(influences=of_users))


def _deviation(data: Interactions) -> float:
    values, mean = data.values, data.mean
    blocks = np.array_split(values, len(values) // 1_000_000 + 1)
    squares = sum(float(np.square(block - mean).sum()) for block in blocks)
    # Equal ratings have no deviation, or only that of rounding.
    least = data.scale.span / 100 or 1.0
    return max(float(np.sqrt(squares / max(len(values), 1))), least)


def _learners(
    data: Interactions, rank: int, n_features: int, rng: np.random.Generator
) -> list[Learner]:
    by_user, by_item, tags = data.by_user, data.by_item, data.tags
    user_rng, item_rng = rng.spawn(2)

    def users() -> Learner:
        picks = embedded(by_user, by_item, n_features, user_rng)
        return Learner(by_user, [Links.of([by_user, data.seen], picks)], rank)

    def items() -> Learner:
        raters = embedded(by_item, by_user, n_features, item_rng)
        topics = embedded(tags, tags.transposed(len(data.tag_names) + 1), n_features, item_rng)
        return Learner(by_item, [Links.of([by_item], raters), Links.of([tags], topics)], rank)

    return in_threads(lambda make: make(), [users, items])
