"""Commands that ask a saved model something."""

from typing import Annotated, Any

from typer import Argument

from surepick.cli import options as shared
from surepick.cli.loading import load
from surepick.cli.options import option, source
from surepick.cli.output import Destination
from surepick.messages import SurepickError

Pairs = Annotated[
    str, Argument(metavar="PAIRS", help="A file of users and items; with --history, of items.")
]


def recommend(
    model: shared.ModelFile,
    users: Annotated[
        list[str] | None, option("--user", metavar="ID...", help="One user or several.")
    ] = None,
    history: shared.History = None,
    everyone: Annotated[bool, option("--all", help="Every user.")] = False,
    n: shared.Count = 10,
    risk: Annotated[
        float | None,
        option("--risk", metavar="SHARE", help="Promise that at most this share disappoints."),
    ] = None,
    fill: Annotated[
        bool, option("--fill", help="Pad lists that --risk cuts short, marked as unpromised.")
    ] = False,
    rank_by: shared.RankBy = None,
    coverage: shared.Coverage = 0.9,
    cluster: shared.Cluster = None,
    tags: shared.Tags = None,
    only: shared.Only = None,
    exclude: shared.Exclude = None,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """List the best unseen items for some users, a history, or everyone."""
    from surepick.cluster import connected

    if bool(users) + (history is not None) + everyone != 1:
        raise SurepickError("Say whose lists to make, with one of --user, --history and --all.")
    if cluster is not None and not everyone:
        raise SurepickError("--cluster makes lists for everyone. Add --all, or leave it out.")
    destination = Destination.checked(format, output, model, history, only, exclude)
    recommender = load(model)
    options = shared.given(
        tags=tags, only=only, exclude=exclude, rank_by=rank_by, fill=fill, coverage=coverage
    )
    if everyone:
        with connected(cluster) as client:
            options |= shared.given(client=client)
            destination.stream(recommender.recommend_batches(n, risk, **options))
    else:
        lists = recommender.recommend(users or None, n, risk, history=source(history), **options)
        destination.write(lists)


def predict(
    model: shared.ModelFile,
    pairs: Pairs,
    coverage: shared.Coverage = 0.9,
    history: shared.History = None,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """Predict ratings, each with its interval and chance of liking."""
    destination = Destination.checked(format, output, model, pairs, history)
    asked, own = _sources(pairs, history)
    destination.write(load(model).predict(asked, coverage, history=own))


def distribution(
    model: shared.ModelFile,
    pairs: Pairs,
    history: shared.History = None,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """Give the probability of every possible rating."""
    destination = Destination.checked(format, output, model, pairs, history)
    asked, own = _sources(pairs, history)
    destination.write(load(model).distribution(asked, history=own))


def explain(
    model: shared.ModelFile,
    names: Annotated[
        list[str],
        Argument(metavar="USER ITEM", help="A user, and an id or title. With --history, no user."),
    ],
    history: shared.History = None,
    n: shared.Count = 10,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """Show which ratings and tags moved a prediction."""
    if len(names) != (2 if history is None else 1):
        raise SurepickError(
            "Give USER ITEM, or ITEM with --history. Put a title with spaces in quotes."
        )
    destination = Destination.checked(format, output, model, history)
    destination.write(load(model).explain(*names, history=source(history), n=n))


def similar(
    model: shared.ModelFile,
    item: Annotated[str, Argument(metavar="ITEM", help="An item's id or title.")],
    n: shared.Count = 10,
    tags: shared.Tags = None,
    only: shared.Only = None,
    exclude: shared.Exclude = None,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """List the items most like one item."""
    destination = Destination.checked(format, output, model, only, exclude)
    destination.write(load(model).similar(item, n, tags=tags, only=only, exclude=exclude))


def search(
    model: shared.ModelFile,
    text: Annotated[str, Argument(metavar="TEXT", help="Part of a title, or an id.")],
    n: shared.Count = 10,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """Find items by title."""
    destination = Destination.checked(format, output, model)
    destination.write(load(model).search(text, n))


def history(
    model: shared.ModelFile,
    user: shared.User,
    format: shared.Format = None,
    output: shared.Output = None,
) -> None:
    """Show all that a model holds on someone."""
    destination = Destination.checked(format, output, model)
    destination.write(load(model).history(user))


def _sources(pairs: str, history: str | None) -> tuple[Any, Any]:
    if pairs == history == "-":
        raise SurepickError("Standard input can be read once. Give PAIRS or --history as a file.")
    return source(pairs), source(history)
