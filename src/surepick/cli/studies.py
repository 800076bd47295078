"""Commands that study ratings and models."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument

import surepick
from surepick.cli import files
from surepick.cli import options as shared
from surepick.cli.options import OUTPUT, given, option
from surepick.cli.output import Destination, show
from surepick.cli.terminal import progress_shown, say
from surepick.messages import SurepickError, require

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
        destination.write(surepick.load(file).info())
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
    inputs = ratings, items, seen, test
    destination = Destination.checked(format, output, *inputs)
    if report is not None:
        if Path(report).suffix.lower() not in (".html", ".htm"):
            raise SurepickError(f"The report is a web page. End {report} with .html.")
        files.check_output(report, inputs)
    for spec in models or ():
        surepick.model(spec)
    measure = surepick.compare if compare else surepick.evaluate
    with connected(cluster) as client, progress_shown("Reading the ratings"):
        held = shared.ratings(ratings, items, seen, scale, columns, query)
        tested = rating_table(test, shared.roles(columns)) if test and columns else test
        table = measure(
            held,
            **given(models=models or None, split=split, test=tested, folds=folds, last=last),
            **given(test_share=test_share, n=n, coverage=coverage, risk=risk, like=like),
            **given(rank_by=rank_by, seed=seed, intervals=intervals or None),
            **given(report=report, client=client),
        )
    destination.write(table)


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


def reproduce(
    paper: Annotated[
        Literal["vm-distance", "hcf-crs"],
        Argument(metavar="PAPER", help="vm-distance or hcf-crs."),
    ],
    ratings: shared.RatingsFile,
    seed: shared.Seed = 0,
    part: Annotated[
        int | None,
        option(
            "--table",
            metavar="N",
            help="Only this table. CSV, JSON and files get the first unless told.",
            panel=OUTPUT,
        ),
    ] = None,
    figures: Annotated[
        str | None,
        option("--figures", metavar="FILE.png", help="Draw vm-distance's figures.", panel=OUTPUT),
    ] = None,
    items: shared.Items = None,
    seen: shared.Seen = None,
    scale: shared.Scale = None,
    columns: shared.Columns = None,
    query: shared.Query = None,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """Run a paper's experiments, with our figures beside the printed ones."""
    from surepick.data.writing import replacing
    from surepick.evaluation.papers import hcf_crs, vm_distance

    destination = Destination.checked(format, output, ratings, items, seen)
    if figures is not None:
        if paper != "vm-distance" or Path(figures).suffix not in (".png", ".svg", ".pdf"):
            raise SurepickError("--figures draws vm-distance's, into a .png, .svg or .pdf file.")
        require("matplotlib", "report")
        files.check_output(figures, (ratings, items, seen))
    with progress_shown("Reading the ratings"):
        held = shared.ratings(ratings, items, seen, scale, columns, query)
        found = hcf_crs.reproduce(held, seed) if paper == "hcf-crs" else vm_distance.reproduce(held)
    if figures is not None:
        with replacing(figures) as aside:
            vm_distance.draw(found).savefig(aside, format=Path(figures).suffix[1:])

    numbered = dict(enumerate(found, 1))
    if part is not None and part not in numbered:
        raise SurepickError(f"There is no table {part}. Choose from 1 to {len(found)}.")
    if not destination.is_for_people:
        say(f"Table {part or 1} of {len(found)}: {numbered[part or 1]}")
        destination.write(found[numbered[part or 1]])
        return
    for number in numbered if part is None else [part]:
        show(f"\n{number}. {numbered[number]}\n\n")
        destination.write(found[numbered[number]])
