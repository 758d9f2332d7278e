"""Refitting a linear classifier under random subject weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from drkm4mc.estimators.classifiers import GapClassifier
from drkm4mc.machine.features import Features
from drkm4mc.machine.fitting import warn_if_unconverged
from drkm4mc.machine.losses import flip_negative
from drkm4mc.machine.settings import Settings
from drkm4mc.machine.solvers import newton
from drkm4mc.missing.recipe import scaled_sample, streams
from drkm4mc.options import check_count, check_fraction
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.stability.instability import dbi
from drkm4mc.tables.classes import signs
from drkm4mc.tables.labelled import read_labelled


@dataclass(frozen=True)
class Perturbation:
    """A fitted `estimator` and its refits. Rules are (b, w) on the estimator's standardised columns.

    `noise` holds each refit's W*, whose distribution stands in for that of √n times the sampling error of
    the cross-validated error.
    """

    estimator: GapClassifier
    theta: np.ndarray
    refits: np.ndarray
    noise: np.ndarray
    cv_error: float
    dbi: float
    rows: int
    seed: int


def perturb(
    estimator: GapClassifier, X: Any, y: Any, n_perturbations: int = 100, random_state: Any = 0
) -> Perturbation:
    """Fit a copy of a linear `estimator`, then refit it with each subject's weights multiplied by an Exp(1) draw.

    The nuisance models and λ stay as fitted. The same whole-number `random_state` gives every estimator
    the same folds, imputations and draws, which `difference_interval` needs.
    """
    if not isinstance(estimator, GapClassifier) or estimator.kernel != "linear" or estimator.cv is None:
        raise ValueError("perturb needs a cross-validated CC, WCC or DR estimator with kernel='linear'.")
    if estimator.class_weight is not None:
        raise ValueError("perturb compares unweighted error rates. Leave class_weight unset.")
    count, seed = check_count("n_perturbations", n_perturbations, 2), int(streams(random_state)[0].integers(2**31))
    fit = clone(estimator).set_params(random_state=seed).fit(X, y)
    if len(fit.classes_) > 2:
        raise ValueError(f"A decision boundary needs two classes, and y has {len(fit.classes_)}. Take two at a time.")
    subjects, settings, floor = (
        read_labelled(fit, X, y),
        Settings.checked(**{name: getattr(fit, name) for name in Settings.checked.__annotations__ if name != "return"}),
        fit.min_propensity_ or 0.0,
    )
    rng, draws = streams(seed)  # the first stream redraws the very sample that the fit was trained on
    n, theta = len(subjects), np.append(fit.function_.intercept, fit.function_.coef)
    with single_threaded_blas():
        sample = scaled_sample(fit.recipe().nuisance(subjects, rng), fit.scaling_, subjects, [floor], rng)
        shares, labels = sample.shares(floor), signs(sample.y, 2)[0]
        flipped, weight = flip_negative(labels, shares)
        space = Features(sample.X, weight, settings.kernel, settings.intercept, 0, keep=True)
        cost = weight / (2 * fit.lam_)
        base = newton.solve(space, settings.loss, flipped, cost, settings.tol)
        training_error = shares @ ((base.f >= 0) != (labels > 0)) / shares.sum()
        refits, noise, gap = np.empty((count, len(theta))), np.empty(count), 0.0
        for k in range(count):
            G = draws.exponential(size=n)[sample.subject]
            start = replace(base, dual=base.dual * G)
            refit = newton.solve(space, settings.loss, flipped, cost * G, settings.tol, start, band=0.5)
            function, gap = space.expansion(refit.coef[:, None]), max(gap, refit.gap)
            refits[k] = np.append(function.intercept, function.coef)
            noise[k] = np.sqrt(n) * (G * shares) @ (((refit.f >= 0) != (labels > 0)) - training_error) / shares.sum()
    warn_if_unconverged(gap, settings.tol)
    return Perturbation(fit, theta, refits, noise, fit.summary_.cv_error, dbi(theta, refits, sample.X, shares), n, seed)


def difference_interval(first: Perturbation, second: Perturbation, alpha: float = 0.1) -> tuple[float, float]:
    """A 1 - alpha interval for the second classifier's error minus the first's."""
    if (first.seed, first.rows, len(first.noise)) != (second.seed, second.rows, len(second.noise)):
        raise ValueError("Both must be perturbed on the same rows, with the same random_state and n_perturbations.")
    half = check_fraction("alpha", alpha) / 2
    high, low = np.quantile(second.noise - first.noise, [1 - half, half]) / np.sqrt(first.rows)
    difference = second.cv_error - first.cv_error
    return float(difference - high), float(difference - low)
