"""Saved models: NumPy arrays and a JSON header in one .npz file, with no pickle. docs/saved-models.md describes it."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import numpy as np

from drkm4mc.advice import Advice, option
from drkm4mc.files.atomic import replacing
from drkm4mc.model.fitted import FittedModel
from drkm4mc.storage import format_1, format_2, format_3
from drkm4mc.storage.lone_rows import without_lone_rows
from drkm4mc.storage.parts import build, take_apart
from drkm4mc.storage.soundness import check_sound
from drkm4mc.storage.tree import Encoder, decode

FORMAT = 4
MAX_BYTES = 1_500_000_000  # of all the arrays, expanded
MAX_HEADER_BYTES = 50_000_000
NEEDS_ROWS = Advice(
    "A model with the RBF kernel is made of its training rows, and anyone who has the file can read them. Pass ",
    option("keep_rows", True),
    " to save it all the same, or use the default kernel, whose file holds no row.",
)
_NAME = "drkm4mc model"


class _RefusalError(ValueError):
    """A file is refused for a reason other than damage."""


def write_model(
    model: FittedModel, options: Mapping[str, Any], path: str | os.PathLike[str], keep_rows: bool = False
) -> None:
    if not keep_rows:
        if model.rule.holds_rows:
            raise ValueError(NEEDS_ROWS)
        if model.shows_lone_rows:
            model = without_lone_rows(model)
        model = replace(model, propensities=model.propensities.without_rows())
    content = _as_bytes(model, options)
    try:
        _read(content, "The model")
    except _RefusalError:
        raise
    except Exception as error:
        raise ValueError(f"This model cannot be saved, since it would not load again: {error}") from error
    with replacing(path) as file:
        file.write(content.getbuffer())


def _as_bytes(model: FittedModel, options: Mapping[str, Any]) -> io.BytesIO:
    if not all(isinstance(label, str | int | float) for label in model.outcome.levels):
        raise ValueError("Only text, numbers and booleans can be saved as labels. Convert y, and fit again.")
    described = {name: _described(value) for name, value in options.items()}
    if not isinstance(options["cv"], Integral | str | None):
        described["cv"] = type(options["cv"]).__name__  # splits name rows
    encode = Encoder()
    header = {
        "name": _NAME,
        "format": FORMAT,
        "options": encode(described, "options"),
        "model": encode(take_apart(model), "model"),
    }
    header["digest"] = _digest(header, encode.entries)
    entries: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **encode.entries}
    content = io.BytesIO()
    np.savez_compressed(content, **entries)
    return content


def _digest(header: dict[str, Any], entries: dict[str, np.ndarray]) -> str:
    """The archive's own checksums miss damage done before it was written again, as by another tool."""
    digest = hashlib.sha256(json.dumps([header["options"], header["model"]]).encode())
    for name in sorted(entries):
        digest.update(entries[name].dtype.str.encode() + entries[name].tobytes())
    return digest.hexdigest()


def _described(option: Any) -> Any:
    """An option as plain values. An object of the user's, which only training needs, is kept as its type's name."""
    if isinstance(option, np.ndarray | np.generic):
        option = option.tolist()
    if isinstance(option, dict):
        return {_described(key): _described(value) for key, value in option.items()}
    if isinstance(option, list | tuple):
        return [_described(item) for item in option]
    return option if option is None or isinstance(option, str | int | float) else type(option).__name__


def is_model(path: Path) -> bool:
    """Whether a file is, or was before it was cut short, a saved model of any format."""
    with open(path, "rb") as file:
        start = file.read(40)
    return start.startswith(b"PK") and start.endswith(b"header.npy")


def read_model(path: str | os.PathLike[str]) -> tuple[FittedModel, dict[str, Any]]:
    """The model in a file, and the options that it was fitted with."""
    with open(path, "rb") as file:
        try:
            return _read(file, os.fspath(path))
        except _RefusalError:
            raise
        except Exception as error:  # damage can show anywhere, as anything
            raise ValueError(
                f"{path} is not a drkm4mc model, or it is truncated or damaged. Give a file written by save() or "
                "'drkm4mc fit', or copy it again."
            ) from error


def _read(file: BinaryIO, name: str) -> tuple[FittedModel, dict[str, Any]]:
    file.seek(0)
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        _check_sizes(zipfile.ZipFile(file), name)
        header = json.loads(archive["header"].tobytes(), parse_constant=_refuse_constant)
        if header["name"] != _NAME or header["format"] < 1:
            raise ValueError("The header is not a model's.")
        if header["format"] > FORMAT:
            raise _RefusalError(
                f"{name} is a model in format {header['format']}, and this drkm4mc reads formats up to {FORMAT}. "
                "Upgrade drkm4mc."
            )
        entries = _Entries(archive)
        if header["format"] == 1:
            tree, options = format_1.migrate(header, entries)
        else:
            tree, options = decode(header["model"], entries), decode(header["options"], entries)
            if header["digest"] != _digest(header, entries):
                raise ValueError("The file has been altered.")
        if entries.unread:
            raise ValueError(f"No model has the entry {min(entries.unread)!r}.")
    if header["format"] <= 2:
        tree = format_2.migrate(tree)
    if header["format"] <= 3:
        tree = format_3.migrate(tree)
    model = build(tree)
    check_sound(model, options)
    return model, options


def _check_sizes(archive: zipfile.ZipFile, name: str) -> None:
    """Before anything is expanded. An entry cannot yield more than it declares."""
    header_size = archive.getinfo("header.npy").file_size
    size = sum(entry.file_size for entry in archive.infolist())
    for expanded, limit, part in ((size, MAX_BYTES, "its arrays"), (header_size, MAX_HEADER_BYTES, "its header")):
        if expanded > limit:
            raise _RefusalError(
                f"{name} would expand to {expanded / 1e6:,.0f} MB in {part}, and the limit is {limit / 1e6:,.0f} MB. "
                "It is damaged, or was fitted on too many columns and classes."
            )


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(f"The header holds {word}.")


class _Entries(dict[str, np.ndarray]):
    """The archive's arrays, each expanded when it is first asked for, so that an unknown one never is."""

    def __init__(self, archive: np.lib.npyio.NpzFile) -> None:
        self.archive = archive
        self.unread = set(archive.files) - {"header"}

    def __missing__(self, name: str) -> np.ndarray:
        self.unread.remove(name)
        array = self.archive[name]
        is_search_score = name.startswith(("cv.", "model.cv_results."))  # a user's criterion may give anything
        if array.dtype.kind not in "biuf" or not (is_search_score or np.isfinite(array).all()):
            raise ValueError(f"The entry {name!r} does not hold finite numbers.")
        self[name] = array
        return array
