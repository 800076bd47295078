"""The command that starts the HTTP service."""

from pathlib import Path
from typing import Annotated

from typer import Option

from surepick.cli import options as shared
from surepick.cli.options import option
from surepick.messages import require


def serve(
    model: shared.ModelFile,
    host: Annotated[
        str, option("--host", metavar="HOST", help="Any but loopback needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="Where to listen.")] = 8000,
    database: Annotated[
        str | None,
        option("--database", metavar="URL", help="An SQLite file beside the model unless told."),
    ] = None,
    api_key: Annotated[
        str | None,
        Option(metavar="KEY", envvar="SUREPICK_API_KEY", help="What clients must present."),
    ] = None,
) -> None:
    """Serve lists, predictions and a web page over HTTP."""
    for module in "fastapi", "fastapi_offline", "prometheus_client", "sqlalchemy", "uvicorn":
        require(module, "serve")
    from surepick.service import server

    server.serve(Path(model), host, port, database, api_key)
