"""The normal and regression imputers.

Columns are put in order of how often they are observed, and each run of them is regressed on the class
and the columns before it. With one block or nested patterns a single pass gives the answer. Otherwise
the gaps that break the order are filled by their conditional moments, and the passes repeat (EM).
"""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from drkm4mc.missing.gaussian import ClassNormals, expectations
from drkm4mc.missing.scaling import Scaling

MAX_PASSES = 30
_LEAST_VARIANCE = 1e-7  # of a standardised column given the others: collinear columns stay invertible
_ROWS_FOR_OWN_SLOPES = 20
_RIDGES = np.logspace(-7, 3, 31)  # candidates, as multiples of the number of rows


def _ridge(moments: np.ndarray, d: int, n: float, shrink: float) -> tuple[np.ndarray, np.ndarray]:
    """Regress the later variables on the first d, from centred sums of products over n rows.

    Returns the slopes and the residual sums of products. Each response gets `shrink` times the ridge of
    greatest marginal likelihood: next to none where it is predictable, a large one where it is not.
    """
    values, vectors = np.linalg.eigh(moments[:d, :d])
    values = np.maximum(values, 0)[:, None]
    cross, own = vectors.T @ moments[:d, d:], moments[d:, d:]
    ridge = np.full(len(own), 1e-10 * max(n, 1))
    if shrink:
        ridges = _RIDGES * max(n, 1)
        left = own.diagonal()[:, None] - (cross**2).T @ (1 / (values + ridges))
        deviance = max(n - 2, 0) * np.log(np.maximum(left, 1e-12)) + np.log1p(values / ridges).sum(axis=0)
        ridge = shrink * ridges[deviance.argmin(axis=1)]
    slopes = cross / (values + ridge)
    shrunk, explained = slopes * np.sqrt(ridge), slopes.T @ cross
    residual = own - explained - explained.T + slopes.T @ (values * slopes) + shrunk.T @ shrunk
    return vectors @ slopes, residual


