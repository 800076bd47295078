"""Fitting the first stage, and keeping it current between fits."""

from __future__ import annotations

import numpy as np

from surepick.arrays import Array, Indices, Offsets, Singles, padded
from surepick.data.interactions import Change, Interactions
from surepick.data.rows import Rows
from surepick.models.pick.head import FEWEST_PICKS, head_size, solve_head, stiffness
from surepick.models.pick.links import link, with_first_picks, without
from surepick.models.pick.tally import Learned
from surepick.models.pick.trails import item_totals, picks_of, trails, trends

POPULARITY_WEIGHT = 0.1
REACH = 3  # Picks this many places apart in time are adjacent.


def learn(data: Interactions) -> Learned:
    totals = item_totals(data)
    items = np.argsort(-totals[0], kind="stable").astype(np.int32)
    ranks = np.argsort(items).astype(np.int32)
    counts, activity, votes = totals[:, items]
    usual_activity = activity.sum() / max(counts.sum(), 1)

    size = head_size(counts)
    picked = trails(data, ranks)
    head, head_units = solve_head(picked, votes[:size])
    links = link(picked, counts, stiffness(votes), size, reach=0)
    adjacent = Rows.empty(data.n_items)
    if data.has_times:
        del picked
        picked = trails(data, ranks, in_time=True)
        adjacent = link(picked, counts, stiffness(counts), head=0, reach=REACH)

    return Learned(
        ranks=ranks,
        items=items,
        counts=counts.astype(np.float32),
        fitted_counts=counts.astype(np.float32),
        trends=trends(data)[items].astype(np.float32),
        activity=((activity + usual_activity) / (counts + 1)).astype(np.float32),
        head=head,
        head_units=head_units,
        links=links,
        adjacent=adjacent,
        tag_shares=_tag_shares(data, totals[0]),
        pick_worth=POPULARITY_WEIGHT / data.n_users,
        most_gained=0.0,
    )


def follow(model: Learned, before: Interactions, after: Interactions, change: Change) -> Learned:
    """`model` with the counts of `after`, and with links for items too new to have any."""
    if after.n_items > len(model.ranks):
        model = _grown(model, after.n_items)
    old, new = (_pairs(data, change.users, model.ranks) for data in (before, after))
    pickers, gained = np.divmod(_beyond(new, old), 2**32)
    lost = _beyond(old, new) % 2**32
    counts, links, adjacent = model.counts.copy(), model.links, model.adjacent
    np.add.at(counts, gained, np.float32(1))
    np.add.at(counts, lost, np.float32(-1))

    if (counts[lost] == 0).any():  # The links of such an item tell what one person picked.
        partners = links.select(lost[counts[lost] == 0]).packed().ids
        rows = np.union1d(old % 2**32, partners)
        links, adjacent = (without(table, rows, counts == 0) for table in (links, adjacent))
    young = model.fitted_counts[gained] < FEWEST_PICKS
    if young.any():
        picked = Rows.of(new >> 32, new % 2**32, len(change.users))
        links = with_first_picks(links, picked, pickers[young], gained[young], counts)

    tag_shares = model.tag_shares
    if len(after.tag_names) > len(tag_shares):
        tag_shares = _tag_shares(after, counts[model.ranks])
    most_gained = (counts[gained] - model.fitted_counts[gained]).max(initial=model.most_gained)
    return model._replace(
        counts=counts,
        links=links,
        adjacent=adjacent,
        tag_shares=tag_shares,
        most_gained=float(most_gained),
    )


def _pairs(data: Interactions, users: Indices, ranks: Indices) -> Offsets:
    """Each pick's position in `users` and its rank, as one ascending number."""
    owners, items, _ = picks_of(data, users[users < data.n_users])
    return np.sort(owners.astype(np.int64) << 32 | ranks[items])


def _beyond(pairs: Offsets, others: Offsets) -> Offsets:
    """`np.setdiff1d` of ascending numbers, in a fifth of its time."""
    alone: Offsets = pairs[others.searchsorted(pairs) == others.searchsorted(pairs, "right")]
    return alone


def _grown(model: Learned, n_items: int) -> Learned:
    new = np.arange(len(model.ranks), n_items, dtype=np.int32)
    return model._replace(
        ranks=np.concatenate([model.ranks, new]),
        items=np.concatenate([model.items, new]),
        counts=padded(model.counts, n_items),
        fitted_counts=padded(model.fitted_counts, n_items),
        trends=padded(model.trends, n_items),
        activity=padded(model.activity, n_items, model.activity[model.ranks[0]]),
        links=model.links.replaced(new[:0], Rows.empty(0), n_items),
        adjacent=model.adjacent.replaced(new[:0], Rows.empty(0), n_items),
    )


def _tag_shares(data: Interactions, counts: Array) -> Singles:
    tags = data.tags.packed()
    picks = np.bincount(tags.ids, counts[tags.owners()], len(data.tag_names))
    return np.asarray((picks + 1) / (counts.sum() + 2), np.float32)
