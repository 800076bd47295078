import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest

import surepick
from surepick import Ratings, SurepickError
from surepick.data.interactions import Change
from surepick.data.rows import Rows
from surepick.models.hcf import fuzzy, lists
from surepick.models.hcf.conformal import Bags
from surepick.models.hcf.rules import DEFAULT_RULES
from surepick.models.registry import unfitted
from tests.models.hcf_twin import Twin

STAGES = ["cbf", "fuzzy", "hcf-crs"]
SCALES = {
    "stars": [1, 2, 3, 4, 5],
    "tenths": [0, 0.1, 0.2, 0.3, 0.7, 1],
    "signed": [-10, -3.25, 0, 4.17, 10],
    "all equal": [1],
    "views only": [],
}


def indices(*values):
    return np.array(values, np.int32)


def world(seed=0, values=SCALES["stars"], n_users=14, n_items=30):
    """Short histories over few tags, so that ties abound. Some items lack tags or ratings."""
    rng = np.random.default_rng(seed)
    tags = [list(rng.choice(list("abcdefg"), rng.integers(6), False)) for _ in range(n_items)]
    pairs = [
        (user, item)
        for user in range(n_users)
        for item in rng.choice(n_items - 3, rng.choice([1, 2, 3, 4, 9, 19]), False).tolist()
    ]
    table = pl.DataFrame(pairs, ["user", "item"], orient="row")
    viewed = rng.random(len(table)) < (0.2 if values else 1)
    rated = table.with_columns(rating=rng.choice(values or [0], len(table))).filter(~viewed)
    items = pl.DataFrame({"item": range(n_items), "tags": [list(map(str, row)) for row in tags]})
    return Ratings.build(rated, items, table.filter(viewed)).interactions()


def described(ratings, tags):
    table = pl.DataFrame(ratings, ["user", "item", "rating"], orient="row")
    items = pl.DataFrame({"item": list(tags), "tags": [text.split() for text in tags.values()]})
    return Ratings.build(table, items, scale=(1, 5)).interactions()


def fitted(spec, data, **settings):
    model = surepick.model(spec, **settings)
    model.fit(data)
    return model


def every_pair(data):
    return np.indices((data.n_users, data.n_items), np.int32).reshape(2, -1)


def listed(model, user):
    order = model.list_order(indices(user))[0]
    return [item for item in np.argsort(-order, kind="stable") if order[item] > -np.inf]


def answers(model, data):
    pairs = every_pair(data)
    columns = model.columns(*pairs) if hasattr(model, "columns") else {}
    order = model.list_order(np.arange(data.n_users, dtype=np.int32))
    return {"predicted": model.predict(*pairs), "order": order, **columns}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"k": 1, "epsilon": 0.5},
        {"k": 5, "sparse_below": 2, "epsilon": 0.2},
        {"k": 99, "sparse_below": 0, "epsilon": 0},
        {"dissimilarity": "outside", "epsilon": 0.75},
    ],
    ids=str,
)
def test_every_stage_agrees_with_the_five_algorithms(scale, settings):
    data = world(len(str(settings)), SCALES[scale])
    twin, items = Twin(data, **settings), range(data.n_items)
    unused = {"cbf": {"epsilon", "dissimilarity"}, "fuzzy": {"epsilon"}, "hcf-crs": set()}
    for stage in STAGES:
        model = fitted(
            stage, data, **{key: settings[key] for key in settings.keys() - unused[stage]}
        )
        got = {name: row.reshape(data.n_users, -1) for name, row in answers(model, data).items()}
        for user in range(data.n_users):
            rate = twin.mean if stage == "cbf" else partial(twin.rating, twin.profile(user))
            ratings = [float(rate(item)) for item in items]
            np.testing.assert_allclose(got["predicted"][user], ratings, atol=1e-7)
            assert (np.diff(got["predicted"][user, listed(model, user)]) <= 0).all()
            assert listed(model, user) == twin.listed(stage, user)
            np.testing.assert_array_equal(got["order"][user], model.list_order(indices(user))[0])
            if stage == "hcf-crs":
                assert list(got["p_value"][user]) == list(map(float, twin.p_values(user)))


