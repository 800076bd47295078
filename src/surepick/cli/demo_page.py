"""What the demo looks like."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

import polars as pl
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from surepick.cli.terminal import printable
from surepick.data.ratings import Ratings
from surepick.data.scale import Scale

_WIDEST = 100
_ARTICLE_LAST = re.compile(r"^([^(]*), (The|A|An) \(")
_OTHER_NAMES = re.compile(r" \(.*\)(?= \(\d{4}\)$)")
_PLAIN = str.maketrans("★½·━●", "*+.=o")


class Check(NamedTuple):
    """What was claimed, beside counts of the hidden ratings."""

    hidden: int
    coverage: float
    inside: int
    risk: float
    taken_up: int
    disappointed: int


def show(
    ratings: Ratings,
    user: int,
    rated: int,
    favourites: pl.DataFrame,
    listed: pl.DataFrame,
    check: Check,
    saved: str | None,
) -> None:
    console = Console(highlight=False, emoji=False)
    console.width = min(console.width, _WIDEST)
    plain = console.options.ascii_only

    def heading(text: str) -> None:
        console.print(f"\n{text}", style="bold")

    def indented(text: str | Text, style: str = "") -> None:
        console.print(Padding(text, (0, 0, 0, 2), expand=False), style=style)

    facts = ratings.info().row(0, named=True)
    console.print(
        "\n[bold cyan]Surepick[/] on {ratings:,} real ratings by {users:,} people of {items:,} "
        "films.\nA tenth of them were hidden from it, to check what it claims.".format(**facts)
    )
    heading(f"User {user} rated {rated} films, and loved these")
    for film in favourites.iter_rows(named=True):
        stars = "★" * int(film["rating"]) + "½" * (film["rating"] % 1 > 0)
        indented(Text.assemble((_drawn(stars.ljust(6), plain), "yellow"), _title(film, plain)))

    heading("What they might watch next")
    console.print(_list(listed, ratings.scale, check.coverage, plain))

    like = ratings.scale.like
    heading(f"Did its confidence hold on the {check.hidden:,} hidden ratings?")
    indented(
        f"Its {check.coverage:.0%} ranges held [bold]{check.inside / check.hidden:.1%}[/] of them."
    )
    if check.taken_up:
        indented(
            f"It promised lists on which at most {check.risk:.0%} of the films taken up get under "
            f"{like:g} stars. Of {check.taken_up:,} such films, "
            f"[bold]{check.disappointed / check.taken_up:.1%}[/] did."
        )

    heading("Next")
    if saved is None:
        steps = ["fit ratings.csv --items movies.csv -o my.surepick", "demo -o movies.surepick"]
        steps.insert(1, "recommend my.surepick --user 42 --risk 0.1")
    else:
        model = printable(shlex.quote(saved))
        steps = [
            f"recommend {model} --user {user} --risk 0.1 --tag Comedy",
            f"recommend {model} --history my-letterboxd-export.zip",
            f"similar {model} 'Alien (1979)'",
        ]
    for step in steps:
        indented(Text(f"surepick {step}"), "cyan")
    console.print(
        "\nRatings: MovieLens, by GroupLens Research (Harper and Konstan, 2015).", style="dim"
    )


def _list(listed: pl.DataFrame, scale: Scale, coverage: float, plain: bool) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", collapse_padding=True)
    table.add_column("", justify="right", style="dim", no_wrap=True)
    table.add_column("film", overflow="fold")
    table.add_column("expected\nstars", justify="right", no_wrap=True)
    table.add_column(f"{coverage:.0%} range", no_wrap=True)
    table.add_column(f"chance\nof {scale.like:g}+", justify="right", no_wrap=True)
    table.add_column("hidden\nrating", justify="right", style="yellow", no_wrap=True)
    for film in listed.iter_rows(named=True):
        colour = "green" if film["p_like"] >= 0.75 else "yellow" if film["p_like"] >= 0.5 else "red"
        table.add_row(
            str(film["rank"]),
            Text(_title(film, plain)),
            f"{film['predicted']:.1f}",
            _range(film["low"], film["predicted"], film["high"], scale, plain),
            Text(f"{film['p_like']:.0%}", colour),
            "" if film["rating"] is None else f"{film['rating']:g}",
        )
    return table


def _range(low: float, predicted: float, high: float, scale: Scale, plain: bool) -> Text:
    """One character for each step of the scale."""
    nearest = min(scale.steps, key=lambda step: abs(step - predicted))
    text = Text()
    for step in scale.steps:
        inside = low <= step <= high
        mark = "●" if step == nearest else "━" if inside else "·"
        text.append(_drawn(mark, plain), "cyan" if inside else "dim")
    return text.append(f" {low:g}-{high:g}")


def _title(film: dict[str, str | None], plain: bool) -> str:
    """As people say it: "The Matrix (1999)" for "Matrix, The (1999)"."""
    title = _ARTICLE_LAST.sub(r"\2 \1 (", film["title"] or f"Film {film['item']}")
    return _drawn(printable(_OTHER_NAMES.sub("", title)), plain)


def _drawn(text: str, plain: bool) -> str:
    return text.translate(_PLAIN).encode("ascii", "replace").decode() if plain else text
