"""The pick model's kernels in plain, dense NumPy."""

import numpy as np

from surepick.models.pick import head, links, mixer, scoring


def dense(table, width, values=None):
    table = table.packed()
    matrix = np.zeros((table.n_rows, width))
    matrix[table.owners(), table.ids] = 1 if values is None else values
    return matrix


def weights_of(table):
    return dense(table, table.n_rows, table.packed().values)


def picked(data):
    return dense(data.by_user, data.n_items) + dense(data.seen, data.n_items)


def votes(picks):
    lengths = picks.sum(axis=1)
    raw = (lengths + 10) ** -0.5
    return raw * (lengths.sum() + 1) / (raw @ lengths + 1)


def ease(picks, size):
    """One ridge regression for each of the first `size` columns, on the others."""
    design = picks[:, :size] * np.sqrt(votes(picks))[:, None]
    gram = design.T @ design
    penalised = gram + np.diag(head.RIDGE + head.RIDGE_PER_VOTE * gram.diagonal())
    weights = np.zeros((size, size))
    for target in range(size):
        others = np.arange(size) != target
        weights[others, target] = np.linalg.solve(
            penalised[others][:, others], gram[others, target]
        )
    return weights


def link_weights(together, counts, stiffness, head_size):
    """`together` holds the votes for each pair of ranks, with nothing on its diagonal."""
    excess = together - np.outer(together.sum(axis=1), counts / counts.sum())
    excess[:head_size, :head_size] = 0
    cosines = excess.clip(0) / np.sqrt(np.outer(stiffness, stiffness))
    places = np.argsort(np.argsort(-cosines, kind="stable"))
    cosines *= places < np.minimum(links.LINKS, links.LINKS_PER_PICK * counts)[:, None]
    total = cosines.sum(axis=1, keepdims=True)
    cosines = (cosines - total**2 / links.LINKS / (1 + total)).clip(0)
    cosines += cosines.T * (cosines > 0)
    return links.LINK_WEIGHT * cosines * np.sqrt(stiffness / stiffness[:, None])


def scores(model):
    """The first-stage score of every user and item."""
    data, learned, size = model.data, model.learned, len(model.learned.head)
    picks = picked(data)
    disliked = dense(data.by_user, data.n_items, data.values < data.scale.like)
    weights = weights_of(learned.links)
    weights[:size, :size] += learned.head * learned.head_units
    evidence = (picks - (1 - scoring.DISLIKED_WEIGHT) * disliked)[:, learned.items] @ weights
    evidence += scoring.ADJACENT_WEIGHT * picks[:, learned.items] @ weights_of(learned.adjacent)
    evidence = evidence[:, learned.ranks]

    tags, usual = dense(data.tags, len(data.tag_names)), learned.tag_shares
    own = picks @ tags + scoring.TAG_PRIOR * usual
    own /= picks.sum(axis=1, keepdims=True) + scoring.TAG_PRIOR
    sizes = tags.sum(axis=1)
    match = np.where(sizes, own / (own + usual) @ tags.T / np.maximum(sizes, 1), 0.5)
    floor = (picks.sum(axis=0) + 0.5) * learned.pick_worth * match
    return floor * np.exp(np.arcsinh(evidence / (2 * floor)))


def chances(network, signals, p_like):
    inputs = np.column_stack([signals[:, :-1], p_like]).clip(network.lows, network.highs)
    sums = inputs @ network.first[:-1] + network.first[-1]
    output = sums[:, 0] + sums[:, 1:].clip(0) @ network.second[1:]
    return 1 / (1 + np.exp(-signals[:, 0] - mixer.TREND_WEIGHT * signals[:, -1] - output))
