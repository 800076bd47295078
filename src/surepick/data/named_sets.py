"""Public rating sets by name, downloaded from their makers into a cache."""

import os
import zipfile
from pathlib import Path
from typing import NamedTuple

from surepick.messages import SurepickError, notice, progress


class NamedSet(NamedTuple):
    address: str
    files: tuple[str, ...]
    terms: str


def _movielens(name: str, redistribution: str) -> NamedSet:
    return NamedSet(
        "https://files.grouplens.org/datasets/movielens/",
        (f"{name}.zip",),
        "MovieLens is made by GroupLens Research, University of Minnesota, for research. Cite "
        "Harper and Konstan (2015), imply no endorsement, and ask GroupLens before any commercial "
        f"use. {redistribution} The README in the download has the full terms.",
    )


_ASK_FIRST = "Do not redistribute it without their permission."
_SAME_TERMS = "You may redistribute it under the same terms."
SETS = {
    "ml-100k": _movielens("ml-100k", _ASK_FIRST),
    "ml-1m": _movielens("ml-1m", _ASK_FIRST),
    "ml-latest-small": _movielens("ml-latest-small", _SAME_TERMS),
    "ml-32m": _movielens("ml-32m", _SAME_TERMS),
    "movietweetings": NamedSet(
        "https://raw.githubusercontent.com/sidooms/MovieTweetings/master/latest/",
        ("ratings.dat", "movies.dat"),
        "MovieTweetings is made by Simon Dooms, Toon De Pessemier and Luc Martens, under the MIT "
        "licence. Cite their paper of 2013.",
    ),
}


def fetch(name: str) -> Path:
    """The set's zip or folder. SUREPICK_CACHE moves the cache, and SUREPICK_MIRROR the source."""
    import pooch

    named = SETS[name]
    folder = Path(os.environ.get("SUREPICK_CACHE") or pooch.os_cache("surepick")) / name
    mirror = os.environ.get("SUREPICK_MIRROR")
    address = f"{mirror.rstrip('/')}/{name}/" if mirror else named.address
    missing = [file for file in named.files if not (folder / file).exists()]
    if missing:
        notice(f"Downloading {name} from {address} into {folder}. {named.terms}")
    for file in missing:
        _download(address + file, folder / file)
    return folder if len(named.files) > 1 else folder / named.files[0]


def _download(address: str, path: Path) -> None:
    """Written aside and checked, so that the cache never holds half a file or an error page."""
    import pooch

    from surepick.data.writing import replacing

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as aside:
            downloader = pooch.HTTPDownloader(_Progress(path.name), 1 << 18, timeout=60)
            try:
                downloader(address, str(aside), None)
                _check(aside, path.suffix)
            except (OSError, zipfile.BadZipFile) as error:
                raise SurepickError(
                    f"{address} could not be downloaded: {error}. Try again, or download it "
                    "yourself and give its path."
                ) from error
    except OSError as error:
        raise SurepickError(
            f"{path.parent} cannot be written: {error.strerror}. Set SUREPICK_CACHE to a folder "
            "that can."
        ) from error


def _check(path: Path, suffix: str) -> None:
    if suffix == ".zip":
        zipfile.ZipFile(path).close()
        return
    with path.open("rb") as stream:
        if b"::" not in stream.readline(1000):
            raise OSError("the server sent something else")


class _Progress:
    """What Pooch expects of a progress bar."""

    def __init__(self, name: str) -> None:
        self.name, self.total, self.done, self.tenths = name, 0, 0, 0

    def update(self, count: int) -> None:
        self.done += count
        tenths = min(10 * self.done // self.total, 10) if self.total else 0
        if tenths > self.tenths:
            self.tenths = tenths
            progress(f"Downloading {self.name}: {10 * tenths}% of {self.total / 1e6:.1f} MB")

    def reset(self) -> None:
        pass

    close = reset
