"""Sparse weights between items, for all that the dense head leaves out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Floats, Indices, Mask, Offsets, Singles
from surepick.data.rows import Rows
from surepick.heap import entry, replace_least, unpacked
from surepick.kernels import in_blocks, kernel
from surepick.models.pick.trails import Trails

LINKS = 32
LINKS_PER_PICK = 4  # A rare item has few neighbours that are more than chance.
MOST_LINKS = 256  # What a row may grow to between fits.
PICKERS = 500  # Read for each item; with `COMPANIONS`, this keeps the fit linear.
COMPANIONS = 256  # Read from each picker.
PARTNERS = 32  # Linked to a new item by each of its picks.
LINK_WEIGHT = 0.6


class _Sightings(NamedTuple):
    """Where each item stands in the trails: row `k` of `places` is a user and an offset."""

    bounds: Offsets
    places: Indices


def link(trails: Trails, counts: Floats, stiffness: Floats, head: int, reach: int) -> Rows:
    """Each item's weights towards those picked with it more often than chance.

    Two picks count as together when at most `reach` apart in a trail, or at any distance if it
    is 0. Pairs within the first `head` ranks are left out.
    """
    n_items = len(counts)
    strides = (counts // PICKERS + 1).astype(np.int32)
    room = np.r_[0, np.cumsum(np.ceil(counts / strides), dtype=np.int64)]
    sightings = _Sightings(room, np.zeros((room[-1], 2), np.int32))
    _sight(trails, strides, sightings)
    shares = (counts / max(counts.sum(), 1)).astype(np.float32)
    scales = (stiffness**-0.5).astype(np.float32)

    def link_block(start: int, stop: int) -> tuple[Array, Indices, Singles]:
        best = np.zeros((stop - start, LINKS), np.int64)
        _neighbours(trails, sightings, shares, scales, head, reach, start, best)
        best = np.sort(best)[:, ::-1]
        best[np.arange(LINKS) >= LINKS_PER_PICK * counts[start:stop, None]] = 0
        best = np.take_along_axis(best, np.argsort(unpacked(best)[1]), axis=1)
        cosines, targets = unpacked(best)
        cosines *= (scales * strides)[start:stop, None]
        # Neighbours resemble each other too, so they repeat the same evidence. This is the ridge
        # solution if every two of them are as alike as the average one is to the item.
        total = cosines.sum(axis=1, keepdims=True)
        cosines -= total**2 / LINKS / (1 + total)
        kept = cosines > 0
        return np.nonzero(kept)[0].astype(np.int32) + start, targets[kept], cosines[kept]

    blocks = in_blocks(link_block, n_items, max(256, n_items // 64))
    sources, targets, cosines = map(np.concatenate, zip(*blocks, strict=True))
    del blocks
    links = Rows.of(sources, targets, n_items, cosines.astype(np.float64))
    # A link that both ends chose is worth more.
    returns = links.positions(targets, sources)
    cosines += cosines[returns] * (returns >= 0)
    links.values[:] = LINK_WEIGHT * cosines * scales[sources] / scales[targets]
    return links


def with_first_picks(
    links: Rows, picked: Rows, pickers: Array, ranks: Array, counts: Singles
) -> Rows:
    """Link each of `ranks`, both ways, to some of what its picker has in `picked`.

    Each pick spreads one unit of expected picks over the people who share those partners.
    """
    lengths = picked.counts[pickers]
    taken = np.minimum(lengths, PARTNERS)
    pick, step = np.nonzero(np.arange(PARTNERS) < taken[:, None])
    partners = picked.ids[picked.starts[pickers][pick] + step * lengths[pick] // taken[pick]]
    others = partners != ranks[pick]
    pick, partners = pick[others], partners[others]
    sources = np.concatenate([partners, ranks[pick]])
    targets = np.concatenate([ranks[pick], partners])
    gains = 1 / (np.tile(taken[pick], 2) * (counts[sources] + 10.0))

    rows, owners = np.unique(sources, return_inverse=True)
    old = links.select(rows).packed()
    keys = np.concatenate([old.owners(), owners]) << 32 | np.concatenate([old.ids, targets])
    keys, merged = np.unique(keys, return_inverse=True)
    sums = np.bincount(merged, np.concatenate([old.values, gains]))
    weights = sums.astype(np.float32).astype(np.float64)  # As the model file will hold them.
    owners = keys >> 32
    kept = np.ones(len(keys), np.bool_)
    if len(keys) and np.bincount(owners).max() > MOST_LINKS:
        places = np.arange(len(keys)) - np.searchsorted(owners, owners)
        kept[np.lexsort((-weights, owners))] = places < MOST_LINKS
    contents = Rows.of(owners[kept], keys[kept] & 0xFFFFFFFF, len(rows), weights[kept])
    return links.replaced(rows, contents, links.n_rows)


def without(links: Rows, rows: Array, dropped: Mask) -> Rows:
    """`links` with nothing to or from a `dropped` item in `rows`."""
    old = links.select(rows).packed()
    owners = old.owners()
    kept = ~(dropped[rows][owners] | dropped[old.ids])
    contents = Rows.of(owners[kept], old.ids[kept], len(rows), old.values[kept])
    return links.replaced(rows, contents, links.n_rows)


@kernel
def _sight(trails: Trails, strides: Indices, sightings: _Sightings) -> None:
    """Note every `strides[rank]`-th pick of each item. Places left over name the empty user 0."""
    met = np.zeros(len(strides), np.int32)
    for user in range(len(trails.votes)):
        for at in range(trails.bounds[user], trails.bounds[user + 1]):
            rank = trails.ranks[at]
            if met[rank] % strides[rank] == 0:
                place = sightings.bounds[rank] + met[rank] // strides[rank]
                sightings.places[place, 0] = user
                sightings.places[place, 1] = at - trails.bounds[user]
            met[rank] += 1


@kernel
def _neighbours(
    trails: Trails,
    sightings: _Sightings,
    shares: Singles,
    scales: Singles,
    head: int,
    reach: int,
    first: int,
    best: Offsets,
) -> None:
    """Fill a heap for each rank from `first` with its scaled excess of shared picks."""
    together = np.zeros(len(shares), np.float32)
    met = np.empty(len(shares) + 1, np.int32)
    for source in range(first, first + len(best)):
        n_met, total = 0, 0.0
        for sighting in range(sightings.bounds[source], sightings.bounds[source + 1]):
            user, offset = sightings.places[sighting, 0], sightings.places[sighting, 1]
            trail = trails.ranks[trails.bounds[user] : trails.bounds[user + 1]]
            step = 1 if reach else len(trail) // COMPANIONS + 1
            start = max(offset - reach, 0) if reach else offset % step
            stop = min(offset + reach + 1, len(trail)) if reach else len(trail)
            vote = np.float32(trails.votes[user] * step)
            total += trails.votes[user] * max(stop - start - 1, 0)
            for at in range(start, stop, step):
                target = np.uint32(trail[np.uint64(at)])
                met[np.uint64(n_met)] = target
                n_met += together[target] == 0
                together[target] += vote
        heap = best[source - first]
        for at in range(n_met):
            target = met[at]
            excess = together[target] - total * shares[target]
            together[target] = 0
            if excess > 0 and target != source and max(source, target) >= head:
                new = entry(np.float32(excess * scales[target]), np.int64(target))
                if new > heap[0]:
                    replace_least(heap, len(heap), new)
