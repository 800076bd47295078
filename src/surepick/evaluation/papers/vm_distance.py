"""Hasanzadeh and Forghani (2019): its tables and figures, worked out again by leave-one-out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from surepick.data.interactions import Interactions
from surepick.data.ratings import Ratings
from surepick.evaluation.papers.vm_search import SWEEPS, Trial, best_trial, own_neighbour, trial
from surepick.kernels import in_threads
from surepick.messages import SurepickError, notice, progress, require
from surepick.models.mdistance.settings import rescaled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = "Tables 1 to 3: leave-one-out, at settings chosen on the scored data as the paper's were"
BY_DELTA = "Figure 1: MAE of wvmbr-i against delta"
TIME_BY_DELTA = "Figure 2: seconds of wvmbr-i against delta"
BY_SIGMA = "Figure 3: MAE of wvmbr-i against sigma"
LEAK = "Diagnostic, not a result: a held-out rating may be its own neighbour; best settings"
NAMED = "Diagnostic, not a result: the settings that the paper names, without and with that leak"
QUARTILES = "The paper's next step: quartile means as further attributes"

# MAE, RMSE and seconds on MovieLens 100K, from the paper's Tables 1, 2 and 3.
PRINTED = {
    "knn-pearson": (0.8363, 1.044, 410.2365),
    "knn-cosine": (0.7487, 0.9652, 399.6544),
    "slope-one": (0.7421, 0.9432, 397.2097),
    "mbr": (0.7389, 0.9412, 2.3885),
    "vmbr-i": (0.6702, 0.9271, 0.5260),
    "vmbr-u": (0.7062, 0.9694, 0.2961),
    "wmbr-i": (0.6175, 1.0289, 3.1222),
    "wmbr-u": (0.6572, 1.0627, 3.0339),
    "wvmbr-i": (0.6165, 1.2095, 2.9670),
    "wvmbr-u": (0.6565, 1.0627, 3.2888),
    "evmbr": (0.6519, 0.8533, 0.6877),
    "ewvmbr": (0.597, 0.8605, 6.5287),
}
_FAMILY = [name for name in PRINTED if "mbr" in name]
_MEASURES = ("mae", "rmse", "seconds")
_QUARTILE_WEIGHTS = (0.1, 0.3, 1.0)
_LINES = {
    "mae": "leave-one-out",
    "seconds": "leave-one-out",
    "mae_at_best_sigma": "leave-one-out, at our best σ",
    "mae_own_neighbour": "own neighbour allowed (a leak)",
}


def reproduce(ratings: Ratings) -> dict[str, pl.DataFrame]:
    """Tables by heading. The paper's figures stand beside ours only on its MovieLens 100K."""
    if len(ratings) < 2:
        raise SurepickError(
            f"Leave-one-out needs at least 2 ratings, and there are {len(ratings)}."
        )
    if ratings.scale.span == 0:
        raise SurepickError(
            f"Every rating is {ratings.scale.low:g}, so there is no error to measure. "
            "Give ratings that differ."
        )
    data, printed = ratings.interactions(), _is_movielens_100k(ratings)
    best = best_trials(data)
    progress("Sweeping delta and sigma")
    figures = _sensitivity(data, best["wvmbr-i"].settings)
    progress("Running the own-neighbour diagnostic")
    leaking = {name: best_trial(name, data, own_neighbour) for name in _FAMILY}
    tables = {
        METHODS: _comparison(best, _MEASURES, printed),
        **figures,
        LEAK: _comparison(leaking, _MEASURES[:2], printed),
        NAMED: pl.DataFrame([_at_named_settings(name, data, printed) for name in _FAMILY[1:]]),
    }
    progress("Trying quartile means")
    with _left_out_if_refused():
        rows = in_threads(lambda name: _with_quartiles(name, best[name], data), _FAMILY)
        tables[QUARTILES] = pl.DataFrame(rows)
    return tables


def best_trials(data: Interactions) -> dict[str, Trial]:
    """Each of the twelve methods at the settings with the least MAE."""
    best = {}
    for name in PRINTED:
        progress(f"Searching the settings of {name}")
        with _left_out_if_refused():
            # Timed anew, with nothing left to compile and nothing cached on the data.
            best[name] = trial(name, best_trial(name, data).settings, replace(data))
    return best


