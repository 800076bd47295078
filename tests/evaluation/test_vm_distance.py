import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import sets
from surepick import Ratings
from surepick.data.synthetic import synthetic_ratings
from surepick.evaluation.papers import vm_distance
from surepick.evaluation.papers.vm_search import best_trial, leave_one_out, own_neighbour, trial
from surepick.messages import SurepickError
from surepick.models.baselines import item_based
from surepick.models.mdistance import model as m_distance
from surepick.models.registry import model
from tests.models import plain_twins as plain


@pytest.fixture(scope="module")
def ratings():
    return synthetic_ratings(1_500, 40, 60)


@pytest.fixture(scope="module")
def tables(ratings):
    return vm_distance.reproduce(ratings)


def test_each_methods_settings_give_the_errors_beside_them(ratings, tables):
    main, data = next(iter(tables.values())), ratings.interactions()
    assert main["model"].to_list() == list(vm_distance.PRINTED)
    for row in main.iter_rows(named=True):
        errors = (
            leave_one_out(model(f"{row['model']}:{row['settings']}"), data).clip(1, 5) - data.values
        )
        assert row["mae"] == pytest.approx(np.abs(errors).mean())
        assert row["rmse"] == pytest.approx(np.sqrt(np.square(errors).mean()))


def test_the_search_ends_where_no_single_change_helps(ratings):
    data = ratings.interactions()
    best = best_trial("wvmbr-u", data)
    for setting, values in vm_distance.SWEEPS.items():
        assert best.mae == min(
            trial("wvmbr-u", {**best.settings, setting: v}, data).mae for v in values
        )


def test_other_data_gets_none_of_the_papers_figures(tables):
    assert not [name for table in tables.values() for name in table.columns if "printed" in name]


def test_movielens_is_recognised_and_a_part_of_it_is_not(shared):
    whole = sets.whole("ml-100k")
    assert vm_distance._is_movielens_100k(whole)
    assert not vm_distance._is_movielens_100k(whole.take(np.arange(99_999)))


def test_the_diagnostic_counts_the_held_out_rating_among_its_neighbours():
    data = plain.interactions({(1, 1): 5, (1, 2): 2, (2, 1): 3, (2, 2): 4}, (1, 5))
    assert_allclose(leave_one_out(model("mbr:delta=4"), data), [2, 5, 4, 3])
    assert_allclose(own_neighbour(model("mbr:delta=4"), data), [3.5, 3.5, 3.5, 3.5])
    assert_allclose(own_neighbour(model("vmbr-u:delta=9"), data), [4, 3, 4, 3])
    assert_allclose(own_neighbour(model("evmbr:delta=9"), data), [3.75, 3.25, 3.75, 3.25])


def test_the_figures_plot_their_tables(tables):
    headings = vm_distance.BY_DELTA, vm_distance.TIME_BY_DELTA, vm_distance.BY_SIGMA
    for axes, heading in zip(vm_distance.draw(tables).axes, headings, strict=True):
        assert_allclose(axes.lines[0].get_xydata(), tables[heading].to_numpy()[:, [0, 2]])


def test_ratings_with_no_error_to_measure_are_refused(ratings):
    with pytest.raises(SurepickError, match="Every rating is 1"):
        vm_distance.reproduce(Ratings.build(ratings.to_polars().with_columns(rating=1.0)))
    with pytest.raises(SurepickError, match="at least 2 ratings"):
        vm_distance.reproduce(ratings.take(np.arange(1)))


def test_a_method_that_refuses_a_long_row_is_left_out(ratings, monkeypatch, caplog):
    monkeypatch.setattr(item_based, "LONGEST_HISTORY", 5)
    monkeypatch.setattr(m_distance, "LONGEST_WITH_QUARTILES", 5)
    tables = vm_distance.reproduce(ratings)
    assert len(tables[vm_distance.METHODS]) == 9
    assert vm_distance.QUARTILES not in tables
    assert "slope-one compares every pair" in caplog.text
    assert caplog.text.count("With quartiles") == 1
