"""A fitted model as a JSON tree whose arrays are kept apart.

The names in `PARTS`, and their fields' names, are part of the format. To rename or add one, start a new format
and migrate this one.
"""

from dataclasses import fields
from typing import Any

import numpy as np

from drkm4mc.machine.kernels import Expansion, GaussianKernel, LinearKernel
from drkm4mc.machine.learnt.basis import Basis, LearntFunction
from drkm4mc.machine.learnt.terms import Steps
from drkm4mc.missing.completion import NormalPopulation
from drkm4mc.missing.factors import FactorNormals
from drkm4mc.missing.filling import Filling, Flags
from drkm4mc.missing.gaussian import ClassNormals
from drkm4mc.missing.levels import LevelScores
from drkm4mc.missing.mixed import MixedModel, Scoring
from drkm4mc.missing.scaling import Scaling
from drkm4mc.missing.warping import Warping
from drkm4mc.model.fitted import FittedModel, Propensities
from drkm4mc.model.fixed_kernel import FixedKernelRule
from drkm4mc.model.learnt_kernel import LearntKernelRule
from drkm4mc.model.questions import Questions
from drkm4mc.model.scores import Scores
from drkm4mc.model.summary import Summary
from drkm4mc.tables.ranges import Ranges
from drkm4mc.tables.schema import Schema

PARTS: dict[str, Any] = {
    "model": FittedModel,
    "schema": Schema,
    "ranges": Ranges,
    "summary": Summary,
    "scores": Scores,
    "questions": Questions,
    "propensities": Propensities,
    "learnt rule": LearntKernelRule,
    "learnt function": LearntFunction,
    "basis": Basis,
    "steps": Steps,
    "filling": Filling,
    "flags": Flags,
    "warping": Warping,
    "fixed rule": FixedKernelRule,
    "expansion": Expansion,
    "gaussian kernel": GaussianKernel,
    "linear kernel": LinearKernel,
    "scaling": Scaling,
    "mixed population": MixedModel,
    "scoring": Scoring,
    "level scores": LevelScores,
    "normal population": NormalPopulation,
    "normals": ClassNormals,
    "factor normals": FactorNormals,
}
_NAME_OF = {kind: name for name, kind in PARTS.items()}


class Flattener:
    """Turns a value into JSON, and gathers its arrays in `entries`, each once and named by where it first stands."""

    def __init__(self) -> None:
        self.entries: dict[str, np.ndarray] = {}
        self._names: dict[int, str] = {}

    def __call__(self, value: Any, place: str) -> Any:
        if type(value) in _NAME_OF:
            parts = {field.name: self(getattr(value, field.name), f"{place}.{field.name}") for field in fields(value)}
            return {"part": _NAME_OF[type(value)], "fields": parts}
        if isinstance(value, np.ndarray):
            return self._array(value, place)
        if isinstance(value, dict):
            return {
                "pairs": [[self(key, place), self(item, f"{place}.{n}")] for n, (key, item) in enumerate(value.items())]
            }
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


class Builder:
    """The inverse."""

    def __init__(self, entries: dict[str, np.ndarray]) -> None:
        self.entries = entries

    def __call__(self, saved: Any) -> Any:
        match saved:
            case {"part": name, "fields": dict(parts)}:
                return PARTS[name](**{field: self(value) for field, value in parts.items()})
            case {"array": name, "shape": list(shape)} if self.entries[name].shape == tuple(shape):
                return self.entries[name]
            case {"labels": list(labels), "dtype": "O" | "T" | "U" as kind}:
                return np.array(labels, kind)
            case {"pairs": list(pairs)}:
                return {self(key): self(item) for key, item in pairs}
            case {"slice": [int(start), int(stop)]}:
                return slice(start, stop)
            case {"tuple": list(items)}:
                return tuple(map(self, items))
            case list(items):
                return [self(item) for item in items]
            case dict():
                raise ValueError("The header holds something that no model has.")
        return saved
