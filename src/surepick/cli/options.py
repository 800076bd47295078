"""Arguments and options that several commands share, and their Python values."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option
from typer.core import TyperCommand

import surepick
from surepick.messages import SurepickError

READING, FILTERS, OUTPUT = "Reading", "Filters", "Output"


def option(*names: str, metavar: str = "", help: str, panel: str | None = None) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


_RATINGS = Argument(
    metavar="RATINGS", help="A file, a folder, a set such as ml-100k, a database, or - for stdin."
)
RatingsFile = Annotated[str, _RATINGS]
OptionalRatingsFile = Annotated[str | None, _RATINGS]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file made by `surepick fit`.")]
User = Annotated[str, Argument(metavar="USER", help="A user's id.")]

Items = Annotated[
    str | None,
    option("--items", metavar="FILE", help="Titles, tags and availability.", panel=READING),
]
Seen = Annotated[
    str | None,
    option("--seen", metavar="FILE", help="Views or purchases with no rating.", panel=READING),
]
Scale = Annotated[
    str | None,
    option(
        "--scale",
        metavar="LOW,HIGH[,STEP]",
        help="The scale, where the ratings do not show it.",
        panel=READING,
    ),
]
Columns = Annotated[
    list[str] | None,
    option(
        "--column",
        metavar="ROLE=NAME",
        help="Which column plays a role, as in rating=score. Repeatable.",
        panel=READING,
    ),
]
Query = Annotated[
    str | None,
    option("--query", metavar="SQL", help="Select the ratings from a database.", panel=READING),
]

Tags = Annotated[
    list[str] | None,
    option("--tag", metavar="TAG", help="Only items with this tag. Repeatable.", panel=FILTERS),
]
Only = Annotated[
    str | None, option("--only", metavar="FILE", help="Only these items.", panel=FILTERS)
]
Exclude = Annotated[
    str | None, option("--exclude", metavar="FILE", help="Never these items.", panel=FILTERS)
]

Format = Annotated[
    Literal["table", "csv", "json"] | None,
    option(
        "--format",
        metavar="table|csv|json",
        help="How to print the rows. A table unless told.",
        panel=OUTPUT,
    ),
]
Output = Annotated[
    str | None,
    option(
        "-o",
        "--output",
        metavar="FILE",
        help="Write to a .csv, .json, .jsonl or .parquet file.",
        panel=OUTPUT,
    ),
]

Count = Annotated[int, option("-n", metavar="N", help="How many to list.")]
Coverage = Annotated[
    float, option("--coverage", metavar="SHARE", help="How often low to high holds the rating.")
]
History = Annotated[
    str | None,
    option(
        "--history",
        metavar="FILE",
        help="Someone's own ratings, or their Letterboxd, IMDb or Goodreads export.",
    ),
]
Like = Annotated[
    float | None,
    option("--like", metavar="X", help="The lowest rating that counts as liking, such as 4 of 5."),
]
RankBy = Annotated[
    Literal["pick", "predicted"] | None,
    option(
        "--rank-by",
        metavar="pick|predicted",
        help="Would pick it × would like it, or the predicted rating.",
    ),
]
Seed = Annotated[int, option("--seed", metavar="N", help="The same seed gives the same answer.")]
Cluster = Annotated[
    str | None, option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]


class SeveralUsers(TyperCommand):
    """Reads `--user 1 2` as `--user 1 --user 2`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        model_comes_later = bool(args) and args[0].startswith("-")
        spread: list[str] = []
        for word in args:
            follows_user = spread[-2:-1] == ["--user"] or "".join(spread[-1:]).startswith("--user=")
            is_option = word.startswith("-") and not word[1:].isdecimal()
            if follows_user and not is_option and not (model_comes_later and Path(word).is_file()):
                spread.append("--user")
            spread.append(word)
        return super().parse_args(ctx, spread)


def source(name: str | None) -> Any:
    return sys.stdin.buffer if name == "-" else name


def assignments(flag: str, words: Iterable[str] | None, example: str) -> dict[str, str]:
    """The KEY=VALUE words of a repeated option."""
    found: dict[str, str] = {}
    for word in words or ():
        key, equals, value = word.partition("=")
        if not equals:
            raise SurepickError(f"{flag} {word!r} has no '='. Write it as in {flag} {example}.")
        if found.setdefault(key.strip(), value) != value:
            raise SurepickError(f"{flag} gives {key!r} twice. Give it once.")
    return found


def roles(columns: list[str] | None) -> dict[str, str]:
    return assignments("--column", columns, "rating=score")


def ratings(
    name: str | None,
    items: str | None,
    seen: str | None,
    scale: str | None,
    columns: list[str] | None,
    query: str | None,
) -> "surepick.Ratings":
    try:
        ends = None if scale is None else tuple(map(float, scale.split(",")))
    except ValueError:
        raise SurepickError(
            f"--scale {scale!r} is not LOW,HIGH or LOW,HIGH,STEP. Write it as in --scale 1,5."
        ) from None
    return surepick.read_ratings(source(name), items, seen, ends, roles(columns), query)


def given(**options: Any) -> dict[str, Any]:
    """Without those left out, so that their defaults are the Python API's."""
    return {name: value for name, value in options.items() if value is not None}
