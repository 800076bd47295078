"""A study as one HTML page that needs no other file."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surepick.data.writing import replacing
from surepick.evaluation.metrics import HIGHER
from surepick.evaluation.study import Study
from surepick.messages import SurepickError, require


class Column(NamedTuple):
    heading: str
    is_share: bool
    meaning: str

    def show(self, value: float, signed: bool = False) -> str:
        sign = "+" if signed else ""
        if not self.is_share:
            return f"{value:{sign}.4f}".replace("-", "−")
        return f"{100 * value:{sign}.1f}".replace("-", "−") + ("" if signed else "%")


class Cell(NamedTuple):
    value: str
    detail: str = ""
    mark: str = ""  # A class of the page's style sheet.


_SECTIONS = {
    "Predictions": {
        "rmse": Column("RMSE", False, "Root mean squared error of the predicted rating."),
        "mae": Column("MAE", False, "Mean absolute error of the predicted rating."),
        "mae_median": Column("MAE of median", False, "The same for the predicted median."),
        "precision": Column(
            "Precision", True, "Of the ratings predicted as liked, those that were."
        ),
        "recall": Column("Recall", True, "Of the liked ratings, those predicted as liked."),
        "f_measure": Column("F-measure", True, "The harmonic mean of precision and recall."),
    },
    "Confidence": {
        "coverage": Column("Coverage", True, "Ratings that fell inside their interval."),
        "width": Column("Width", False, "The mean width of the intervals."),
        "calibration_error": Column(
            "Calibration error", True, "The gap between claimed and real liking, over ten bins."
        ),
        "listed_calibration_error": Column(
            "On listed items", True, "The calibration error on listed items that were rated."
        ),
        "log_loss": Column("Log-loss", False, "Log-loss of the claimed chance of liking."),
        "rating_log_loss": Column("Rating log-loss", False, "The same for the exact rating."),
    },
    "Lists": {
        "ndcg": Column("nDCG", False, "How high the liked test items stand, from 0 to 1."),
        "precision_at_n": Column("Precision at n", True, "Places that hold a liked test item."),
        "recall_at_n": Column("Recall at n", True, "Liked test items that were listed."),
        "catalogue_coverage": Column("Catalogue", True, "Items that were listed for someone."),
        "novelty": Column("Novelty", False, "How rare the listed items are, in bits."),
        "realised_risk": Column(
            "Realised risk",
            True,
            "Of the items listed under the promise and rated, those disliked.",
        ),
        "fill": Column("Fill", True, "Places that could be filled under the promise."),
    },
}
_COLUMNS = {name: column for section in _SECTIONS.values() for name, column in section.items()}
_PAIRED = ("rmse", "mae", "f_measure", "width", "log_loss", "ndcg", "recall_at_n")


def check_ready(path: str | Path) -> None:
    """Refuse before the long work, not after it."""
    require("jinja2", "report")
    require("matplotlib", "report")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise SurepickError(f"The report is a web page, so its name must end in .html: {path}")
    if (target := Path(path).expanduser()).is_dir() or not target.parent.is_dir():
        raise SurepickError(
            f"Cannot write the report to {path}. Name a file in an existing folder."
        )


def write(study: Study, path: str | Path, source: str | None) -> None:
    """`source` names the ratings."""
    from jinja2 import Environment, StrictUndefined

    from surepick.evaluation import charts

    drawings = (
        charts.accuracy_against_time,
        charts.error_by_activity,
        charts.reliability,
        charts.promised_against_realised,
    )
    pages = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = files("surepick.evaluation").joinpath("report.html").read_text("utf-8")
    ranked = _ranked(study, study.headline)
    page = pages.from_string(template).render(
        study=study,
        source=source,
        facts=_facts(study),
        looks={label: charts.Look.of(number) for number, label in enumerate(study.outcomes)},
        findings=list(_findings(study)),
        tables=dict(_tables(study)),
        orders=_orders(study),
        leader=ranked[0] if ranked else None,
        differences=_differences(study, ranked),
        charts={draw.__name__: charts.svg(draw, study) for draw in drawings},
        notes=study.notes(intervals=True),
        columns=[_COLUMNS[name] for name in _COLUMNS if _ranked(study, name)],
    )
    with replacing(path) as aside:
        aside.write_text(page, "utf-8")


def _facts(study: Study) -> dict[str, str]:
    rows, scale = study.rows, study.rows.scale
    facts = {
        "ratings" if scale.span else "views": f"{len(rows):,}",
        "users": f"{np.count_nonzero(np.bincount(rows.users)):,}",
        "items": f"{np.count_nonzero(np.bincount(rows.items)):,}",
        "held out": f"{study.tested.sum():,}",
    }
    if scale.span:
        facts |= {
            "scale": f"{scale.low:g} to {scale.high:g}",
            "counts as liked": f"≥ {scale.like:g}",
        }
    return facts


def _orders(study: Study) -> dict[str, list[str]]:
    orders: dict[str, list[str]] = {}
    for label, outcome in study.outcomes.items():
        if outcome.rank_by:
            orders.setdefault(outcome.rank_by, []).append(label)
    return orders


def _ranked(study: Study, name: str) -> list[str]:
    """The models that have this metric, best first."""
    known = {label: v for label, each in study.values.items() if (v := each.get(name)) is not None}
    return sorted(known, key=lambda label: -study.metrics[name].better * known[label])


def _findings(study: Study) -> Iterator[dict[str, Any]]:
    """The winner on ratings and on lists, and whether its lead is more than chance."""
    for name, title in (("rmse", "Predicting ratings"), ("ndcg", "Making lists")):
        if ranked := _ranked(study, name):
            runner_up = ranked[1] if len(ranked) > 1 else None
            yield {
                "title": title,
                "metric": _COLUMNS[name].heading,
                "model": ranked[0],
                "value": _cell(study, ranked[0], name).value,
                "runner_up": runner_up,
                "behind": runner_up is not None and _cell(study, runner_up, name).value,
                "decisive": runner_up is not None
                and _difference(study, runner_up, ranked[0], name).mark,
            }


def _tables(study: Study) -> Iterator[tuple[str, dict[str, dict[str, Cell]]]]:
    """Section, model, heading, cell."""
    for section, columns in _SECTIONS.items():
        if names := [name for name in columns if _ranked(study, name)]:
            rows = {
                label: {columns[name].heading: _cell(study, label, name) for name in names}
                for label in study.outcomes
            }
            yield section, rows


def _cell(study: Study, label: str, name: str) -> Cell:
    metric, column, ranked = study.metrics[name], _COLUMNS[name], _ranked(study, name)
    value, low, high = study.estimate(label, metric)
    if value is None:
        return Cell("–")
    detail = "" if low is None or high is None else f"{column.show(low)} – {column.show(high)}"
    if name == "realised_risk":
        detail += f"\nof {study.risk_ratings(label):,} ratings"
    first, last = (study.values[ranked[end]][name] for end in (0, -1))
    best = metric.better and value == first != last
    return Cell(column.show(value), detail.strip(), "best" if best else "")


def _differences(study: Study, ranked: list[str]) -> dict[str, dict[str, Cell]]:
    names = [name for name in _PAIRED if _ranked(study, name)]
    return {
        label: {
            _COLUMNS[name].heading: _difference(study, label, ranked[0], name) for name in names
        }
        for label in study.outcomes
        if label in ranked[1:]
    }


def _difference(study: Study, label: str, against: str, name: str) -> Cell:
    value, low, high = study.difference(label, against, name)
    if value is None:
        return Cell("–")
    column = _COLUMNS[name]
    shown = column.show(value, True) + (" points" if column.is_share else "")
    if low is None or high is None:
        return Cell(shown)
    mark = "better" if (value > 0) == (study.metrics[name].better == HIGHER) else "worse"
    detail = f"{column.show(low, True)} to {column.show(high, True)}"
    return Cell(shown, detail, "" if low <= 0 <= high else mark)
