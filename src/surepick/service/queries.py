"""The routes that read."""

from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any, TypeVar

import polars as pl
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from surepick.data.histories import History, read_history, read_uploaded_history
from surepick.messages import SurepickError
from surepick.recommender import Recommender
from surepick.service import shapes
from surepick.service.answers import as_json, rows, safe_ids
from surepick.service.lists import ROUTE, list_json, make_lists
from surepick.service.live import Live
from surepick.service.shapes import Count, PathId, Text

_MOST_EXPLAINED = 50
_UPLOAD = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}

Asked = TypeVar("Asked", bound=shapes.Given)


def query_routes(app: APIRouter, live: Live) -> None:
    @app.get(ROUTE, response_model=shapes.Recommendations, tags=["lists"])
    def recommend(user: PathId, options: Annotated[shapes.ListOptions, Query()]) -> Response:
        """The best unseen items for a user. An unknown one gets the list for a new user."""
        return as_json(list_json(live.state.recommender, user, options))

    @app.post("/recommendations", response_model=shapes.Recommendations, tags=["lists"])
    def recommend_for_history(
        asked: shapes.HistoryList, options: Annotated[shapes.ListOptions, Query()]
    ) -> Response:
        """The same for someone with this history, which is not stored."""
        recommender, asked = live.state.recommender, _with_query(asked, options)
        history = _history(recommender, asked.history)
        only, exclude = (
            None if items is None else pl.DataFrame({"item": items}, {"item": pl.String})
            for items in (asked.only, asked.exclude)
        )
        lists = make_lists(recommender, asked, history=history, only=only, exclude=exclude)
        table = _explained(recommender, history, lists.table) if asked.explain else lists.table
        return rows(table, reason=lists.reason, unmatched=history.unmatched)

    @app.post("/predictions", response_model=shapes.Predictions, tags=["lists"])
    def predict(asked: shapes.Pairs, options: Annotated[shapes.PairOptions, Query()]) -> Response:
        """One row for each pair, in order."""
        recommender, asked = live.state.recommender, _with_query(asked, options)
        history = None if asked.history is None else _history(recommender, asked.history)
        if any((pair.user is None) == (history is None) for pair in asked.pairs):
            raise SurepickError("Give either a user in every pair, or a history and items alone.")
        schema = {"user": pl.String(), "item": pl.String(), "timestamp": pl.Float64()}
        pairs = pl.DataFrame([vars(pair) for pair in asked.pairs], schema)
        pairs = pairs if history is None else pairs.drop("user")
        table = recommender.predict(pairs, asked.coverage, history=history)
        return rows(table, unmatched=history and history.unmatched)

    @app.get("/users/{user}/explanations/{item}", response_model=shapes.Explanation, tags=["lists"])
    def explain(user: PathId, item: PathId, n: Count = 10) -> Response:
        """The user's ratings and tags that moved a prediction most. The effects sum to it."""
        recommender = live.state.recommender
        return rows(recommender.explain(user, _known(recommender, item), n=n))

    @app.get("/users/{user}/ratings", response_model=shapes.Ratings, tags=["people"])
    def show_ratings(user: PathId) -> Response:
        """All that is held on someone. A row with no rating is a view."""
        return rows(live.state.recommender.history(user))

    @app.post(
        "/histories",
        response_model=shapes.Ratings,
        tags=["people"],
        openapi_extra={"requestBody": _UPLOAD},
    )
    async def read_export(request: Request, filename: Text = "") -> Response:
        """Match a Letterboxd, IMDb or Goodreads export with the catalogue. Nothing is stored."""
        content, recommender = await request.body(), live.state.recommender
        finder, scale = recommender.finder, recommender.scale
        history = await run_in_threadpool(read_uploaded_history, content, filename, finder, scale)
        return rows(_history_table(recommender, history), unmatched=history.unmatched)

    @app.get("/items", response_model=shapes.Matches, tags=["catalogue"])
    def search(q: Text = "", n: Count = 10) -> Response:
        """Items whose title or id matches, best first."""
        return rows(live.state.recommender.search(q, n))

    @app.get("/items/{item}/similar", response_model=shapes.Neighbours, tags=["catalogue"])
    def similar(item: PathId, n: Count = 10, tag: Annotated[shapes.Tags, Query()] = []) -> Response:  # noqa: B006
        """The items most like this one, by who picked them and by their tags."""
        recommender = live.state.recommender
        return rows(recommender.similar(_known(recommender, item), n, tags=tag))

    @app.get("/info", tags=["operations"])
    def info() -> dict[str, Any]:
        """The model, its counts, its scale and the tags in use."""
        recommender = live.state.recommender
        catalogue = recommender.finder.catalogue
        used = pl.Series(catalogue.tags.packed().ids).value_counts(sort=True)[:, 0]
        tags = [catalogue.tag_names[tag] for tag in used.head(shapes.MOST_TAGS)]
        facts = recommender.info().row(0, named=True)
        return facts | {"scale": asdict(recommender.scale), "common_tags": sorted(tags)}


def _with_query(body: Asked, query: shapes.Given) -> Asked:
    """An option may stand in the body or in the query. The body wins."""
    return body.model_copy(
        update={name: value for name, value in query if name not in body.model_fields_set}
    )


def _history(recommender: Recommender, given: shapes.History) -> History:
    """Always from a table or a mapping: the library would open a bare text as a path."""
    schema = {"item": pl.String(), "rating": pl.Float64(), "timestamp": pl.Float64()}
    source = given if isinstance(given, dict) else pl.DataFrame(list(map(vars, given)), schema)
    return read_history(source if given else {}, recommender.finder, recommender.scale)


def _history_table(recommender: Recommender, history: History) -> pl.DataFrame:
    finder = recommender.finder
    return pl.DataFrame(
        [
            finder.item_ids.take(history.items).alias("item"),
            finder.catalogue.details["title"].gather(history.items),
            pl.Series("rating", history.values, nan_to_null=True),
            pl.Series("timestamp", history.times, nan_to_null=True),
        ]
    )


def _explained(recommender: Recommender, history: History, table: pl.DataFrame) -> pl.DataFrame:
    with suppress(SurepickError):  # A model that cannot explain still gives its list.
        parts = [
            recommender.explain(item=item, history=history, n=5)
            for item in table["item"].head(_MOST_EXPLAINED)
        ]
        if parts:
            effects = safe_ids(pl.concat(parts)).to_struct()
            # Each explanation ends with its baseline.
            row = (effects.struct["kind"] == "baseline").cum_sum().shift(fill_value=0)
            grouped = effects.to_frame("because").group_by(row, maintain_order=True).agg("because")
            return table.with_columns(
                grouped["because"].extend_constant(None, len(table) - len(parts))
            )
    return table


def _known(recommender: Recommender, item: str) -> str:
    try:
        recommender.finder.find_one(item)
    except SurepickError as error:
        raise HTTPException(404, str(error)) from error
    return item
