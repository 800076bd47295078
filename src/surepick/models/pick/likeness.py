"""Which items are alike."""

from __future__ import annotations

import numpy as np

from surepick.arrays import Floats, Singles
from surepick.data.rows import Rows
from surepick.models.pick.head import stiffness
from surepick.models.pick.tally import Learned

GO_BETWEENS = 20
INDIRECT_WEIGHT = 0.3
TAG_BONUS = 1.0
HALF_TRUSTED = 5.0  # With this many picks, they count as much as the item's tags.


def likeness(model: Learned, tags: Rows, item: int) -> Singles:
    """From 0 to 1 for every item: shared pickers, directly or through a neighbour, and tags."""
    rank = int(model.ranks[item])
    scales = np.sqrt(stiffness(model.counts))
    direct = _weights_from(model, rank) / scales
    indirect = np.zeros(len(direct))
    for neighbour in np.argpartition(-direct, min(GO_BETWEENS, len(direct) - 1))[:GO_BETWEENS]:
        indirect += direct[neighbour] * scales[neighbour] * _weights_from(model, neighbour)
    indirect[rank] = 0
    shared = (_unit(direct) + INDIRECT_WEIGHT * _unit(indirect / scales))[model.ranks]

    overlap = _tag_cosines(tags, model.tag_shares, item)
    # Among items with the same tags, the better known is the more useful answer.
    fame = 0.8 + 0.2 * _unit(np.log1p(model.counts))[model.ranks]
    trust = model.counts[rank] / (model.counts[rank] + HALF_TRUSTED)
    result = trust * _unit(shared * (1 + TAG_BONUS * overlap)) + (1 - trust) * overlap * fame
    result[[0, item]] = 0
    return np.asarray(result, np.float32)


def _weights_from(model: Learned, rank: int) -> Floats:
    weights = np.zeros(len(model.ranks))
    if rank < len(model.head):
        weights[: len(model.head)] = model.head[rank].clip(0) * model.head_units
    span = model.links.span(rank)
    weights[model.links.ids[span]] += model.links.values[span]
    return weights


def _tag_cosines(tags: Rows, shares: Singles, item: int) -> Floats:
    """Rare tags count for more."""
    tags = tags.packed()
    owners, rarity = tags.owners(), -np.log(shares[tags.ids]) + 1e-3
    common = np.bincount(tags.ids[tags.span(item)], minlength=len(shares))[tags.ids]
    sizes = np.bincount(owners, rarity, tags.n_rows) + 1e-12
    shared = np.bincount(owners, rarity * common, tags.n_rows)
    return np.asarray(shared / np.sqrt(sizes * sizes[item]))


def _unit(values: Floats) -> Floats:
    return values / (values.max() or 1)
