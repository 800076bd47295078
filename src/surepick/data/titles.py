"""Titles reduced to what two spellings of one title share, and an index of them."""

from difflib import SequenceMatcher

import polars as pl

_YEAR = r"\s*\((\d{4})(?:\s*[-–]\s*(?:\d{4})?)?\s*\)$"
_BRACKETS = r"(?:\s*\([^()]*\))+$"
_ARTICLE = (
    r"^([^:]+), (the|an?|les?|la|l'|el|los|las|il|lo|gli|un[ae]?|der|die|das|de|het|det|den)(:.*)?$"
)
_SHORTLIST = 100
_NEAR = 0.78


def _tidy(titles: pl.Expr) -> pl.Expr:
    unaccented = titles.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "")
    return unaccented.str.to_lowercase().str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()


def _words(names: pl.Expr) -> pl.Expr:
    """Tidy names with the article in front and no punctuation, unless that is all there is."""
    words = (
        names.str.replace_all("[’`]", "'")
        .str.replace(_ARTICLE, "$2 $1$3")
        .str.replace_many({"&": " and ", "'": "", "ß": "ss", "æ": "ae", "œ": "oe", "ø": "o"})
        .str.replace_all(r"[^\p{L}\p{M}\p{N}+#]+", " ")
        .str.strip_chars()
    )
    return pl.when(words == "").then(names).otherwise(words)


def _key(words: pl.Expr) -> pl.Expr:
    return words.str.replace_all(" ", "", literal=True)


def _parsed(titles: pl.Series, years: pl.Series | None) -> pl.DataFrame:
    """Columns row, title, name (tidy, with no year) and year."""
    table = pl.DataFrame({"title": titles.cast(pl.String)}).with_row_index("row")
    table = table.with_columns(name=_tidy(pl.col("title")), year=years).drop_nulls("title")
    year = pl.coalesce(pl.col("name").str.extract(_YEAR).cast(pl.Int32, strict=False), "year")
    return table.with_columns(pl.col("name").str.replace(_YEAR, ""), year=year.cast(pl.Int32))


class TitleIndex:
    """Finds rows of `titles`. "Seven (a.k.a. Se7en) (1995)" goes by both of its names."""

    def __init__(self, titles: pl.Series, years: pl.Series) -> None:
        whole = _parsed(titles, years).rename({"row": "item", "title": "spelling"})
        bracketed = whole.filter(pl.col("name").str.ends_with(")"))
        main = bracketed.with_columns(pl.col("name").str.replace(_BRACKETS, ""))
        others = pl.col("name").str.extract(f"({_BRACKETS})").str.extract_all(r"\([^()]*\)")
        aliases = bracketed.with_columns(others).explode("name")
        alias = pl.col("name").str.strip_chars("() ").str.replace(r"^a\.?k\.?a\.? ", "")
        names = pl.concat([whole, main, aliases.with_columns(alias)]).filter(pl.col("name") != "")
        names = names.select("item", "spelling", "year", words=_words(pl.col("name")))
        self._names = names.with_columns(key=_key(pl.col("words")))

    def matches(self, titles: pl.Series, years: pl.Series | None = None) -> pl.DataFrame:
        """(row, item) for each item that a title may be. Years, where both have one, must agree."""
        asked = _parsed(titles, years).select(
            "row", "title", "year", key=_key(_words(pl.col("name")))
        )
        names = self._names.filter(pl.col("key").is_in(asked["key"].implode()))
        found = asked.join(names, "key", suffix="_held")
        same_year = pl.col("year") == pl.col("year_held")
        found = found.filter(same_year.fill_null(True))
        # Of several, prefer the one whose year is known to agree, and then the very same spelling.
        merit = 2 * same_year.fill_null(False) + (pl.col("title") == pl.col("spelling"))
        bare = pl.col("year").is_null() & pl.col("year_held").is_not_null()
        merit = pl.when(bare).then(0).otherwise(merit)
        return found.filter(merit == merit.max().over("row")).select("row", "item").unique()

    def containing(self, text: str, n: int) -> list[int]:
        """Items whose names hold every word: the whole name first, then those that begin so."""
        words, year = self._asked(text)
        if not words:
            return []
        key, spaced = (
            words.replace(" ", ""),
            " " + pl.col("words") + pl.format(" {}", "year").fill_null(""),
        )
        has_words = pl.all_horizontal(
            spaced.str.contains(f" {word}", literal=True) for word in words.split()[:20]
        )
        longest = max(words.split(), key=lambda word: (not word.isdigit(), len(word)))
        names = self._names.filter(pl.col("key").str.contains(longest, literal=True))
        names = names.filter(has_words | pl.col("key").str.contains(key, literal=True))
        bare = _key(pl.col("words").str.replace("^(?:the|an?) ", ""))
        ranked = names.sort(
            (pl.col("key") != key) & (bare != key),
            pl.col("year").ne_missing(year) & pl.lit(year is not None),
            ~has_words,
            ~(pl.col("key").str.starts_with(key) | bare.str.starts_with(key)),
            pl.col("key").str.len_chars(),
            "item",
        )
        return ranked["item"].unique(maintain_order=True).head(n).to_list()

    def near(self, text: str, n: int) -> list[int]:
        """Items spelled nearly so. Shared letter triples pick the few that are worth comparing."""
        key = self._asked(text)[0].replace(" ", "")
        size = 3 if len(key) > 5 else 2
        pieces = sorted({key[at : at + size] for at in range(len(key) - size + 1)})
        if not pieces:
            return []
        shared = pl.col("key").str.extract_many(pieces, overlapping=True).list.len()
        shared += pl.col("key").str.starts_with(key[:2]).cast(pl.UInt32)
        names = self._names.select(
            "item", "words", share=shared / (pl.col("key").str.len_chars() + len(key))
        )
        shortlist = names.top_k(_SHORTLIST, by=["share", "item"]).select("item", "words").rows()

        def likeness(words: str) -> float:
            forms = {words[:200], words[:200].removeprefix("the ")}
            pairs = [SequenceMatcher(None, key, form.replace(" ", "")) for form in forms]
            # The quick ratio ignores order, so it forgives swapped letters.
            return max(pair.ratio() + pair.quick_ratio() for pair in pairs) / 2

        scored = sorted((-likeness(words), item) for item, words in shortlist)
        return list(dict.fromkeys(item for score, item in scored if -score >= _NEAR))[:n]

    def _asked(self, text: str) -> tuple[str, int | None]:
        asked = _parsed(pl.Series([text[:200].encode(errors="replace").decode()]), None)
        words, year = asked.select(_words(pl.col("name")), "year").row(0)
        return words, year
