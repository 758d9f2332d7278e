"""A class of a handful of rows gets a constant function, since its slopes would be in proportion to their values."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from drkm4mc.learners.default.kernel.basis import LearntFunction
from drkm4mc.learners.default.trees.forest import Forest
from drkm4mc.outcomes.log_odds import log_odds_of


def without_small_classes(forest: Forest, is_small: np.ndarray) -> Forest | None:
    if np.count_nonzero(~is_small) < 2:
        return None
    return replace(forest.without(is_small), base=forest.base * ~is_small)


def with_constant_small_classes(
    function: LearntFunction, of_trees: np.ndarray | float, is_small: np.ndarray, shares: np.ndarray
) -> LearntFunction:
    """`is_small` and `shares` have the shape (n_classes,). `of_trees` is their part of the values at the centres."""
    coef = np.zeros_like(function.coef)
    if np.count_nonzero(~is_small) < 2:
        coef[-1] = log_odds_of(shares[None])[0]
        return replace(function, coef=coef)

    large = function.coef[:, ~is_small]
    coef[:, ~is_small] = large - large.mean(axis=1, keepdims=True)  # their sum mirrors the small classes'
    basis = function.basis
    at_centres = (LearntFunction(basis, coef)(basis.centres / basis.scales) + of_trees)[:, ~is_small]
    usual_total = 1 / np.exp(-logsumexp(at_centres, axis=1)).mean()
    coef[-1, is_small] = np.log(usual_total * np.maximum(shares[is_small], 1e-300) / shares[~is_small].sum())
    return replace(function, coef=coef)
