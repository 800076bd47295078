"""Every failure as one JSON object: what is wrong, and the id of the request."""

import json
from collections.abc import Sequence
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from surepick.messages import SurepickError
from surepick.service.database import Unavailable
from surepick.service.reporting import described, logger

EXPECTED = (HTTPException, RequestValidationError, SurepickError, Unavailable)
_MOST_FAULTS = 3


def problem(error: Exception, request_id: str) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        status, detail = 422, " ".join(map(_fault, _telling(error.errors())))
    elif isinstance(error, SurepickError):
        status, detail = 422, str(error)
    elif isinstance(error, Unavailable):
        status, detail, headers = 503, f"{error} It is safe to try again.", {"Retry-After": "1"}
    else:
        logger.error("Request %s failed with %s", request_id, described(error))
        status, detail = 500, "Surepick failed. Its log has the place, under this request's id."
    body = json.dumps({"detail": detail, "request_id": request_id})
    return Response(body, status, headers, "application/json")


def _telling(faults: Sequence[Any]) -> list[Any]:
    """A history is a list or a mapping. That a faulty one is not also the other goes unsaid."""
    telling = [fault for fault in faults if "[" not in str(fault["loc"][-1:])] or list(faults)
    return telling[:_MOST_FAULTS]


def _fault(fault: dict[str, Any]) -> str:
    given = fault.get("input")
    if isinstance(given, bytes):
        return "The body must be JSON, sent with 'Content-Type: application/json'."
    # Pydantic also names the branch of a union that it tried, such as list[Rated].
    steps = [step for step in fault["loc"] if "[" not in str(step)]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in steps)
    value = "" if isinstance(given, dict | list | None) else f" (got {given!r:.60})"
    return f"{place[1:]}: {fault['msg'].removeprefix('Value error, ')}{value}."
