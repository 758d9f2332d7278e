"""What a row's gaps leave open: the range of its risk, and the missing value that would narrow it most."""

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import qmc

from drkm4mc.assessment.estimation.evaluation import headlines
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.missing.imputation.population import COMPLETION_BLOCK_CELLS
from drkm4mc.model.fitted import FittedModel
from drkm4mc.parallel import blocks, single_threaded_blas

EXPLANATION_DRAWS = 128  # of each row's gaps for each class: the quantiles' accuracy against time
_SOBOL_GAPS = 64


def explain_gaps(
    model: FittedModel, X: np.ndarray, level: float, task: Task, exposure: np.ndarray | None = None
) -> pd.DataFrame:
    """Of the task's headline or, with more than two classes, of the probability of each row's predicted class."""
    outputs = model.values(X)
    strata = task.stratum_probabilities(model, X, outputs)
    of_rows = task.headline(model, outputs)
    sought = of_rows.argmax(axis=1)
    risk = of_rows[np.arange(len(X)), sought]
    low, high = risk.copy(), risk.copy()
    measure_next = np.full(len(X), "", object)

    nodes = _nodes()
    incomplete = np.flatnonzero(np.isnan(X).any(axis=1))
    n_draws = EXPLANATION_DRAWS * strata.shape[1]
    for block in blocks(len(incomplete), 4 * COMPLETION_BLOCK_CELLS // (n_draws * X.shape[1])):
        rows = incomplete[block]
        with single_threaded_blas():
            by_stratum = [model.population.complete_at(X[rows], own, nodes) for own in range(strata.shape[1])]
        points = np.concatenate(by_stratum, axis=1)
        shares = np.repeat(strata[rows], EXPLANATION_DRAWS, axis=1) / EXPLANATION_DRAWS
        at_points = headlines(model, task, points.reshape(-1, X.shape[1])).reshape(len(rows), n_draws, -1)
        risks = at_points[np.arange(len(rows)), :, sought[rows]]
        tails = [(1 - level) / 2, (1 + level) / 2]
        low[rows], high[rows] = np.quantile(risks, tails, axis=1, weights=shares, method="inverted_cdf")
        measure_next[rows] = _most_telling(model, np.isnan(X[rows]), points, risks, shares)
    # Under future_gaps="same" the gap is itself evidence, which a row's completions lack.
    risk, low, high = np.array([risk, np.minimum(low, risk), np.maximum(high, risk)]) * task.at_exposure(exposure)
    return task.explanation(risk, sought, {"gaps_low": low, "gaps_high": high, "measure_next": measure_next})


def _nodes() -> np.ndarray:
    """Evenly spread stand-ins for normal draws, shape (n_gaps, n_draws). They are the same for every row and call."""
    return ndtri(qmc.Sobol(_SOBOL_GAPS, seed=0).random(EXPLANATION_DRAWS)).T


def _most_telling(
    model: FittedModel, gaps: np.ndarray, points: np.ndarray, risks: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """For each row, the name of the missing column that alone explains most of the variance of its risk."""
    explained = np.full((len(gaps), len(model.schema.names)), -np.inf)
    centred = risks - (shares * risks).sum(axis=1, keepdims=True)
    for column, span in enumerate(model.schema.spans):
        rows = np.flatnonzero(gaps[:, span.start])
        if len(rows):
            explained[rows, column] = _explained_variance(points[rows, :, span], centred[rows], shares[rows])
    return np.array(model.schema.names, object)[explained.argmax(axis=1)]


def _explained_variance(cells: np.ndarray, centred_risks: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """By a regression on a category's levels or a cubic in a number, less what that many terms explain by chance."""
    design = cells
    if cells.shape[2] == 1:
        low, high = cells.min(axis=1, keepdims=True), cells.max(axis=1, keepdims=True)
        design = (2 * (cells - low) / np.where(high > low, high - low, 1) - 1) ** np.arange(4)
    weighted = design.mT * shares[:, None]
    moments = weighted @ design
    cross = weighted @ centred_risks[..., None]
    inverse = np.linalg.pinv(moments, rtol=1e-8, hermitian=True)
    fitted = (cross.mT @ inverse @ cross)[:, 0, 0]
    n_terms = np.trace(inverse @ moments, axis1=1, axis2=2) - 1
    unexplained = (shares * centred_risks**2).sum(axis=1) - fitted
    return fitted - n_terms * unexplained * (shares**2).sum(axis=1)