def test_the_papers_worked_p_values_and_regions():
    scores = np.array([[0, 0, 0, 1, 2, 0], [0, 0, 0, 0, 1, 0], [0, 0, 0, 1, 0, 0]])
    labels, new = np.array([1, 2, 3]), np.array([1, 0, 1])
    bags = Bags(indices(0, 1, 2).repeat(6), scores.ravel(), 3)
    assert list(bags.p_values(indices(0, 1, 2), new)) == [3 / 7, 1, 2 / 7]
    regions = [set(labels[new <= bags.limits(epsilon)]) for epsilon in (0, 0.3, 0.5)]
    assert regions == [{1, 2, 3}, {1, 2}, {2}]


def test_limits_agree_with_p_values_where_epsilon_is_a_possible_p():
    rows, scores = (part.astype(np.int32) for part in np.tril_indices(120, -1))
    bags = Bags(rows, scores, 120)
    for epsilon in np.arange(100) / 100:
        within = scores + 1 <= bags.limits(epsilon)[rows]
        np.testing.assert_array_equal(within, bags.p_values(rows, scores + 1) > epsilon)


@pytest.mark.parametrize(("kind", "dissimilarity"), [("outside", 1), ("symmetric", 3)])
def test_the_papers_worked_features(kind, dissimilarity):
    tags = {1: "Animation", 2: "Comedy", 3: "Action", 4: "Comedy Drama"}
    data = described([(1, 1, 3), (1, 2, 3), (1, 3, 3)], tags)
    text = f"""FUNCTION_BLOCK VAR_INPUT similarity: REAL; dissimilarity: REAL; END_VAR
        VAR_OUTPUT rating: REAL; END_VAR FUZZIFY similarity TERM it := TRIAN 0 1 2; END_FUZZIFY
        FUZZIFY dissimilarity TERM it := TRIAN {f"{dissimilarity} " * 3}; END_FUZZIFY
        DEFUZZIFY rating TERM hit := TRIAN 3.5 4 4.5; END_DEFUZZIFY RULEBLOCK
        RULE 1: IF similarity IS it AND dissimilarity IS it THEN rating IS hit;
        END_RULEBLOCK END_FUNCTION_BLOCK"""
    model = fitted("fuzzy", data, dissimilarity=kind, rules_text=text)
    # No rule fires for item 1 and there is no DEFAULT, which gives the bottom of the scale.
    assert model.predict(indices(1, 1), indices(4, 1)) == pytest.approx([4, 1])


@pytest.mark.parametrize("stage", STAGES)
def test_one_rating_is_enough_and_an_unrated_item_is_listed_between_better_and_worse(stage):
    ratings = [(1, 1, 4), (2, 2, 2), (2, 3, 5), (2, 4, 3)]
    data = described(ratings, {1: "noir", 2: "noir", 3: "noir", 4: "farce", 5: "noir"})
    assert listed(fitted(stage, data), 1) == [3, 1, 5, 2]


def test_a_tie_in_a_profile_goes_to_the_better_rated_tag_and_then_by_name():
    ratings = [(1, 1, 2), (1, 2, 5), (2, 1, 5), (2, 2, 2), (3, 1, 4), (3, 2, 4)]
    model = fitted("cbf", described(ratings, {1: "farce", 2: "noir"}))
    assert [listed(model, user) for user in (1, 2, 3)] == [[2], [1], [1]]


@pytest.mark.parametrize("stage", STAGES)
def test_someone_with_no_history_gets_item_means_and_the_best_rated_first(stage):
    model = fitted(stage, described([(1, 1, 2), (1, 2, 5), (1, 3, 4)], {1: "a", 2: "b", 3: ""}))
    assert listed(model, 0) == [2, 3, 1]
    means = [2, 5] if stage == "cbf" else [(own + 5 * 11 / 3) / 6 for own in (2, 5)]
    assert model.predict(indices(0, 0), indices(1, 2)) == pytest.approx(means)


@pytest.mark.parametrize("stage", STAGES)
def test_without_tags_fit_says_what_to_pass(stage):
    with pytest.raises(SurepickError, match=f"{stage} needs item tags.*items=.*--items"):
        fitted(stage, described([(1, 1, 3)], {1: "a"}).retagged(Rows.empty(2), ()))


