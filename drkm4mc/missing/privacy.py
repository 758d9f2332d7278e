"""Keeping single rows out of a fitted model's description of the classes."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from drkm4mc.constants import LEAST_DESCRIBED_ROWS
from drkm4mc.missing.completion import NormalPopulation
from drkm4mc.missing.gaussian import ClassNormals
from drkm4mc.missing.mixed import MixedModel
from drkm4mc.missing.patterns import Subjects

Described = TypeVar("Described", bound=NormalPopulation | MixedModel)


def without_small_classes(population: Described, subjects: Subjects) -> Described:
    """A class of very few rows is described as the largest is, since its own mean would all but be one of them."""
    total = np.bincount(subjects.y, subjects.weight, subjects.n_classes)
    effective_rows = total**2 / np.maximum(np.bincount(subjects.y, subjects.weight**2, subjects.n_classes), 1e-300)
    is_small = effective_rows < LEAST_DESCRIBED_ROWS
    if not is_small.any():
        return population
    stand_in = np.where(is_small, effective_rows.argmax(), np.arange(subjects.n_classes))

    normals: Any = replace(population.normals, mean=population.normals.mean[stand_in])
    if isinstance(normals, ClassNormals):
        normals = replace(normals, precision=normals.precision[stand_in])
    changes: dict[str, Any] = {"normals": normals}
    if isinstance(population, MixedModel):
        levels = [replace(group, frequency=group.frequency[stand_in]) for group in population.scoring.levels]
        changes["scoring"] = replace(population.scoring, levels=levels)
    return replace(population, **changes)
