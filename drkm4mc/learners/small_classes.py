"""A class of a handful of rows gets no description and no function of its own: either would all but be those rows."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy.special import logsumexp

from drkm4mc.learners.default.kernel.basis import LearntFunction
from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.paper.rule import FixedKernelRule
from drkm4mc.missing.imputation.class_normals import ClassNormals
from drkm4mc.missing.imputation.mixed import MixedPopulation
from drkm4mc.missing.imputation.population import NormalPopulation
from drkm4mc.outcomes.one_vs_rest import log_odds_of
from drkm4mc.tables.handful import least_rows

Described = TypeVar("Described", bound=NormalPopulation | MixedPopulation)
Rule = TypeVar("Rule", LearntKernelRule, FixedKernelRule)


def find_small_classes(class_rows: np.ndarray) -> np.ndarray:
    """Shape (n_classes,)."""
    return class_rows < least_rows(class_rows.sum())


def describing_large_classes(population: Described, is_small: np.ndarray) -> Described:
    """A small class is described as the largest is."""
    if not is_small.any():
        return population
    stand_in = np.where(is_small, (population.normals.prior * ~is_small).argmax(), np.arange(len(is_small)))
    normals: Any = replace(population.normals, mean=population.normals.mean[stand_in])
    if isinstance(normals, ClassNormals):
        normals = replace(normals, precision=normals.precision[stand_in])
    changes: dict[str, Any] = {"normals": normals}
    if isinstance(population, MixedPopulation):
        levels = [replace(group, frequency=group.frequency[stand_in]) for group in population.scoring.levels]
        changes["scoring"] = replace(population.scoring, levels=levels)
    return replace(population, **changes)


def predicting_large_classes(rule: Rule, is_small: np.ndarray, shares: np.ndarray) -> Rule:
    """A small class's function becomes a constant. Its slopes were in proportion to its rows' values."""
    if not is_small.any() or rule.holds_rows:
        return rule
    if isinstance(rule, FixedKernelRule):
        is_kept = ~is_small if len(is_small) > 2 else np.zeros(1)
        return replace(rule, function=replace(rule.function, coef=rule.function.coef * is_kept))
    as_given, if_complete = (_levelled(function, is_small, shares) for function in (rule.as_given, rule.if_complete))
    return replace(rule, as_given=as_given, if_complete=if_complete)


def _levelled(function: LearntFunction, is_small: np.ndarray, shares: np.ndarray) -> LearntFunction:
    coef = np.zeros_like(function.coef)
    if np.count_nonzero(~is_small) < 2:
        coef[-1] = log_odds_of(shares[None])[0]
        return replace(function, coef=coef)

    large = function.coef[:, ~is_small]
    coef[:, ~is_small] = large - large.mean(axis=1, keepdims=True)  # their sum mirrors the small classes'
    basis = function.basis
    at_centres = LearntFunction(basis, coef[:, ~is_small])(basis.centres / basis.scales)
    usual_total = 1 / np.exp(-logsumexp(at_centres, axis=1)).mean()
    coef[-1, is_small] = np.log(usual_total * np.maximum(shares[is_small], 1e-300) / shares[~is_small].sum())
    return replace(function, coef=coef)