@pytest.mark.parametrize(
    "setting", ["k=0", "sparse_below=-1", "epsilon=1", "epsilon=-0.1", "dissimilarity=jaccard"]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(SurepickError, match=f"setting {setting.split('=')[0]} must be"):
        surepick.model(f"hcf-crs:{setting}")


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("scale", ["stars", "tenths", "views only"])
def test_leave_one_out_equals_fitting_without_each_rating(stage, scale):
    data = world(3, SCALES[scale])
    expected = []
    for user, item in zip(data.users[:, None], data.items[:, None], strict=True):
        without, _ = data.edited(user, item, np.zeros(1), np.zeros(1), data.n_users, erase=True)
        expected.extend(fitted(stage, without).predict(user, item))
    np.testing.assert_allclose(fitted(stage, data).leave_one_out(), expected, atol=1e-9)


@pytest.mark.parametrize("stage", STAGES)
def test_updates_equal_a_fresh_fit_and_leave_the_old_model_alone(stage):
    data, rng = world(1, SCALES["tenths"]), np.random.default_rng(0)
    model = fitted(stage, data)
    for step in range(9):
        old, old_data, old_answers = model, data, answers(model, data)
        retagged = indices()
        if step % 3 == 0:  # A new item, and a new tag that sorts first.
            retagged, names = indices(step + 1, data.n_items), (*data.tag_names, f"A{9 - step}")
            rows = Rows.of(indices(0, 0, 1), indices(1, len(names) - 1, len(names) - 1), 2)
            data = data.retagged(data.tags.replaced(retagged, rows, data.n_items + 1), names)
        users = rng.choice(np.arange(1, data.n_users + 1, dtype=np.int32), 8, False)
        items = rng.integers(1, data.n_items, 8, np.int32)
        values, erase = rng.choice([0.1, 0.2, 0.7, np.nan], 8), step % 3 == 2
        if erase:
            users, items = data.users[::5], data.items[::5]
            values = np.zeros(len(users))
        times = np.full(len(users), np.nan)
        data, change = data.edited(users, items, values, times, data.n_users + 1, erase=erase)
        model = model.updated(data, change._replace(retagged=retagged))
        np.testing.assert_equal(answers(model, data), answers(fitted(stage, data), data))
        np.testing.assert_equal(answers(old, old_data), old_answers)


def test_retagging_extends_the_table_of_ratings():
    data = described([(1, 1, 4)], {1: "a", 2: "a"})
    rows = Rows.of(indices(0, 0, 0, 0), indices(0, 1, 2, 3), 1)
    after = data.retagged(data.tags.replaced(indices(2), rows, 3), tuple("abcd"))
    model = fitted("fuzzy", data).updated(after, Change(indices(), indices(), indices(2)))
    assert model.predict(indices(1), indices(2)) == pytest.approx([2.2])


@pytest.mark.parametrize("stage", STAGES)
def test_a_folded_in_history_answers_as_its_owner_does(stage):
    data, owners = world(2), indices(0, 7, 3, 5)
    people = replace(data, by_user=data.by_user.select(owners), seen=data.seen.select(owners))
    model = fitted(stage, data)
    for name, got in answers(model.fold_in(people), people).items():
        expected = answers(model, data)[name].reshape(data.n_users, -1)[owners]
        np.testing.assert_array_equal(got.reshape(4, -1), expected)


@pytest.mark.parametrize("spec", ["cbf", "fuzzy", "hcf-crs:dissimilarity=outside"])
def test_explanations_add_up(spec):
    data = world(4, n_users=7)
    model, pairs = fitted(spec, data), every_pair(data)
    for user, item, predicted in zip(*pairs, model.predict(*pairs), strict=True):
        why = model.explain(user, item)
        total = why.baseline + why.item_effects.sum() + why.tag_effects.sum()
        assert total == pytest.approx(predicted)
        assert set(why.items) <= set(data.by_user.ids[data.by_user.span(user)])


def test_an_explanation_names_the_tags_and_the_ratings_behind_them():
    data = described([(1, 1, 4), (1, 2, 4), (1, 3, 4)], {1: "a", 2: "a b", 3: "c", 4: "a b x y"})
    why = fitted("fuzzy", data).explain(1, 4)
    tags = dict(zip(np.take(data.tag_names, why.tags), why.tag_effects, strict=True))
    assert why.baseline == pytest.approx(2.2)
    assert tags == pytest.approx({"a": 0.5, "b": 0.5} | dict.fromkeys("cxy", -0.8 / 3))
    assert dict(zip(why.items, why.item_effects, strict=True)) == pytest.approx({1: 0.25, 2: 0.75})


def test_answers_do_not_depend_on_blocks_of_pairs(monkeypatch):
    data = world(5)
    model, pairs = fitted("hcf-crs", data), every_pair(data)
    whole, shuffled = answers(model, data), np.random.default_rng(0).permutation(pairs.shape[1])
    monkeypatch.setattr(fuzzy, "_PAIRS", 17)
    users, items = pairs[:, shuffled]
    np.testing.assert_array_equal(model.predict(users, items), whole["predicted"][shuffled])
    np.testing.assert_array_equal(
        model.columns(users, items)["p_value"], whole["p_value"][shuffled]
    )
    assert len(model.predict(indices(), indices())) == 0
    assert len(model.columns(indices(), indices())["p_value"]) == 0


def test_levels_stay_in_order_when_places_run_short(monkeypatch):
    data = world(6)
    model = fitted("fuzzy", data)
    monkeypatch.setattr(lists, "_PLACES", 12)
    for user in filter(Twin(data).profile, range(data.n_users)):
        items = indices(*listed(model, user))
        assert set(items) == set(Twin(data).listed("fuzzy", user))
        assert (np.diff(model.predict(np.full_like(items, user), items)) <= 0).all()


def own_rules(tmp_path, **replacements):
    text = DEFAULT_RULES.read_text()
    for old, new in replacements.items():
        text = text.replace(old, new)
    (tmp_path / "own.fcl").write_text(text)
    return tmp_path / "own.fcl"


def test_settings_hold_the_rules_and_no_path(tmp_path):
    data, path = world(), own_rules(tmp_path, **{"IS excellent": "IS poor"})
    model = fitted(f"hcf-crs:rules={path}", data)
    path.unlink()
    settings = json.loads(json.dumps(model.settings))
    assert not set(settings) & set(model.path_settings)
    assert (
        model.predict(*every_pair(data)) < fitted("fuzzy", data).predict(*every_pair(data))
    ).any()
    restored, refitted = surepick.model("hcf-crs", **settings), unfitted(model)
    restored.restore(model.state(), data)
    refitted.fit(data)
    np.testing.assert_equal(answers(restored, data), answers(model, data))
    np.testing.assert_equal(answers(refitted, data), answers(model, data))


def test_text_is_never_taken_for_a_path():
    with pytest.raises(SurepickError, match="line 1"):
        fitted("fuzzy", world(), rules_text=str(DEFAULT_RULES))


def test_only_scale_share_stretches(tmp_path, caplog):
    path = own_rules(tmp_path, scale_share="rating")
    data = world(values=SCALES["signed"])
    users, items = every_pair(data)[:, data.n_items :]
    assert set(fitted("fuzzy", data).predict(users, items).round(9)) >= {-4, 2, 6}
    assert set(fitted("fuzzy", data, rules=path).predict(users, items).round(9)) >= {0.3, 0.6, 0.8}
    assert not caplog.text
    fitted("fuzzy", world(), rules=path)
    assert "outside 1 to 5" in caplog.text


def test_own_rules_order_a_viewing_history(tmp_path):
    data = world(values=[])
    own = fitted("hcf-crs", data, rules=own_rules(tmp_path, scale_share="rating"))
    np.testing.assert_equal(answers(own, data), answers(fitted("hcf-crs", data), data))


def test_unusable_rules_name_their_file(tmp_path):
    with pytest.raises(SurepickError, match=r"Cannot read the rules in .*absent\.fcl"):
        surepick.model("fuzzy", rules=tmp_path / "absent.fcl")
    with pytest.raises(SurepickError, match=r"own\.fcl, line \d+: the variable 'distance'"):
        surepick.model("fuzzy", rules=own_rules(tmp_path, dissimilarity="distance"))
    with pytest.raises(SurepickError, match=r"own\.fcl: over 200,000 characters"):
        surepick.model("fuzzy", rules=own_rules(tmp_path, REAL="REAL" + " " * 70_000))


@pytest.mark.parametrize("shares", [np.zeros((0, 3)), np.zeros(3), np.full((2, 2), np.nan)])
def test_a_damaged_table_is_refused(shares):
    with pytest.raises(SurepickError, match="damaged"):
        surepick.model("fuzzy").restore({"rules": "", "shares": shares}, world())


def test_lark_is_imported_only_to_parse():
    code = "import sys, surepick; surepick.model('hcf-crs'); sys.exit('lark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
