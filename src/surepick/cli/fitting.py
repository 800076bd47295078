"""Commands that make or change a model file."""

import time
from typing import Annotated, Any

import surepick
from surepick.cli import files
from surepick.cli import options as shared
from surepick.cli.changing import changing
from surepick.cli.options import option, roles, source
from surepick.cli.terminal import progress_shown, say
from surepick.messages import SurepickError, notice

Copy = Annotated[
    str | None,
    option("-o", "--output", metavar="FILE", help="Write here, and leave MODEL as it is."),
]
Database = Annotated[
    str | None,
    option("--database", metavar="URL", help="The service's, if it is PostgreSQL or has moved."),
]


def fit(
    ratings: shared.OptionalRatingsFile = None,
    *,
    output: Annotated[str, option("-o", "--output", metavar="MODEL", help="The file to write.")],
    model: Annotated[
        str | None,
        option("--model", metavar="SPEC", help="A name, or name:key=value. blend unless told."),
    ] = None,
    like: shared.Like = None,
    seed: shared.Seed = 0,
    refit: Annotated[
        bool, option("--refit/--no-refit", help="Learn from the calibration ratings too.")
    ] = True,
    items: shared.Items = None,
    seen: shared.Seen = None,
    scale: shared.Scale = None,
    columns: shared.Columns = None,
    query: shared.Query = None,
) -> None:
    """Learn from ratings, calibrate the confidence, and save a model."""
    files.check_model_output(output, (ratings, items, seen))
    unfitted = None if model is None else surepick.model(model)
    started = time.perf_counter()
    with progress_shown("Reading the ratings"):
        held = shared.ratings(ratings, items, seen, scale, columns, query)
        recommender = surepick.fit(held, unfitted, like=like, seed=seed, refit=refit)
    with files.turn_at(output):
        recommender.save(output)
    facts = held.info().row(0, named=True)
    learned = "{ratings:,} ratings by {users:,} users on {items:,} items" if len(held) else ""
    viewed = "{seen:,} views" if facts["seen"] else ""
    learned = ", and ".join(filter(None, (learned, viewed))).format(**facts)
    seconds = time.perf_counter() - started
    say(f"Fitted {recommender.model.name} on {learned} in {seconds:.1f} s. Saved {output}.")


def update(
    model: shared.ModelFile,
    ratings: shared.OptionalRatingsFile = None,
    output: Copy = None,
    database: Database = None,
    items: shared.Items = None,
    seen: shared.Seen = None,
    columns: shared.Columns = None,
    query: shared.Query = None,
) -> None:
    """Take in new ratings, views and catalogue changes, with no refit."""
    from surepick.data.reading import item_table, view_table

    if ratings is None and items is None and seen is None:
        raise SurepickError("There is nothing to add. Give RATINGS, --items or --seen.")
    if ratings is None and query is not None:
        raise SurepickError("--query needs a database to ask. Give it as RATINGS.")
    rated = None if ratings is None else _rows(ratings, columns, query)
    described = item_table(items, roles(columns)) if items is not None and columns else items
    views = view_table(seen, roles(columns)) if seen is not None and columns else seen
    with changing(model, output, database, ratings, items, seen) as change:
        change.recommender.update(rated, seen=views, items=described)


def forget(
    model: shared.ModelFile,
    user: shared.User,
    item: Annotated[
        str | None, option("--item", metavar="ITEM", help="Erase only their rating of this item.")
    ] = None,
    output: Copy = None,
    database: Database = None,
) -> None:
    """Erase all that is held on someone, or one of their ratings."""
    with changing(model, output, database) as change:
        change.recommender.forget(user, item)
        if change.log is not None:
            change.recommender = change.log.without(change.recommender, user, item)
        elif change.recommender.bookmark:
            notice(
                "This model has followed a service's database, and nothing was erased there. "
                "For that, run forget on the served file, without -o."
            )


def calibrate(
    model: shared.ModelFile,
    ratings: shared.RatingsFile,
    output: Copy = None,
    database: Database = None,
    columns: shared.Columns = None,
    query: shared.Query = None,
) -> None:
    """Recalibrate the confidence on ratings of what was really shown."""
    feedback = _rows(ratings, columns, query)
    with changing(model, output, database, ratings) as change:
        change.recommender.calibrate(feedback)


def refit(model: shared.ModelFile, output: Copy = None, database: Database = None) -> None:
    """Fit afresh on all that a model holds, updates included."""
    with changing(model, output, database) as change, progress_shown("Refitting"):
        change.recommender = change.recommender.refitted()


def _rows(ratings: str, columns: list[str] | None, query: str | None) -> Any:
    from surepick.data.reading import rating_table

    if query is not None:
        return shared.ratings(ratings, None, None, None, columns, query)
    return rating_table(source(ratings), roles(columns))
