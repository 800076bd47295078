"""The M-distance family and the baselines as their definitions read, in exact fractions.

Ratings are a dictionary from (user, item) to a Fraction. Users and items count from 1.
"""

import math
from fractions import Fraction
from statistics import mean, variance

import numpy as np
from hypothesis import strategies as st

from surepick.data.interactions import Interactions
from surepick.data.rows import Rows
from surepick.data.scale import Scale

N_USERS, N_ITEMS = 8, 9
# The lowest rating, the step, and the number of steps.
SCALES = [("1", "1", 4), ("0", "0.2", 5), ("-10", "0.01", 2000), ("0", "1", 1), ("1", "1", 99)]


@st.composite
def rating_sets(draw):
    """Ratings and the ends of their scale. The last user and item never have any."""
    low, step, steps = draw(st.sampled_from([*SCALES, ("3", "1", 0)]))
    low, step = Fraction(low), Fraction(step)
    density = draw(st.sampled_from([0.03, 0.3, 0.6, 1.0]))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    levels = rng.integers(steps + 1, size=draw(st.sampled_from([2, 5, 50])))
    pairs = [(user, item) for user in range(1, N_USERS - 1) for item in range(1, N_ITEMS - 1)]
    rated = [pair for pair in pairs if rng.random() < density] or pairs[:1]
    return {pair: low + step * int(rng.choice(levels)) for pair in rated}, (low, low + step * steps)


def interactions(ratings, ends, n_users=N_USERS, n_items=N_ITEMS):
    users, items = np.array(list(ratings), np.int32).reshape(-1, 2).T
    by_user = Rows.of(users, items, n_users, np.array(list(ratings.values()), float))
    scale = Scale(float(ends[0]), float(ends[1]), None, float(ends[1]))
    return Interactions(by_user, Rows.empty(n_users), Rows.empty(n_items), (), scale)


def every_pair(n_users=N_USERS, n_items=N_ITEMS):
    return np.indices((n_users, n_items), np.int32).reshape(2, -1)


def swapped(ratings):
    return {(item, user): value for (user, item), value in ratings.items()}


def of_item(ratings, item):
    return {user: value for (user, rated), value in ratings.items() if rated == item}


def of_user(ratings, user):
    return of_item(swapped(ratings), user)


def attributes(ratings, item):
    values = sorted(of_item(ratings, item).values()) or [mean(ratings.values())]
    fourfold, size = sorted(values * 4), len(values)
    quartiles = [mean(fourfold[quarter * size :][:size]) for quarter in range(4)]
    return mean(values), variance(values) if size > 1 else 0, quartiles


def distance(one, other, alpha, quartiles):
    apart = mean(abs(left - right) for left, right in zip(one[2], other[2], strict=True))
    return abs(one[0] - other[0]) + alpha * abs(one[1] - other[1]) + quartiles * apart


def m_distance(ratings, pairs, delta, alpha=0, sigma=None, quartiles=0):
    """The item side. For the user side, swap the ratings and the pairs."""
    described = [attributes(ratings, item) for item in range(max(N_USERS, N_ITEMS))]
    for user, item in pairs:
        near = [
            (apart, value)
            for other, value in of_user(ratings, user).items()
            if other != item
            and (apart := distance(described[item], described[other], alpha, quartiles)) <= delta
        ]
        if not near:
            yield float(described[item][0])
            continue
        exponents = [(apart - min(near)[0]) / sigma**2 if sigma else 0 for apart, _ in near]
        weights = [math.exp(-min(exponent, 1000)) for exponent in exponents]
        yield np.average([float(value) for _, value in near], weights=weights)


def bias(ratings, user, item, item_damping, user_damping):
    def damped(item):
        values = of_item(ratings, item).values()
        return (sum(values) + item_damping * mean(ratings.values())) / (len(values) + item_damping)

    excess = [value - damped(other) for other, value in of_user(ratings, user).items()]
    return float(damped(item) + sum(excess) / (len(excess) + user_damping))


def slope_one(ratings, user, item, min_support):
    votes = [
        (len(shared), value + mean(target - voter for target, voter in shared))
        for value, shared in _voters(ratings, user, item, min_support)
    ]
    return _count(votes, ratings, user, item)


def knn(ratings, user, item, centred, k, min_support):
    votes = []
    for value, shared in _voters(ratings, user, item, min_support):
        target, voter = (
            np.array(column) - (mean(column) if centred else 0)
            for column in zip(*shared, strict=True)
        )
        if target @ voter > 0:
            votes.append(((target @ voter) ** 2 / (target @ target) / (voter @ voter), value))
    nearest = sorted(votes, key=lambda vote: -vote[0])[:k]
    return _count([(math.sqrt(square), value) for square, value in nearest], ratings, user, item)


def _voters(ratings, user, item, min_support):
    target = of_item(ratings, item)
    for other, value in sorted(of_user(ratings, user).items()):
        shared = [
            (target[who], its) for who, its in of_item(ratings, other).items() if who in target
        ]
        if other != item and len(shared) >= min_support:
            yield value, shared


def _count(votes, ratings, user, item):
    if votes:
        return float(sum(weight * vote for weight, vote in votes) / sum(w for w, _ in votes))
    return float(mean((of_user(ratings, user) or of_item(ratings, item) or ratings).values()))
