"""Commands that study ratings and models."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

import surepick
from surepick.cli import files
from surepick.cli import options as shared
from surepick.cli.loading import load
from surepick.cli.options import OUTPUT, given, option
from surepick.cli.output import Destination
from surepick.cli.terminal import progress_shown
from surepick.messages import SurepickError

if TYPE_CHECKING:
    import polars as pl

SPLITTING = "Splitting"


def info(
    file: Annotated[str, Argument(metavar="MODEL|RATINGS", help="A model file, or ratings.")],
    items: shared.Items = None,
    seen: shared.Seen = None,
    scale: shared.Scale = None,
    columns: shared.Columns = None,
    query: shared.Query = None,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """Show how ratings were understood, or what a model holds."""
    from surepick.archive import is_model_file

    destination = Destination.checked(format, output, file, items, seen)
    if is_model_file(file) or file.endswith(".surepick"):
        if any((items, seen, scale, columns, query)):
            raise SurepickError(f"{file} is a model. Leave out the options for reading ratings.")
        destination.write(load(file).info())
        return
    with progress_shown("Reading the ratings"):
        held = shared.ratings(file, items, seen, scale, columns, query)
    destination.write(held.info())


def evaluate(
    ratings: shared.RatingsFile,
    models: Annotated[
        list[str] | None,
        option("--model", metavar="SPEC", help="A name, or name:key=value. Repeatable."),
    ] = None,
    split: Annotated[
        Literal["loo", "kfold", "random", "last", "time"] | None,
        option(
            "--split", metavar="KIND", help="loo, kfold, random, last or time.", panel=SPLITTING
        ),
    ] = None,
    test: Annotated[
        str | None, option("--test", metavar="FILE", help="Test on these.", panel=SPLITTING)
    ] = None,
    folds: Annotated[
        int | None, option("--folds", metavar="K", help="For kfold.", panel=SPLITTING)
    ] = None,
    test_share: Annotated[
        float | None,
        option("--test-share", metavar="SHARE", help="For random and time.", panel=SPLITTING),
    ] = None,
    last: Annotated[
        int | None,
        option("--last", metavar="N", help="For last: how many per user.", panel=SPLITTING),
    ] = None,
    n: shared.Count = 10,
    coverage: shared.Coverage = 0.9,
    risk: Annotated[
        float | None, option("--risk", metavar="SHARE", help="The promise to put to the test.")
    ] = None,
    like: shared.Like = None,
    rank_by: shared.RankBy = None,
    seed: shared.Seed = 0,
    intervals: Annotated[
        bool, option("--intervals", help="Add a bootstrap interval to each metric.")
    ] = False,
    compare: Annotated[
        bool, option("--compare", help="Give paired differences between the models.")
    ] = False,
    report: Annotated[
        str | None,
        option("--report", metavar="FILE.html", help="Also write a page of charts.", panel=OUTPUT),
    ] = None,
    cluster: shared.Cluster = None,
    items: shared.Items = None,
    seen: shared.Seen = None,
    scale: shared.Scale = None,
    columns: shared.Columns = None,
    query: shared.Query = None,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """Measure models on ratings that they have not seen."""
    from surepick.cluster import connected
    from surepick.data.reading import rating_table

    if split is not None and test is not None:
        raise SurepickError("Give --split or --test, not both.")
    for flag, value, kinds in (
        ("--folds", folds, ["kfold"]),
        ("--test-share", test_share, ["random", "time"]),
        ("--last", last, ["last"]),
    ):
        if value is not None and (test or (split or "random") not in kinds):
            raise SurepickError(f"{flag} would be ignored. It needs --split {' or '.join(kinds)}.")
    inputs = ratings, items, seen, test
    destination = Destination.checked(format, output, *inputs)
    if report is not None:
        from surepick.evaluation.report import check_ready

        files.check_output(report, inputs)
        check_ready(report)
    for spec in models or ():
        surepick.model(spec)
    measure = surepick.compare if compare else surepick.evaluate
    with connected(cluster) as client, progress_shown("Reading the ratings"):
        held = shared.ratings(ratings, items, seen, scale, columns, query)
        tested = rating_table(test, shared.roles(columns)) if test and columns else test
        table = measure(
            held,
            models or None,
            **given(split=split, test=tested, folds=folds, last=last),
            **given(test_share=test_share, n=n, coverage=coverage, risk=risk, like=like),
            **given(rank_by=rank_by, seed=seed, intervals=None if compare else intervals),
            **given(report=report, client=client),
        )
    destination.write(_for_reading(table) if destination.is_for_people else table)


def _for_reading(scores: "pl.DataFrame") -> "pl.DataFrame":
    """Each interval beside its metric, and no notes, which were given as notices."""
    import polars as pl

    for metric in [name for name in scores.columns if f"{name}_low" in scores.columns]:
        names = metric, f"{metric}_low", f"{metric}_high"
        cells = [
            None if value is None else f"{value:.4f}" + _interval(low, high)
            for value, low, high in scores.select(names).rows()
        ]
        scores = scores.drop(names[1:]).with_columns(pl.Series(metric, cells, pl.String))
    return scores.drop("notes", strict=False)


def _interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f" ({low:.3f} to {high:.3f})"


def tune(
    ratings: shared.RatingsFile,
    model: Annotated[str, option("--model", metavar="NAME", help="The model to tune.")],
    grid: Annotated[
        list[str] | None,
        option(
            "--grid",
            metavar="KEY=A,B",
            help="Values to try, in place of the model's own grid. Repeatable.",
        ),
    ] = None,
    metric: Annotated[
        str | None, option("--metric", metavar="NAME", help="What to choose by, such as rmse.")
    ] = None,
    seed: shared.Seed = 0,
    cluster: shared.Cluster = None,
    items: shared.Items = None,
    seen: shared.Seen = None,
    scale: shared.Scale = None,
    columns: shared.Columns = None,
    query: shared.Query = None,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """Search a model's settings, and test the winner on unseen ratings."""
    from surepick.cluster import connected

    destination = Destination.checked(format, output, ratings, items, seen)
    written = shared.assignments("--grid", grid, "delta=0.1,0.3")
    values = {key: listed.split(",") for key, listed in written.items()}
    surepick.model(model)
    with connected(cluster) as client, progress_shown("Reading the ratings"):
        held = shared.ratings(ratings, items, seen, scale, columns, query)
        options = given(metric=metric, seed=seed, client=client)
        table = surepick.tune(held, model, values or None, **options)
    destination.write(table)
