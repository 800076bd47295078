"""Seeded ratings with a long tail and a planted truth."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from surepick.arrays import Array, Floats
from surepick.data.ratings import Ratings

_RANK = 6
_TASTES = 12
_YEAR = 365 * 86_400
_BLOCK = 1_000_000


def synthetic_ratings(
    n_ratings: int, n_users: int, n_items: int, *, seed: int = 0, times: bool = True
) -> Ratings:
    """About `n_ratings` ratings from 1 to 5, with titles, tags and, optionally, times.

    Activity and popularity have long tails. People favour one taste group when they pick, rate by
    hidden factors, and differ in how erratic they are.
    """
    rng = np.random.default_rng(seed)
    world = _World.draw(rng, n_users, n_items)
    activity = rng.lognormal(0, 1, n_users)
    counts = np.clip(np.round(activity * n_ratings / activity.sum()), 1, n_items // 2 + 1)
    blocks = np.array_split(np.arange(n_users), min(n_users, n_ratings // _BLOCK + 1))
    table = pl.concat(world.ratings(rng, users, counts[users].astype(int)) for users in blocks)
    items = pl.DataFrame({"item": np.arange(n_items) + 1, "taste": world.item_tastes}).select(
        "item",
        title=pl.format("Item {}", "item"),
        tags=pl.concat_list(
            pl.format("taste {}", "taste"), pl.format("kind {}", pl.col("item") % 5)
        ),
    )
    return Ratings.build(table if times else table.drop("timestamp"), items, scale=(1, 5, 1))


@dataclass(frozen=True)
class _World:
    user_tastes: Array
    item_tastes: Array
    user_factors: Floats
    item_factors: Floats
    noise: Floats
    arrivals: Floats
    popularity: Floats  # Cumulative.

    @classmethod
    def draw(cls, rng: np.random.Generator, n_users: int, n_items: int) -> "_World":
        centres = rng.normal(0, 0.3, (_TASTES, _RANK))
        user_tastes, item_tastes = rng.integers(_TASTES, size=n_users), np.arange(n_items) % _TASTES
        users = centres[user_tastes] + rng.normal(0, 0.3, (n_users, _RANK))
        items = centres[item_tastes] + rng.normal(0, 0.3, (n_items, _RANK))
        weights = 1 / (np.arange(n_items) + 1 + n_items / 200)
        return cls(
            user_tastes,
            item_tastes,
            np.c_[users, rng.normal(3.4, 0.45, n_users), np.ones(n_users)],
            np.c_[items, np.ones(n_items), rng.normal(0, 0.45, n_items)],
            rng.uniform(0.4, 1.0, n_users),
            1.6e9 + rng.uniform(0, 2 * _YEAR, n_users),
            np.cumsum(weights) / weights.sum(),
        )

    def ratings(self, rng: np.random.Generator, people: Array, counts: Array) -> pl.DataFrame:
        users = np.repeat(people, 2 * counts)  # Twice, since repeated picks are dropped.
        items = np.searchsorted(self.popularity, rng.random(len(users)))
        to_taste = items - items % _TASTES + self.user_tastes[users]
        favoured = (rng.random(len(users)) < 0.4) & (to_taste < len(self.popularity))
        picks = pl.DataFrame({"user": users, "item": np.where(favoured, to_taste, items)})
        picks = picks.with_columns(wanted=np.repeat(counts, 2 * counts))
        picks = picks.unique(["user", "item"], keep="first", maintain_order=True)
        picks = picks.filter(pl.int_range(pl.len()).over("user") < pl.col("wanted"))
        users, items = picks["user"].to_numpy(), picks["item"].to_numpy()

        expected = np.einsum("ij,ij->i", self.user_factors[users], self.item_factors[items])
        values = np.clip(np.round(rng.normal(expected, self.noise[users])), 1, 5)
        times = np.round(self.arrivals[users] + rng.exponential(_YEAR / 12, len(users)))
        ids = {"user": (users + 1).astype(np.int32), "item": (items + 1).astype(np.int32)}
        return pl.DataFrame({**ids, "rating": values, "timestamp": times})
