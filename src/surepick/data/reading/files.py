"""Files, folders and archives, as bytes."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import mmap
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np

from surepick.data.reading.limits import MOST_UNPACKED, check_unpacked, unpacked_limit
from surepick.kernels import in_blocks
from surepick.messages import SurepickError, did_you_mean

Bytes: TypeAlias = bytes | mmap.mmap

_CHUNK = 1 << 22
_CODECS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
# One code page only: offered any second one, the library chooses it for many Western files.
_ENCODINGS = "cp1252 utf_8 utf_16 utf_16_le utf_16_be utf_32"


@dataclass(frozen=True)
class File:
    name: str
    data: Bytes
    beside: Callable[[str], File | None] = lambda name: None  # A file in the same folder.


@dataclass(frozen=True)
class Folder:
    """A folder or a zip. `files` opens each by its base name, the shallowest winning."""

    name: str
    files: dict[str, Callable[[], File]]

    def get(self, name: str) -> File | None:
        return self.files[name]() if name in self.files else None


def open_path(path: Path) -> File | Folder:
    path = path.expanduser()
    with reading(str(path)):
        if path.is_dir():
            inside = [*sorted(path.glob("*/*"), reverse=True), *path.iterdir()]
            files = [file for file in inside if file.is_file() and _visible(file.name)]
            return Folder(str(path), {file.name: partial(_file, file) for file in files})
        if not path.exists():
            near = [file.name for file in path.parent.glob("*")]
            raise SurepickError(f"The file {path} does not exist.{did_you_mean(path.name, near)}")
    return _opened(_file(path), MOST_UNPACKED)


def open_bytes(name: str, data: bytes, most: int = MOST_UNPACKED) -> File | Folder:
    check_unpacked(name, len(data), most)
    return _opened(File(name, _unpacked(name, data, most)), most)


@contextmanager
def reading(name: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turns a library's complaint about a file into ours."""
    expected: tuple[type[BaseException], ...] = (*_DAMAGE, ValueError, *errors)
    try:
        yield
    except SurepickError:
        raise
    except expected as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise SurepickError(
            f"{name} could not be read: {reason}. Check the file, or export it again."
        ) from error


def utf8(file: File) -> Bytes:
    """The file's text as UTF-8, without a copy if it already is."""
    if _is_utf8(file.data):
        return file.data
    from charset_normalizer import from_bytes

    best = from_bytes(bytes(file.data), cp_isolation=_ENCODINGS.split(), threshold=0.6).best()
    if best is None:
        raise SurepickError(f"{file.name} is not text in a known encoding. Save it as UTF-8 CSV.")
    return str(best).encode()


def _is_utf8(data: Bytes) -> bool:
    if b"\0" in data[:4]:  # UTF-16 with no mark passes as ASCII.
        return False
    codes = np.frombuffer(data, np.uint8)
    if all(in_blocks(lambda at, stop: codes[at:stop].max(initial=0) < 128, len(codes), _CHUNK)):
        return True
    chunks = (data[at : at + _CHUNK] for at in range(0, len(data), _CHUNK))
    try:
        for _ in codecs.iterdecode(chunks, "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _file(path: Path) -> File:
    with reading(str(path)), path.open("rb") as stream:
        large = path.is_file() and path.stat().st_size > _CHUNK
        data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if large else stream.read()

    def beside(name: str) -> File | None:
        return _file(path.with_name(name)) if path.with_name(name).is_file() else None

    return File(str(path), _unpacked(str(path), data, MOST_UNPACKED), beside)


def _unpacked(name: str, data: Bytes, most: int) -> Bytes:
    codec = next((codec for magic, codec in _CODECS.items() if re.match(magic, data[:10])), None)
    if codec is None:
        return data
    with reading(name), codec(io.BytesIO(data)) as stream:
        return _drained(name, stream, unpacked_limit(len(data), most))


def _drained(name: str, stream: Any, limit: int) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        content.write(chunk)
        check_unpacked(name, content.tell(), limit)
    return content.getvalue()


def _opened(file: File, most: int) -> File | Folder:
    """A zip is a folder, unless it is a workbook."""
    if file.data[:2] != b"PK" or file.data[2:4] not in (b"\3\4", b"\5\6"):
        return file
    with reading(file.name):
        archive = zipfile.ZipFile(io.BytesIO(file.data))
    limit = unpacked_limit(len(file.data), most)
    check_unpacked(file.name, sum(entry.file_size for entry in archive.infolist()), limit)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return file
    folder = Folder(file.name, {})

    def member(entry: zipfile.ZipInfo) -> File:
        name = f"{file.name}/{entry.filename}"
        with reading(name), archive.open(entry) as stream:
            return File(name, _unpacked(name, _drained(name, stream, limit), limit), folder.get)

    for entry in sorted(archive.infolist(), key=lambda entry: entry.filename.count("/")):
        base = PurePosixPath(entry.filename).name
        if not entry.is_dir() and _visible(base):
            folder.files.setdefault(base, partial(member, entry))
    return folder


def _visible(name: str) -> bool:
    return not name.startswith((".", "_"))
