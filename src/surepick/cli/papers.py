"""The command that reproduces the papers."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument

from surepick.cli import files
from surepick.cli import options as shared
from surepick.cli.options import OUTPUT, option
from surepick.cli.output import Destination, show
from surepick.cli.terminal import progress_shown, say
from surepick.messages import SurepickError, require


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
