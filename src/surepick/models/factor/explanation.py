"""A factor prediction, taken apart."""

import numpy as np

from surepick.arrays import Array, Floats
from surepick.data.interactions import Interactions
from surepick.models.factor.learning import Learned
from surepick.models.factor.side import Side
from surepick.models.factor.solve import DOUBT
from surepick.models.protocol import Explanation


def explained(
    learned: Learned, data: Interactions, user: int, item: int, prediction: float
) -> Explanation:
    """The baseline is what is left: the item's appeal to someone who picks as this user does."""
    unit = learned.units.unit
    rated = data.by_user.ids[data.by_user.span(user)]
    tags = data.tags.ids[data.tags.span(item)]
    item_effects = unit * _rating_effects(learned, data, user, item)

    # A tag moves the item's prior mean, and the item follows as far as its ratings leave it free.
    size, items = len(learned.item_prior.variances), learned.items
    inertia = items.variances[items.slots[item], :size] / learned.item_prior.variances
    shifts = learned.tag_influences[tags, :size] * inertia / np.sqrt(max(len(tags), 1))
    tag_effects = unit * shifts @ _regressors(learned.users, np.array([user]), size)[0]

    baseline = float(prediction - item_effects.sum() - tag_effects.sum())
    return Explanation(baseline, rated.copy(), item_effects, tags.copy(), tag_effects)


def _rating_effects(learned: Learned, data: Interactions, user: int, item: int) -> Floats:
    """The user's vector is linear in how far each rating lies from what the prior expected."""
    items, prior, (centre, unit, noise) = learned.items, learned.user_prior, learned.units
    one, span, size = np.array([user]), data.by_user.span(user), len(prior.variances)
    rows, rated = data.by_user.select(one), data.by_user.ids[span]
    prior_mean = learned.user_means(rows, data.seen.select(one))[0, :size]

    slots, regressors = items.slots[rated], _regressors(items, rated, size)
    weights = items.weights[slots] / noise
    doubts = DOUBT * weights @ items.variances[slots, :size]
    doubts[0] = 0
    precision = regressors.T * weights @ regressors + np.diag(doubts + 1 / prior.variances)
    reach = np.linalg.solve(precision, _regressors(items, np.array([item]), size)[0])
    ratings = (data.by_user.values[span] - centre) / unit
    surprises = ratings - items.means[slots, 0] - regressors @ prior_mean
    return np.asarray(regressors @ reach * weights * surprises)


def _regressors(side: Side, rows: Array, size: int) -> Floats:
    """The rows as the other side meets them: a constant 1, then their factors."""
    vectors = side.means[side.slots[rows], :size].astype(np.float64)
    vectors[:, 0] = 1
    return vectors
