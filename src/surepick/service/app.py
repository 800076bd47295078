"""The routes put together, with the page, the API's docs and the routes for operators."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from surepick.service.gate import Gate
from surepick.service.lists import UserLists
from surepick.service.live import Live
from surepick.service.metrics import Metrics
from surepick.service.problems import EXPECTED, problem
from surepick.service.queries import query_routes
from surepick.service.shapes import Health, Problem
from surepick.service.upkeep import Upkeep
from surepick.service.writes import write_routes

_PAGE = Path(__file__).with_name("page")
_PAGE_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


def create_app(live: Live, upkeep: Upkeep, api_key: str | None) -> FastAPI:
    app = FastAPIOffline(
        title="Surepick",
        summary="Recommendations that say how sure they are",
        version=version("surepick"),
        redoc_url=None,
        static_url="/docs-assets",
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        strict_content_type=False,  # A body with no type is JSON. The gate keeps other sites out.
        responses={
            "4XX": {"model": Problem, "description": "The request is at fault"},
            503: {"model": Problem, "description": "Try again later"},
        },
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(EXPECTED, _answer_problem),
    )
    lists = UserLists(live)
    metrics = Metrics(live, upkeep, lists)
    query_routes(app.router, live)
    write_routes(app.router, live, upkeep)
    _operator_routes(app, live, metrics)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY})

    app.mount("/page", StaticFiles(directory=_PAGE))
    key = api_key.encode() if api_key else None
    app.add_middleware(Gate, live=live, lists=lists, metrics=metrics, api_key=key)
    if api_key:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return app


def _operator_routes(app: FastAPI, live: Live, metrics: Metrics) -> None:
    @app.get("/health", tags=["operations"], responses={503: {"model": Health}})
    async def readiness(response: Response) -> Health:
        """200 once lists can be served, which they still are while the database is down."""
        ready, up = live.ready.is_set(), live.database_up
        response.status_code = 200 if ready else 503
        return Health(
            status=("ok" if up else "degraded") if ready else "starting",
            database="up" if up else "down",
            position=live.state.mark.position,
        )

    @app.get("/health/live", tags=["operations"])
    async def liveness() -> dict[str, str]:
        """200 as long as the process answers, also while it starts."""
        return {"status": "ok"}

    @app.get("/metrics", tags=["operations"], response_class=Response)
    def show_metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


async def _answer_problem(request: Request, error: Exception) -> Response:
    return problem(error, request.scope["request_id"])