def draw(tables: Mapping[str, pl.DataFrame]) -> Figure:
    """The paper's three figures, from the tables of `reproduce`."""
    figure: Figure = require("matplotlib.figure", "report").Figure((12, 3.8), layout="constrained")
    panels = (BY_DELTA, "δ", "MAE"), (TIME_BY_DELTA, "δ", "seconds"), (BY_SIGMA, "σ", "MAE")
    for axes, (heading, across, up) in zip(figure.subplots(1, 3), panels, strict=True):
        table = tables[heading]
        swept, fixed = table.columns[:2]
        for column in table.columns[2:]:
            style = {"mae_own_neighbour": "C3o--", "mae_at_best_sigma": "C2o-"}.get(column, "C0o-")
            axes.plot(table[swept], table[column], style, markersize=4, label=_LINES[column])
        title = f"wvmbr-i at {'σ' if fixed == 'sigma' else 'δ'} = {table[fixed][0]:.3g}"
        axes.set(title=title, xscale="log", xlabel=across, ylabel=up)
        axes.grid(alpha=0.3)
    figure.axes[1].set_ylim(bottom=0)
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=3, frameon=False)
    return figure


@contextmanager
def _left_out_if_refused() -> Iterator[None]:
    """Some methods refuse a very long row, which should not cost the results of the others."""
    try:
        yield
    except SurepickError as error:
        notice(f"Left out of the tables: {error}")


def _is_movielens_100k(ratings: Ratings) -> bool:
    counts = len(ratings), len(np.unique(ratings.users)), len(np.unique(ratings.items))
    return counts == (100_000, 943, 1_682) and ratings.values.sum() == 352_986


def _comparison(
    trials: Mapping[str, Trial], measures: tuple[str, ...], printed: bool
) -> pl.DataFrame:
    rows = []
    for name, found in trials.items():
        row: dict[str, Any] = {"model": name}
        for measure, theirs in zip(measures, PRINTED[name], strict=False):
            row[measure] = getattr(found, measure)
            if printed:
                row[f"printed_{measure}"] = theirs
        rows.append({**row, "settings": found.spelled})
    return pl.DataFrame(rows)


def _sensitivity(data: Interactions, best: Mapping[str, Any]) -> dict[str, pl.DataFrame]:
    """At the paper's fixed values, σ = 0.0001 and δ = 0.1. It gives no α, so ours is the best."""

    def point(**on_five_stars: float) -> dict[str, float]:
        varied = rescaled(data.scale, **on_five_stars)
        honest = trial("wvmbr-i", {**best, **varied}, data)
        leaking = trial("wvmbr-i", {**best, **varied}, data, own_neighbour)
        errors = {"mae": honest.mae, "mae_own_neighbour": leaking.mae}
        return {**varied, **errors, "seconds": honest.seconds}

    by_delta = pl.DataFrame([point(delta=delta, sigma=0.0001) for delta in SWEEPS["delta"]])
    by_sigma = pl.DataFrame([point(sigma=sigma, delta=0.1) for sigma in SWEEPS["sigma"]])
    at_best = [trial("wvmbr-i", {**best, "delta": delta}, data).mae for delta in by_delta["delta"]]
    return {
        BY_DELTA: by_delta.drop("seconds").with_columns(mae_at_best_sigma=pl.Series(at_best)),
        TIME_BY_DELTA: by_delta.select("delta", "sigma", "seconds"),
        BY_SIGMA: by_sigma.drop("seconds"),
    }


def _at_named_settings(name: str, data: Interactions, printed: bool) -> dict[str, Any]:
    """δ = 0.01 without weights, and δ = 0.1 with σ = 0.0001. It names no α; this is our least."""
    named = {"delta": 0.1, "sigma": 0.0001} if "w" in name else {"delta": 0.01}
    if "v" in name:
        named["alpha"] = min(SWEEPS["alpha"])
    settings = rescaled(data.scale, **named)
    honest, leaking = trial(name, settings, data), trial(name, settings, data, own_neighbour)
    row: dict[str, Any] = {"model": name}
    for measure, theirs in zip(_MEASURES[:2], PRINTED[name], strict=False):
        row[measure] = getattr(honest, measure)
        row[f"{measure}_own_neighbour"] = getattr(leaking, measure)
        if printed:
            row[f"printed_{measure}"] = theirs
    return {**row, "settings": honest.spelled}


def _with_quartiles(name: str, plain: Trial, data: Interactions) -> dict[str, Any]:
    """Further attributes lengthen distances, so δ and σ are also tried stretched to match."""
    trials = []
    for weight in _QUARTILE_WEIGHTS:
        for stretch in (1, 1 + weight, 1 + 2 * weight):
            factors = {"delta": stretch, "sigma": stretch**0.5}
            settings = {key: value * factors.get(key, 1) for key, value in plain.settings.items()}
            trials.append(trial(name, {**settings, "quartiles": weight}, data))
    found = min(trials, key=lambda found: found.mae)
    return {
        "model": name,
        "mae": plain.mae,
        "mae_with_quartiles": found.mae,
        "change": found.mae - plain.mae,
        "settings": found.spelled,
    }
