import re
from html.parser import HTMLParser

import pytest

from surepick import SurepickError, evaluate
from surepick.data.synthetic import synthetic_ratings
from surepick.evaluation import compare
from tests.evaluation.outside_models import Constant, ItemMean

pytest.importorskip("jinja2")
pytest.importorskip("matplotlib")

RATINGS = synthetic_ratings(4000, 120, 100)
AWKWARD = '<script>alert("$x^$")</script> & {{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.source = path.read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    @property
    def charts(self):
        return [value for name, value in self.attributes if name == "aria-label"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    models = {AWKWARD: "bias", "flat": Constant(3.0)}
    return evaluate(RATINGS, models, like=3, intervals=True, report=path), Page(path)


def test_the_page_has_the_tables_figures_and_four_charts(written):
    table, page = written
    assert len(page.charts) == page.tags.count("svg") == 4
    for row in table.to_dicts():
        assert "{rmse:.4f}{rmse_low:.4f} – {rmse_high:.4f}".format(**row) in page.text
        assert f"{row['coverage']:.1%}" in page.text
    assert f"+{table['rmse'][1] - table['rmse'][0]:.4f}" in page.text
    assert ("class", "best") in page.attributes
    assert ("class", "worse") in page.attributes


def test_labels_stay_text(written):
    _, page = written
    assert f"Paired differences from {AWKWARD}" in page.text
    assert "script" not in page.tags


def test_nothing_is_loaded_from_elsewhere(written):
    _, page = written
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    links += re.findall(r"url\((.*?)\)", page.source)
    assert links
    assert all(link.startswith("#") for link in links)
    assert "@import" not in page.source


def test_a_tie_is_not_called_a_lead(tmp_path):
    compare(RATINGS, ["bias", "bias"], "loo", report=tmp_path / "tie.html")
    page = Page(tmp_path / "tie.html")
    assert "cannot tell the two apart" in page.text
    assert ("class", "best") not in page.attributes
    assert page.charts == ["Accuracy against time", "Error by user activity"]


@pytest.mark.parametrize("split", ["random", "loo"])
def test_a_viewing_history_shows_no_errors(split, tmp_path):
    views = RATINGS.to_polars().select("user", "item")
    evaluate(views, "bias", split, report=tmp_path / "views.html")
    page = Page(tmp_path / "views.html")
    assert "viewing history" in page.text
    assert "RMSE" not in page.text
    assert ("nDCG" in page.text) == (split == "random")


@pytest.mark.parametrize("name", ["missing/report.html", "ratings.csv"])
def test_a_bad_path_is_refused_before_anything_is_read(name, tmp_path):
    with pytest.raises(SurepickError, match=f"report.*{name}"):
        evaluate("no such file", ItemMean(), report=tmp_path / name)
