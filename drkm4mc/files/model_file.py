"""Saved models: NumPy arrays and a JSON header in one .npz file, with no pickle. docs/saved-models.md describes it."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from drkm4mc.files import format_1
from drkm4mc.files.atomic import replacing
from drkm4mc.files.format_2 import Builder, Flattener
from drkm4mc.model.fitted import FittedModel

FORMAT = 2
_NAME = "drkm4mc model"


def write_model(model: FittedModel, options: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    labels = model.classes.tolist()
    if model.classes.dtype.kind in "mM" or not all(isinstance(label, str | int | float) for label in labels):
        raise ValueError("Only text, numbers and booleans can be saved as labels. Convert y, and fit again.")
    flatten = Flattener()
    header = {
        "name": _NAME,
        "format": FORMAT,
        "options": flatten({name: _described(value) for name, value in options.items()}, "options"),
        "model": flatten(model, "model"),
    }
    entries: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **flatten.entries}
    with replacing(path) as file:
        np.savez_compressed(file, **entries)


def _described(option: Any) -> Any:
    """An option as plain values. An object of the user's, which only training needs, is kept as its description."""
    if isinstance(option, np.ndarray | np.generic):
        option = option.tolist()
    if isinstance(option, dict):
        return {_described(key): _described(value) for key, value in option.items()}
    if isinstance(option, list | tuple):
        return [_described(item) for item in option]
    return option if option is None or isinstance(option, str | int | float) else repr(option)


def read_model(path: str | os.PathLike[str]) -> tuple[FittedModel, dict[str, Any]]:
    """The model in a file, and the options that it was fitted with."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                entries = dict(archive)
            header = json.loads(entries.pop("header").tobytes())
            if header["name"] != _NAME:
                raise KeyError("name")
            if header["format"] <= FORMAT:
                return _rebuild(header, entries)
        except Exception as error:
            raise ValueError(
                f"{path} is not a drkm4mc model, or it is truncated or damaged. Give a file written by save() or "
                "'drkm4mc fit', or copy it again."
            ) from error
    raise ValueError(
        f"{path} is a model in format {header['format']}, and this drkm4mc reads formats up to {FORMAT}. "
        "Upgrade drkm4mc."
    )


def _rebuild(header: dict[str, Any], entries: dict[str, np.ndarray]) -> tuple[FittedModel, dict[str, Any]]:
    if header["format"] == 1:
        return format_1.rebuild(header, entries)
    build = Builder(entries)
    return build(header["model"]), build(header["options"])
