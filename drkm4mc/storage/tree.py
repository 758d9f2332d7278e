"""What a model's file holds: a plain tree of parts, arrays and values, written as JSON with its arrays kept apart."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Part:
    """A named group of fields. Migrations work on these, and so know nothing of today's classes."""

    name: str
    fields: dict[str, Any]


class Encoder:
    """Turns a tree into JSON, and gathers its arrays in `entries`, each once and named by where it first stands."""

    def __init__(self) -> None:
        self.entries: dict[str, np.ndarray] = {}
        self._names: dict[int, str] = {}

    def __call__(self, value: Any, place: str) -> Any:
        if isinstance(value, Part):
            fields = {name: self(item, f"{place}.{name}") for name, item in value.fields.items()}
            return {"part": value.name, "fields": fields}
        if isinstance(value, np.ndarray):
            return self._array(value, place)
        if isinstance(value, dict):
            pairs = [[self(key, place), self(item, f"{place}.{n}")] for n, (key, item) in enumerate(value.items())]
            return {"pairs": pairs}
        if isinstance(value, slice):
            return {"slice": [value.start, value.stop]}
        if isinstance(value, list | tuple):
            items = [self(item, f"{place}.{n}") for n, item in enumerate(value)]
            return {"tuple": items} if isinstance(value, tuple) else items
        return value.item() if isinstance(value, np.generic) else value

    def _array(self, array: np.ndarray, place: str) -> dict[str, Any]:
        if array.dtype.kind in "OTU":
            return {"labels": array.tolist(), "dtype": array.dtype.kind}
        name = self._names.setdefault(id(array), place)
        self.entries[name] = array
        return {"array": name, "shape": list(array.shape)}


def decode(saved: Any, entries: Mapping[str, np.ndarray]) -> Any:
    """The inverse."""
    match saved:
        case {"part": name, "fields": dict(fields)}:
            return Part(name, {field: decode(value, entries) for field, value in fields.items()})
        case {"array": name, "shape": list(shape)} if entries[name].shape == tuple(shape):
            return entries[name]
        case {"labels": list(labels), "dtype": "O" | "T" | "U" as kind}:
            return np.array(labels, kind)
        case {"pairs": list(pairs)}:
            return {decode(key, entries): decode(item, entries) for key, item in pairs}
        case {"slice": [int(start), int(stop)]}:
            return slice(start, stop)
        case {"tuple": list(items)}:
            return tuple(decode(item, entries) for item in items)
        case list(items):
            return [decode(item, entries) for item in items]
        case dict():
            raise ValueError("The header holds something that no model has.")
    return saved