def _centred(moments: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Count, means and centred sums of products, from sums of products whose first variable is 1."""
    n = moments[0, 0]
    mean = moments[0, 1:] / max(n, 1e-300)
    return n, mean, moments[1:, 1:] - n * np.outer(mean, mean)


def _towards_diagonal(covariance: np.ndarray, n: float) -> np.ndarray:
    """Shrink correlations by the share of their sum of squares that sampling noise explains."""
    root = np.sqrt(np.maximum(covariance.diagonal(), _LEAST_VARIANCE))
    squares = (covariance / np.outer(root, root))[np.triu_indices(len(root), 1)] ** 2
    noise = min(1.0, np.sum((1 - squares) ** 2) / max(n - 1, 1) / max(squares.sum(), 1e-300))
    noise = min(noise, len(root) / max(n, 1))
    return (1 - noise) * covariance + noise * np.diag(covariance.diagonal())


def _regress_run(moments: np.ndarray, d: int, flexible: bool) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each class, the intercepts, slopes and residual covariance of a run on the d columns before it.

    `moments[c]` holds class c's sums of products of (1, earlier columns, run).
    """
    classes, k = len(moments), moments.shape[1] - 1 - d
    total, sums = moments.sum(axis=0), moments[:, 0]
    # Insert the class indicators after the constant, scaled like a standardised column.
    unit = np.sqrt(classes)
    joint = np.zeros((classes + 1 + d + k,) * 2)
    rest = np.concatenate([[0], np.arange(classes + 1, len(joint))])
    joint[np.ix_(rest, rest)] = total
    joint[1 : classes + 1, rest], joint[rest, 1 : classes + 1] = unit * sums, unit * sums.T
    joint[1 : classes + 1, 1 : classes + 1] = np.diag(classes * sums[:, 0])
    n, mean, centred = _centred(joint)
    # Less shrinkage than would predict best: noise averages out over the imputed rows, and bias does not.
    slopes, residual = _ridge(centred, classes + d, n, 0.25 if flexible else 0)
    intercepts = mean[classes + d :] - mean[: classes + d] @ slopes + unit * slopes[:classes]
    common = slopes[classes:]
    if not flexible:
        pooled = residual / n if n else np.eye(k)
        return [(intercept, common, pooled) for intercept in intercepts]
    pooled = _towards_diagonal((residual + np.eye(k) / (1 + n) ** 2) / max(n - 1, 1), n)
    prior, fits = 4 + 2 * k, []  # the pooled covariance counts as this many rows of each class
    for own, intercept in zip(moments, intercepts, strict=True):
        to_residuals = np.eye(1 + d + k)
        to_residuals[0, 1 + d :], to_residuals[1 : 1 + d, 1 + d :] = -intercept, -common
        count, mean, centred = _centred(to_residuals.T @ own @ to_residuals)
        extra, residual = np.zeros((d, k)), centred[d:, d:]
        if d and count > _ROWS_FOR_OWN_SLOPES + 2 * d:
            extra, residual = _ridge(centred, d, count, 1)
        residual = residual + count * np.outer(mean[d:], mean[d:])
        covariance = (residual + prior * pooled) / (max(count - 1, 0) + prior)
        fits.append((intercept - mean[:d] @ extra, common + extra, covariance))
    return fits


def fit_normals(
    X: np.ndarray, y: np.ndarray, n_classes: int, weight: np.ndarray | None = None, flexible: bool = True
) -> ClassNormals:
    """Fit a normal distribution to each class from all rows, complete or not."""
    weight = np.ones(len(X)) if weight is None else weight
    scaling, p = Scaling.fit(X, weight, unskew=flexible), X.shape[1]
    order = np.argsort(np.isnan(X).sum(axis=0), kind="stable")
    Z = scaling(X)[:, order]
    seen = ~np.isnan(Z)
    reach = np.where(seen.any(axis=1), p - seen[:, ::-1].argmax(axis=1), 0)  # past the last observed column
    ends = np.union1d(reach[reach > 0], [p])
    starts = np.concatenate([[0], ends[:-1]])
    parts = [
        [(Z[rows], weight[rows]) for rows in ((reach == end) & (y == c) for c in range(n_classes))] for end in ends
    ]

    mean, precision = np.zeros((n_classes, p)), np.tile(np.eye(p), (n_classes, 1, 1))
    covariance = precision.copy()
    for _ in range(1 if (seen.sum(axis=1) == reach).all() else MAX_PASSES):
        moments, runs = np.zeros((n_classes, p + 1, p + 1)), []
        for start, end, part in zip(starts[::-1], ends[::-1], parts[::-1], strict=True):
            for c, (rows, w) in enumerate(part):
                if len(rows):
                    filled, _, spread = expectations(rows, mean[c], precision[c], w)
                    filled = np.column_stack([np.ones(len(rows)), filled])
                    moments[c] += (filled.T * w) @ filled
                    moments[c, 1:, 1:] += spread
            runs.append(_regress_run(moments[:, : end + 1, : end + 1], start, flexible))
        before = np.append(mean, covariance)
        precision[:] = 0
        for start, end, run in zip(starts, ends, runs[::-1], strict=True):
            for c, (intercept, slopes, noise) in enumerate(run):
                noise = (noise + noise.T) / 2 + _LEAST_VARIANCE * np.eye(end - start)
                cross = covariance[c, :start, :start] @ slopes
                mean[c, start:end] = intercept + mean[c, :start] @ slopes
                covariance[c, :start, start:end], covariance[c, start:end, :start] = cross, cross.T
                covariance[c, start:end, start:end] = noise + slopes.T @ cross
                to_residuals = np.vstack([-slopes, np.eye(end - start)])
                precision[c, :end, :end] += to_residuals @ np.linalg.solve(noise, to_residuals.T)
        if np.abs(np.append(mean, covariance) - before).max() < 0.1 / np.sqrt(len(X)):
            break
    back = np.argsort(order)
    prior = np.bincount(y, weight, n_classes) / weight.sum()
    return ClassNormals(scaling, prior, mean[:, back].copy(order="C"), precision[:, back][:, :, back].copy(order="C"))


class NormalImputer(BaseEstimator):
    """Draws from a normal distribution for each class, shrunk towards a common one as far as the data ask.

    Skewed columns are modelled after a power transform.
    """

    _flexible = True

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.normals_ = fit_normals(X, y, max(2, y.max() + 1), sample_weight, self._flexible)
        return self

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        # A class too rare to reach this training fold is drawn as the commonest one.
        known = np.where(y < len(self.normals_.prior), y, self.normals_.prior.argmax())
        return self.normals_.draw(X, known, m, rng)


class RegressionImputer(NormalImputer):
    """Least squares on the observed columns and the class, with normal residuals: the paper's imputer."""

    _flexible = False
