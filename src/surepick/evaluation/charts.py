"""The report's charts, as SVG text."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from surepick.arrays import Array
from surepick.evaluation import metrics
from surepick.evaluation.study import Study

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
_GREY = "#8a939e"
_IDEAL: dict[str, Any] = {"color": _GREY, "linestyle": "--", "linewidth": 1, "zorder": 1}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "grid.color": "#e8ebef",
    "axes.axisbelow": True,
    "lines.markersize": 5,
    "lines.linewidth": 1.3,
}


class Look(NamedTuple):
    """How a model is drawn, on the page and in every chart."""

    colour: str
    marker: str

    @classmethod
    def of(cls, number: int) -> Look:
        return cls(_COLOURS[number % len(_COLOURS)], list(_MARKERS)[number % len(_MARKERS)])

    @property
    def symbol(self) -> str:
        return _MARKERS[self.marker]


def svg(draw: Callable[[Axes, Study], None], study: Study) -> str | None:
    """None if the study has nothing to show in this chart."""
    with matplotlib.rc_context({**_STYLE, "svg.hashsalt": draw.__name__}):
        figure = Figure((5.2, 3.6), layout="constrained")
        axes = figure.subplots()
        draw(axes, study)
        if not axes.containers:
            return None
        text = io.StringIO()
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", metadata=blank)
    return text.getvalue()[text.getvalue().index("<svg") :]


def accuracy_against_time(axes: Axes, study: Study) -> None:
    name = study.headline
    for label, look in _models(study, study.metrics[name].needs):
        estimate = study.estimate(label, study.metrics[name])
        _plot(axes, look, [study.outcomes[label].seconds], [estimate], markersize=7)
    axes.set(xlabel="seconds", ylabel="RMSE" if name == "rmse" else "nDCG")
    fastest, slowest = axes.dataLim.intervalx
    if 0 < 10 * fastest < slowest:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif axes.containers:
        axes.set_xlim(0, 1.1 * slowest)


def reliability(axes: Axes, study: Study) -> None:
    for label, look in _models(study, "bins"):
        rows, claimed, liked = study.outcomes[label].sums["bins"].sum(axis=0).T
        used = rows > 0
        _plot(axes, look, claimed[used] / rows[used], [(y,) for y in liked[used] / rows[used]])
    axes.axline((0, 0), slope=1, **_IDEAL)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="claimed chance of liking", ylabel="share liked")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def promised_against_realised(axes: Axes, study: Study) -> None:
    risks = sorted(study.questions.risks)
    places, models = np.arange(len(risks)), list(_models(study, "places"))
    for number, (label, look) in enumerate(models):
        beside = 0.7 * ((number + 0.5) / len(models) - 0.5)
        estimates = [study.estimate(label, metrics.realised_risk(risk)) for risk in risks]
        _plot(axes, look, places + beside, estimates, linestyle="none")
    axes.hlines(risks, places - 0.45, places + 0.45, **_IDEAL)
    axes.set_xticks(places, [f"{100 * risk:g}%" for risk in risks])
    axes.set(xlabel="promised risk", ylabel="realised risk", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(visible=False, axis="x")


def error_by_activity(axes: Axes, study: Study) -> None:
    bands = list(_activity_bands(study))
    for label, look in _models(study, "squared"):
        sums = study.outcomes[label].sums
        errors = [
            np.sqrt(sums["squared"][who].sum() / sums["ratings"][who].sum()) for _, who in bands
        ]
        _plot(axes, look, np.arange(len(bands)), [(error,) for error in errors])
    names = [f"{name}\n({study.tested[who].sum():,})" for name, who in bands]
    axes.set_xticks(np.arange(len(bands)), names)
    axes.set(xlabel="the user's ratings in training (and test ratings in the group)", ylabel="RMSE")


def _activity_bands(study: Study) -> Iterator[tuple[str, Array]]:
    """New users, and then fifths of the others."""
    learned, tested = study.activity, study.tested > 0
    known = learned[tested & (learned > 0)]
    fifths: Any = np.quantile(known, [0, 0.2, 0.4, 0.6, 0.8], method="lower") if len(known) else []
    for low, stop in pairwise(np.unique([0, *fifths, learned.max() + 1])):
        who = tested & (low <= learned) & (learned < stop)
        if who.any():
            least, most = learned[who].min(), learned[who].max()
            yield (f"{least:,}" if least == most else f"{least:,}–{most:,}"), who


def _models(study: Study, needs: str) -> Iterator[tuple[str, Look]]:
    for number, (label, outcome) in enumerate(study.outcomes.items()):
        if needs in outcome.sums:
            yield label, Look.of(number)


def _plot(axes: Axes, look: Look, across: Any, estimates: Any, **style: Any) -> None:
    """An estimate is (value,) or (value, low, high), and any of them may be None."""
    values, *ends = np.array(estimates, float).T
    if not np.isnan(values).all():
        bars = np.nan_to_num(np.abs(ends - values)) if ends else None
        axes.errorbar(
            across, values, bars, color=look.colour, marker=look.marker, elinewidth=0.8, **style
        )
