"""Each user's most frequent tags, and how far an item's tags overlap them.

A profile is worked out from the user's row when it is asked for. That costs one pass over the
row, and leaves nothing to go stale when ratings or tags change.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surepick.arrays import Indices, Offsets
from surepick.data.rows import Rows
from surepick.kernels import kernel

_COUNT, _LIKING = range(2)


class Profiling(NamedTuple):
    """How profiles are made. Equally frequent tags go by the user's ratings, then by name."""

    tags: Rows
    alphabet: Offsets  # Each tag's place among the sorted names.
    k: int
    sparse_below: int  # A shorter history gets one tag.
    ticks_per_point: float
    view_ticks: int  # What an item with no rating adds to its tags' liking.


class Profiles(NamedTuple):
    """Row `r` is `tags[r, :sizes[r]]`, the most frequent first."""

    tags: Indices
    sizes: Indices


def profiles_of(rated: Rows, seen: Rows, how: Profiling) -> Profiles:
    profiles = Profiles(np.zeros((rated.n_rows, how.k), np.int32), np.empty(rated.n_rows, np.int32))
    _fill_profiles(rated, seen, how, *_scratch(how), profiles)
    return profiles


def similarities(profiles: Profiles, rows: Indices, items: Indices, tags: Rows) -> Indices:
    """How many tags each item shares with the profile in its row."""
    shared = np.zeros(len(rows), np.int32)
    _fill_similarities(profiles, rows, items, tags, shared)
    return shared


def held_out_overlaps(rated: Rows, seen: Rows, how: Profiling) -> tuple[Indices, Indices]:
    """Per rating, the similarity to the profile made without it, and that profile's size."""
    shared, sizes = np.zeros((2, rated.counts.sum()), np.int32)
    ranked, profile = np.empty((2, len(how.alphabet)), np.int32)
    _fill_held_out(rated, seen, how, *_scratch(how), ranked, profile, shared, sizes)
    return shared, sizes


def _scratch(how: Profiling) -> tuple[Offsets, Indices]:
    """A tally per tag, which kernels leave at zero, and room to list the tags met."""
    return np.zeros((len(how.alphabet), 2), np.int64), np.empty(len(how.alphabet), np.int32)


@kernel
def _tally(rated: Rows, seen: Rows, user: int, how: Profiling, tally: Offsets, met: Indices) -> int:
    """Add up the tags of one history, list them in `met`, and return how many there are."""
    tags, n_met = how.tags, 0
    for rows, is_rated in ((rated, True), (seen, False)):
        for at in range(rows.starts[user], rows.stops[user]):
            item = rows.ids[at]
            liking = round(rows.values[at] * how.ticks_per_point) if is_rated else how.view_ticks
            for entry in range(tags.starts[item], tags.stops[item]):
                tag = tags.ids[entry]
                if tally[tag, _COUNT] == 0:
                    met[n_met] = tag
                    n_met += 1
                tally[tag, _COUNT] += 1
                tally[tag, _LIKING] += liking
    return n_met


@kernel
def _top(candidates: Indices, tally: Offsets, alphabet: Offsets, best: Indices) -> int:
    """Fill `best` with the leading candidates in order, and return how many there were."""
    size = 0
    for tag in candidates:
        if tally[tag, _COUNT] == 0:
            continue
        place = size
        while place > 0:
            other = best[place - 1]
            lead = tally[tag, _COUNT] - tally[other, _COUNT]
            if lead == 0:
                lead = tally[tag, _LIKING] - tally[other, _LIKING]
            if lead < 0 or (lead == 0 and alphabet[tag] > alphabet[other]):
                break
            if place < len(best):
                best[place] = other
            place -= 1
        if place < len(best):
            best[place] = tag
            size = min(size + 1, len(best))
    return size


@kernel
def _fill_profiles(
    rated: Rows, seen: Rows, how: Profiling, tally: Offsets, met: Indices, profiles: Profiles
) -> None:
    for user in range(len(rated.starts)):
        history = rated.stops[user] - rated.starts[user] + seen.stops[user] - seen.starts[user]
        width = 1 if history < how.sparse_below else how.k
        tags = met[: _tally(rated, seen, user, how, tally, met)]
        profiles.sizes[user] = _top(tags, tally, how.alphabet, profiles.tags[user][:width])
        for tag in tags:
            tally[tag, _COUNT] = tally[tag, _LIKING] = 0


@kernel
def _fill_similarities(
    profiles: Profiles, rows: Indices, items: Indices, tags: Rows, shared: Indices
) -> None:
    for pair in range(len(rows)):
        row, item, count = rows[pair], items[pair], 0
        for entry in range(tags.starts[item], tags.stops[item]):
            for place in range(profiles.sizes[row]):
                count += profiles.tags[row, place] == tags.ids[entry]
        shared[pair] = count


@kernel
def _fill_held_out(
    rated: Rows,
    seen: Rows,
    how: Profiling,
    tally: Offsets,
    met: Indices,
    ranked: Indices,
    profile: Indices,
    shared: Indices,
    sizes: Indices,
) -> None:
    starts, stops, rating = how.tags.starts, how.tags.stops, 0
    for user in range(len(rated.starts)):
        history = rated.stops[user] - rated.starts[user] + seen.stops[user] - seen.starts[user]
        width = 1 if history - 1 < how.sparse_below else how.k
        tags = met[: _tally(rated, seen, user, how, tally, met)]
        # Removing an item demotes only its own tags, so only that many others can move up.
        most_tags = 0
        for item in rated.ids[rated.starts[user] : rated.stops[user]]:
            most_tags = max(most_tags, stops[item] - starts[item])
        leaders = ranked[: _top(tags, tally, how.alphabet, ranked[: width + most_tags])]

        for at in range(rated.starts[user], rated.stops[user]):
            own = how.tags.ids[starts[rated.ids[at]] : stops[rated.ids[at]]]
            liking = round(rated.values[at] * how.ticks_per_point)
            for tag in own:
                tally[tag, _COUNT] -= 1
                tally[tag, _LIKING] -= liking
            sizes[rating] = _top(leaders[: width + len(own)], tally, how.alphabet, profile[:width])
            for tag in own:
                tally[tag, _COUNT] += 1
                tally[tag, _LIKING] += liking
                for place in range(sizes[rating]):
                    shared[rating] += profile[place] == tag
            rating += 1
        for tag in tags:
            tally[tag, _COUNT] = tally[tag, _LIKING] = 0
