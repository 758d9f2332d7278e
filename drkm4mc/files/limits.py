"""Guards against files that are damaged, or that expand to more than fits in memory."""

import bz2
import gzip
import io
import lzma
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from drkm4mc.advice import Advice

MAX_BYTES = 500_000_000  # on disk, and again once expanded
MAX_WORKBOOK_BYTES = 50_000_000
MAX_COLUMNS = 100_000
MAX_ROWS = 20_000_000
MAX_TEXT_CELLS = 100_000_000  # each takes some 20 bytes while it is read
MAX_TYPED_CELLS = 50_000_000
MAX_OBJECT_CELLS = 10_000_000  # in a workbook or ARFF, where each is a Python object
MAX_WORKBOOK_TEXT = 200_000_000  # characters, once each cell has its own copy of a shared string
MAX_R_STRINGS = 3_000_000  # rdata makes objects of some 400 bytes for each
MAX_R_OBJECTS = 500_000  # other than strings, such as the elements of lists
MAX_R_TEXT_BYTES = 20_000_000  # of a file in another form than R's usual, whose objects cannot be counted
SMALLER = "Split it, or load it yourself in Python and pass the data frame."

_CHUNK_BYTES = 1 << 22
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": partial(pa.input_stream, compression="zstd"),
}


class Refusal(ValueError):
    """Our own verdict on a file, which `damage_refused` lets through."""


@contextmanager
def damage_refused(path: Path, kind: str, remedy: str = "Check its type, or save it again.") -> Iterator[None]:
    """Turn the many ways in which a library fails on a damaged file into one."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and classes that no table needs
            yield
    except Refusal:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        printable = "".join(filter(str.isprintable, cause))
        raise Refusal(Advice(f"{path} cannot be read as {kind} ({printable}). ", remedy)) from error


def check_bytes(path: Path, size: int, verb: str = "expands to", limit: int | None = None) -> None:
    limit = limit or MAX_BYTES
    if size > limit:
        raise Refusal(f"{path} {verb} {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB. {SMALLER}")


def check_shape(path: Path, rows: int, columns: int, limit: int | None = None) -> None:
    limit = limit or MAX_TYPED_CELLS
    if columns > MAX_COLUMNS:
        raise Refusal(f"{path} has {columns:,} columns, over the limit of {MAX_COLUMNS:,}. {SMALLER}")
    if rows * max(columns, 1) > limit:
        raise Refusal(f"{path} has {rows:,} rows by {columns:,} columns, over the limit of {limit:,} cells. {SMALLER}")
    if rows > MAX_ROWS:
        raise Refusal(f"{path} has {rows:,} rows, over the limit of {MAX_ROWS:,}. {SMALLER}")


def _chunks(path: Path, stream: Any, verb: str) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(_CHUNK_BYTES):
        size += len(chunk)
        check_bytes(path, size, verb)
        yield chunk


def _opener(data: bytes) -> Callable[..., Any] | None:
    return next((opener for magic, opener in _COMPRESSIONS.items() if re.match(magic, data)), None)


def expanded(path: Path) -> bytes:
    """The file's bytes, with any gzip, bzip2, xz or Zstandard compression undone."""
    with path.open("rb") as file:
        # A file's size was checked beforehand. A pipe tells none.
        stored = file.read() if path.is_file() else b"".join(_chunks(path, file, "holds at least"))
    opener = _opener(stored)
    if opener is None:
        return stored

    with damage_refused(path, "a compressed file"):
        # These formats state no size that can be trusted, so a first pass measures it and keeps nothing.
        size = sum(map(len, _chunks(path, opener(io.BytesIO(stored)), "expands to at least")))
        data = opener(io.BytesIO(stored)).read(size)
    if _opener(data):
        raise Refusal(f"{path} is compressed twice. Unpack it first.")
    return data
