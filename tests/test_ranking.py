"""The list kernels against plain sorting."""

import numpy as np
import pytest

from surepick import ranking


def plain_choice(items, p_like, chances, keep_order, length, cut):
    for floor in cut.floors:
        places = [at for at in range(len(items)) if items[at] and p_like[at] >= floor]
        if not keep_order:
            places.sort(key=lambda at: -chances[at] * (p_like[at] - floor))
        places = places[:length]
        if not places or np.average(1 - p_like[places], weights=chances[places]) <= cut.budget:
            break
    return places + [-1] * (length - len(places))


@pytest.mark.parametrize("keep_order", [False, True])
@pytest.mark.parametrize("cut", [ranking.Cut(), ranking.Cut(np.linspace(0, 0.75, 7), 0.26)])
def test_choosing_matches_plain_sorting(keep_order, cut):
    rng = np.random.default_rng(0)
    items = rng.integers(4, size=(200, 12), dtype=np.int32)
    p_like, chances = (rng.integers(1, 9, (2, 200, 12)) / 8).astype(np.float32)
    chosen = ranking.choose(items, p_like, chances, keep_order, 5, cut)
    expected = [
        plain_choice(*row, keep_order, 5, cut) for row in zip(items, p_like, chances, strict=True)
    ]
    assert chosen.tolist() == expected


@pytest.mark.parametrize("count", [1, 7, 60])
def test_the_best_items_match_plain_sorting(count):
    rng = np.random.default_rng(count)
    scores, allowed = rng.integers(9, size=50).astype(np.float32), rng.random(50) < 0.7
    allowed[0] = False
    expected = sorted(np.flatnonzero(allowed), key=lambda item: -scores[item])[:count]
    assert ranking.best_items(scores, allowed, count).tolist() == expected
