"""Which commands there are."""

from typing import Annotated

import typer

import surepick
from surepick.cli import demo, fitting, papers, queries, serving, studies
from surepick.cli.options import SeveralUsers

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})


def _show_version(asked: bool) -> None:
    if asked:
        print(f"surepick {surepick.__version__}")
        raise typer.Exit


@app.callback()
def _surepick(
    version: Annotated[
        bool,
        typer.Option(
            "--version", metavar="", callback=_show_version, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Recommendations that say how sure they are. Start with `surepick demo`."""


_PANELS = {
    "Start": (demo.demo, studies.info, fitting.fit),
    "Ask a model": (
        *(queries.recommend, queries.predict, queries.distribution, queries.explain),
        *(queries.similar, queries.search, queries.history, serving.serve),
    ),
    "Change a model": (fitting.update, fitting.forget, fitting.calibrate, fitting.refit),
    "Compare models": (studies.evaluate, studies.tune, papers.reproduce),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        _parser = SeveralUsers if _command is queries.recommend else None
        app.command(cls=_parser, rich_help_panel=_panel)(_command)
