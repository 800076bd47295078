"""The routes that change something. Each answers only once its change is stored and served."""

import asyncio
import json
import time
from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from fastapi.concurrency import run_in_threadpool

from surepick.messages import SurepickError
from surepick.service.changes import one_per_pair
from surepick.service.database import Unavailable
from surepick.service.live import Live, Write
from surepick.service.log import Kind, Rating
from surepick.service.shapes import MOST_ROWS, NewItems, NewRating, NoOptions, PathId, Stored
from surepick.service.upkeep import Upkeep

_WAIT_SECONDS = 30
_NoQuery = Annotated[NoOptions, Query()]


def write_routes(app: APIRouter, live: Live, upkeep: Upkeep) -> None:
    async def stored(write: Write) -> Stored:
        try:
            done = asyncio.wrap_future(live.submit(write))
            return Stored(position=await asyncio.wait_for(done, _WAIT_SECONDS))
        except TimeoutError:
            raise Unavailable("The database has not answered in time.") from None

    @app.post("/ratings", response_model_exclude_none=True, tags=["people"])
    async def add_ratings(
        ratings: Annotated[list[NewRating], Body(max_length=MOST_ROWS)], _: _NoQuery
    ) -> Stored:
        """Add or change ratings and views, all or none. Safe to repeat."""
        scale, now = live.state.recommender.scale, time.time()
        for at, row in enumerate(ratings):
            if row.rating is not None and not scale.low <= row.rating <= scale.high:
                remedy = f"Give one from {scale.low:g} to {scale.high:g}."
                raise SurepickError(
                    f"body[{at}].rating: {row.rating:g} is outside the model's scale. "
                    + (remedy if scale.span else "It holds views alone, so leave the rating out.")
                )
        rows = [
            Rating(row.user, row.item, row.rating, row.timestamp, now, row.shown, row.risk)  # type: ignore[arg-type]
            for row in ratings
        ]
        if not rows:
            return Stored(position=live.state.mark.position)
        return await stored(Write(Kind.RATINGS, one_per_pair(rows)))

    @app.put("/items", response_model_exclude_none=True, tags=["catalogue"])
    async def put_items(items: Annotated[NewItems, Body()], _: _NoQuery) -> Stored:
        """Add, rename, retag, hide or bring back items."""
        rows = [item.model_dump(exclude_none=True) for item in items]
        return await stored(Write(Kind.ITEMS, body=json.dumps(rows)))

    @app.delete(
        "/users/{user}",
        response_model_exclude_none=True,
        tags=["people"],
        responses={
            202: {"model": Stored, "description": "Erased, but not yet from the model file"}
        },
    )
    async def erase(user: PathId, response: Response, _: _NoQuery) -> Stored:
        """Erase someone from the database, the running model and the model file."""
        answer = await stored(Write(Kind.ERASURE, body=user))
        if problem := await run_in_threadpool(upkeep.settle_file):
            response.status_code = 202
            answer.reason = f"Erased, but the model file may still hold their ratings. {problem}"
        return answer

    @app.post("/refits", status_code=202, response_model_exclude_none=True, tags=["operations"])
    async def refit() -> Stored:
        """Refit in the background now, on every replica."""
        return await stored(Write(Kind.REFIT))
