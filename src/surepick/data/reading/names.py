"""The names that columns usually go by."""

import re
import unicodedata
from functools import lru_cache

_USERS = (
    "user customer reviewer member person rater account client visitor reader viewer listener "
    "player buyer shopper profile subscriber cust usr benutzer nutzer kunde utilisateur usuario "
    "cliente utente"
)
_ITEMS = (
    "item movie product film book article song track game joke anime business restaurant hotel "
    "recipe course video show album place app content listing beer wine artikel produkt produit "
    "producto pelicula"
)
KINDS_OF_ITEM = set(_ITEMS.split()) - {"item"}


def _spelled(nouns: str, endings: str, *others: str) -> set[str]:
    return {noun + ending for noun in nouns.split() for ending in endings.split(",")} | set(others)


def _ids(nouns: str, *others: str) -> set[str]:
    prefixed = {"id" + noun for noun in nouns.split()}
    return _spelled(nouns, "id,ids,no,nr,number,key,code,idx,index,uuid", *others) | prefixed


def _any(*ranks: str) -> list[set[str]]:
    return [set(rank.split()) for rank in ranks]


# For each role, sets of names from the most telling to the least. The first set that a header
# meets decides, and two columns from one set are a question for the user.
NAMES: dict[str, list[set[str]]] = {
    "user": [
        _ids(_USERS, "uid"),
        _spelled(_USERS, ",s"),
        _spelled(_USERS, "name,email", "authorid", "email", "login", "u"),
    ],
    "item": [
        _ids(_ITEMS, "iid", "asin", "sku"),
        _spelled(_ITEMS, ",s", "parentasin", "stockcode", "mid", "pid", "i"),
    ],
    "rating": [
        _spelled("rating score stars", "", "ratings", "star", "overall", "starrating", "rate")
        | _spelled(f"my your user review {_ITEMS}", "rating,score", "ratingvalue", "reviewoverall")
        | {"bewertung", "sterne", "puntuacion", "calificacion", "valoracion", "voto"},
        *_any("grade vote liked thumb thumbs preference value r"),
    ],
    "timestamp": _any(
        "timestamp unixreviewtime unixtime unixtimestamp epoch ts tstamp timestampms zeitstempel",
        "ratedat ratedon daterated ratingdate ratingtime ratingtimestamp reviewdate reviewedat "
        "datetime eventtime watcheddate watchedat viewedat dateread",
        "date datum fecha reviewtime purchasedate orderdate invoicedate",
        "time when updatedat",
        "createdat created createdon dateadded",
    ),
    "title": [
        _spelled(_ITEMS, "title,name", "title", "primarytitle", "titel", "titre", "titulo"),
        *_any("name", "originaltitle"),
    ],
    "year": _any(
        "year releaseyear startyear originalpublicationyear yearofpublication publicationyear jahr",
        "yearpublished releasedate released",
    ),
    "imdb": _any("imdb imdbid const tconst"),
    "isbn": _any("isbn13", "isbn isbn10"),
    "tags": _any(
        "tags tag genres genre categories category keywords keyword labels topics topic tagname "
        "categoryname productcategory kategorie categoria"
    ),
    "available": _any("available isavailable availability instock", "active isactive enabled"),
    "id": _any("id"),
}
ROLE_OF = {name: role for role, ranks in NAMES.items() for rank in ranks for name in rank}

_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean", "summe", "gesamt")


def says_total(cell: object) -> bool:
    return str(cell).lower().rstrip(":") in _TOTALS


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """`User ID`, `user_id` and RecBole's `user_id:token` are one; so is `Rating (1-5)`."""
    name = unicodedata.normalize("NFKD", name[:200]).casefold()
    return re.sub(r"[(\[].*?[)\]]|:(?:token|float)\w*$|[\W_]", "", name)
