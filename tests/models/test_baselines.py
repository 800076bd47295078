import numpy as np
import pandas as pd
import pytest
import surprise
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from surepick.data.synthetic import synthetic_ratings
from surepick.messages import SurepickError
from surepick.models.registry import model
from tests.models import plain_twins as plain


def check_against(twin, name, rating_set, **chosen):
    ours, pairs = model(name, **chosen), plain.every_pair()
    ours.fit(plain.interactions(*rating_set))
    expected = [twin(rating_set[0], user, item, **chosen) for user, item in pairs.T]
    assert_allclose(ours.predict(*pairs), expected, atol=1e-8)


@settings(max_examples=20)
@given(plain.rating_sets(), st.integers(1, 20), st.integers(1, 20))
def test_bias_matches_its_plain_twin(rating_set, of_items, of_users):
    check_against(plain.bias, "bias", rating_set, item_damping=of_items, user_damping=of_users)


@settings(max_examples=20)
@given(plain.rating_sets(), st.integers(1, 3))
def test_slope_one_matches_its_plain_twin(rating_set, min_support):
    check_against(plain.slope_one, "slope-one", rating_set, min_support=min_support)


@pytest.mark.parametrize("name", ["knn-cosine", "knn-pearson"])
@settings(max_examples=20)
@given(plain.rating_sets(), st.sampled_from([1, 2, 3, 40]), st.integers(1, 3))
def test_knn_matches_its_plain_twin(name, rating_set, k, min_support):
    def twin(*query, **chosen):
        return plain.knn(*query, centred=name == "knn-pearson", **chosen)

    check_against(twin, name, rating_set, k=k, min_support=min_support)


@pytest.fixture(scope="module")
def shared_task():
    """Our data, the same for Surprise, and pairs that neither has a rating for."""
    data = synthetic_ratings(8_000, 150, 200).interactions()
    table = pd.DataFrame({"user": data.users, "item": data.items, "rating": data.values})
    theirs = surprise.Dataset.load_from_df(table, surprise.Reader()).build_full_trainset()
    rng = np.random.default_rng(0)
    users, items = rng.choice(data.users, 2_000), rng.choice(data.items, 2_000)
    unrated = data.by_user.positions(users, items) < 0
    return data, theirs, users[unrated], items[unrated]


@pytest.mark.parametrize("similarity", ["cosine", "pearson"])
@pytest.mark.parametrize(("k", "min_support"), [(40, 1), (5, 4)])
def test_knn_agrees_with_surprise(shared_task, similarity, k, min_support):
    data, trainset, users, items = shared_task
    options = {"name": similarity, "user_based": False, "min_support": min_support}
    peer = surprise.KNNBasic(k=k, sim_options=options, verbose=False).fit(trainset)
    peer.sim = peer.sim.round(12)  # Otherwise rounding error decides among equal similarities.
    theirs = [peer.predict(*pair) for pair in zip(users, items, strict=True)]
    voted = np.array([not answer.details["was_impossible"] for answer in theirs])

    ours = model(f"knn-{similarity}", k=k, min_support=min_support)
    ours.fit(data)
    assert voted.sum() > 500
    assert_allclose(ours.predict(users, items)[voted], np.array([a.est for a in theirs])[voted])


def test_slope_one_agrees_with_surprises_deviations(shared_task):
    """Surprise predicts with the unweighted form, so its counts are applied here."""
    data, trainset, users, items = shared_task
    peer = surprise.SlopeOne().fit(trainset)
    expected = []
    for user, item in zip(users, items, strict=True):
        voters, values = map(np.array, zip(*trainset.ur[trainset.to_inner_uid(user)], strict=True))
        target = trainset.to_inner_iid(item)
        votes = values + np.nan_to_num(peer.dev[target, voters])
        expected.append(np.average(votes, weights=peer.freq[target, voters]))

    ours = model("slope-one")
    ours.fit(data)
    assert_allclose(ours.predict(users, items), expected)


@pytest.mark.parametrize(
    "spec", ["bias:item_damping=0", "knn-cosine:k=0", "slope-one:min_support=0"]
)
def test_bad_settings_are_named(spec):
    with pytest.raises(SurepickError, match=f"{spec.split(':')[1][:-2]} must be above 0, not 0"):
        model(spec)
