"""A stratum of a handful of rows gets no description of its own, which would all but be those rows."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from drkm4mc.missing.imputation.dense_normals import DenseNormals
from drkm4mc.missing.imputation.mixed import MixedPopulation
from drkm4mc.missing.imputation.population import Population

Described = TypeVar("Described", bound=Population)


def describing_large_strata(population: Described, is_small: np.ndarray) -> Described:
    """A small class is described as the largest is."""
    if not is_small.any():
        return population
    stand_in = np.where(is_small, (population.normals.prior * ~is_small).argmax(), np.arange(len(is_small)))
    normals: Any = replace(population.normals, mean=population.normals.mean[stand_in])
    if isinstance(normals, DenseNormals):
        normals = replace(normals, precision=normals.precision[stand_in])
    changes: dict[str, Any] = {"normals": normals}
    if isinstance(population, MixedPopulation):
        levels = [replace(group, frequency=group.frequency[stand_in]) for group in population.scoring.levels]
        changes["scoring"] = replace(population.scoring, levels=levels)
    return replace(population, **changes)
