"""Small rating sets with a known truth, and the hold-out that teaches a blend its mix."""

from dataclasses import replace

import numpy as np
import pytest

from surepick.data.interactions import Interactions
from surepick.data.rows import ABSENT, Rows
from surepick.data.scale import Scale
from surepick.kernels import one_blas_thread

WIDE = Scale(-8.0, 8.0, None, 4.0)


@pytest.fixture(scope="module", autouse=True)
def as_in_training():
    with one_blas_thread():
        yield


def indices(*values):
    return np.array(values, np.int32)


def interactions(users, items, values, times=ABSENT, *, shape=None, tags=None, scale=WIDE):
    """`tags` gives each item one tag."""
    n_users, n_items = shape or (max(users, default=0) + 1, max(items, default=0) + 1)
    by_user = Rows.of(np.asarray(users), np.asarray(items), n_users, np.asarray(values), times)
    tag_rows, names = Rows.empty(n_items), ()
    if tags is not None:
        tag_rows = Rows.of(np.arange(1, n_items), tags[1:], n_items)
        names = tuple(map(str, range(tags.max() + 1)))
    return Interactions(by_user, Rows.empty(n_users), tag_rows, names, scale)


def pairs(rng, n_users, n_items, density):
    chosen = rng.random((n_users, n_items)) < density
    chosen[0], chosen[:, 0] = False, False
    return tuple(np.ascontiguousarray(side, np.int32) for side in np.nonzero(chosen))


def low_rank(seed=0, n_users=400, n_items=200, density=0.25, noise=0.5):
    """The data, and every pair's expected rating. An item's tag is most of its bias."""
    rng = np.random.default_rng(seed)
    tags = rng.integers(4, size=n_items)
    truth = rng.normal(0, 0.6, (n_users, 3)) @ rng.normal(0, 0.6, (3, n_items))
    truth += rng.normal(0, 0.5, (n_users, 1)) + rng.normal((tags - 1.5) / 2, 0.1)
    users, items = pairs(rng, n_users, n_items, density)
    values, times = rng.normal(truth[users, items], noise), rng.uniform(0, 1e6, len(users))
    return interactions(users, items, values, times, shape=truth.shape, tags=tags), truth


def without(data, held):
    return replace(data, by_user=data.by_user.filtered(~held))


def taught(model, data):
    """`model`, fitted on all of `data`, with its mix learned on a fifth of it."""
    held = np.random.default_rng(1).random(data.n_ratings) < 0.2
    model.fit(without(data, held))
    users, items, values = data.users[held], data.items[held], data.values[held]
    timeless = np.full(len(users), np.nan)
    asked = [data.by_user.times[held], timeless] if data.has_times else [timeless]
    signals = np.concatenate([model.signals(users, items, times) for times in asked])
    final = model.refit(data)
    final.learn_mix(signals, np.tile(values, len(asked)))
    return final


def rmse(predicted, truth):
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))
