"""What requests may hold, and what answers look like."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    WithJsonSchema,
    model_validator,
)

from surepick.data.ids import id_text

MOST_N = 1000
MOST_ROWS = 10_000
MOST_HISTORY = 50_000
MOST_TEXT = 500
MOST_TAGS = 100
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


def _text(text: str) -> str:
    if len(text) > MOST_TEXT or _UNPRINTABLE.search(text):
        raise ValueError(f"give at most {MOST_TEXT} characters, and no control characters")
    return text


def _id(value: object) -> str:
    is_exact = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    if not (type(value) in (str, int) or is_exact) or not (text := id_text(value)):
        raise ValueError("an id is a whole number or a text that is not blank")
    return _text(text)


def _seconds(moment: datetime) -> float:
    if moment.year >= 3000:  # The library would take so many seconds for milliseconds.
        raise ValueError("give a time before the year 3000, or leave it out")
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


_TEXT = {"type": "string", "minLength": 1, "maxLength": MOST_TEXT}
Text = Annotated[str, AfterValidator(_text)]
Id = Annotated[str, BeforeValidator(_id), WithJsonSchema({"anyOf": [{"type": "integer"}, _TEXT]})]
# Routes match the path as it was sent, so that an escaped slash stays inside its id.
PathId = Annotated[str, BeforeValidator(lambda text: _id(unquote(text))), WithJsonSchema(_TEXT)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=1, le=MOST_N)]
Tags = Annotated[list[Text], Field(max_length=MOST_TAGS)]
Time = Annotated[
    datetime,
    AfterValidator(_seconds),
    WithJsonSchema(
        {
            "anyOf": [{"type": "number"}, {"type": "string", "format": "date-time"}],
            "description": "Seconds or milliseconds since 1970, or ISO 8601.",
        }
    ),
]


class Given(BaseModel):
    # A misspelt "rating" must not turn a rating into a view, nor "risk" drop a promise.
    model_config = ConfigDict(extra="forbid")


class NoOptions(Given):
    """For a query that must be empty. `DELETE /users/7?item=1` must not erase all of user 7."""


class NewRating(Given):
    user: Id
    item: Id
    rating: Number | None = Field(None, description="Leave it out for a view or a purchase.")
    timestamp: Time | None = None
    shown: StrictBool = Field(False, description="The item was on a list from this service.")
    risk: Share | None = Field(None, description="The risk that this list was asked for with.")


class NewItem(Given):
    """What is left out stays as it is."""

    item: Id
    title: Text | None = None
    year: Annotated[int, Field(ge=1000, le=9999)] | None = None
    tags: Tags | None = None
    available: StrictBool | None = None
    imdb: Text | None = None
    isbn: Text | None = None


def _unwrapped(body: Any) -> Any:
    return body["items"] if isinstance(body, dict) and body.keys() == {"items"} else body


NewItems = Annotated[list[NewItem], Field(max_length=MOST_ROWS), BeforeValidator(_unwrapped)]


class Rated(Given):
    item: Id = Field(description="An id or a title.")
    title: str | None = Field(None, description="Ignored, so that rows can be sent as they came.")
    rating: Number | None = None
    timestamp: Time | None = None


History = (
    Annotated[list[Rated], Field(max_length=MOST_HISTORY)]
    | Annotated[dict[Id, Number | None], Field(max_length=MOST_HISTORY)]
)


class ListOptions(Given):
    n: Count = 10
    risk: Share | None = Field(None, description="The share of rated items that may disappoint.")
    tag: Tags = Field([], description="An item must have all of these.")
    fill: bool = Field(False, description="Pad a short list with rows marked as not promised.")
    coverage: Share = 0.9
    rank_by: Literal["pick", "predicted"] | None = None


class HistoryList(ListOptions):
    """A list of rows may also be the whole body."""

    history: History
    only: Annotated[list[Id], Field(max_length=MOST_HISTORY)] | None = None
    exclude: Annotated[list[Id], Field(max_length=MOST_HISTORY)] | None = None
    explain: bool = Field(False, description="Give each of the first 50 rows a `because`.")

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, body: Any) -> Any:
        return {"history": body} if isinstance(body, list) else body


class Pair(Given):
    user: Id | None = Field(None, description="Needed unless there is a history.")
    item: Id
    timestamp: Time | None = None


class PairOptions(Given):
    coverage: Share = 0.9


class Pairs(PairOptions):
    """The list of pairs may also be the whole body."""

    pairs: Annotated[list[Pair], Field(max_length=MOST_ROWS)]
    history: History | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, body: Any) -> Any:
        return {"pairs": body} if isinstance(body, list) else body


class Item(BaseModel):
    item: int | str
    title: str | None = None


class Effect(BaseModel):
    kind: Literal["rating", "tag", "other", "baseline"]
    item: int | str | None
    title: str | None = None
    tag: str | None
    rating: float | None
    effect: float


class Prediction(Item):
    user: int | str | None
    predicted: float | None
    low: float | None
    high: float | None
    p_like: float | None
    basis: Literal["personal", "new user", "new item", "new user and item"]


class Recommendation(Prediction):
    rank: int
    promised: bool | None = None
    because: list[Effect] | None = None


class Recommendations(BaseModel):
    items: list[Recommendation]
    reason: str | None = Field(None, description="Why the list is short.")
    unmatched: list[str] | None = Field(None, description="What was left out of the history.")


class Predictions(BaseModel):
    items: list[Prediction]
    unmatched: list[str] | None = None


class HeldRating(Item):
    rating: float | None
    timestamp: float | None


class Ratings(BaseModel):
    items: list[HeldRating]
    unmatched: list[str] | None = None


class Match(Item):
    tags: list[str]
    available: bool


class Matches(BaseModel):
    items: list[Match]


class Neighbour(Item):
    rank: int
    similarity: float


class Neighbours(BaseModel):
    items: list[Neighbour]


class Explanation(BaseModel):
    items: list[Effect]


class Stored(BaseModel):
    position: int = Field(description="Send it as X-Surepick-After to read this from any replica.")
    reason: str | None = None


class Health(BaseModel):
    status: Literal["ok", "degraded", "starting"]
    database: Literal["up", "down"]
    position: int


class Problem(BaseModel):
    detail: str
    request_id: str
