"""Refitting a linear classifier under random subject weights."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from drkm4mc.estimators.classifiers import GapClassifier
from drkm4mc.estimators.gap_estimator import run_training
from drkm4mc.estimators.training import Training
from drkm4mc.learners.paper.machine.features import Features
from drkm4mc.learners.paper.machine.losses import flip_negative
from drkm4mc.learners.paper.machine.paths import warn_if_unconverged
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.learners.paper.plan import PaperPlan
from drkm4mc.learners.paper.solvers import newton
from drkm4mc.learners.tuning.search import choose_winner
from drkm4mc.options import Seed, check_count, check_fraction, random_streams
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.outcomes.one_vs_rest import signs, winners
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.stability.instability import dbi
from drkm4mc.tables.frames import TableLike


@dataclass(frozen=True)
class Perturbation:
    """A fitted `estimator` and its refits. Rules are (b, w) on the estimator's standardised columns.

    Attributes
    ----------
    theta : ndarray of shape (1 + n_columns,)
    refits : ndarray of shape (n_perturbations, 1 + n_columns)
    noise : ndarray of shape (n_perturbations,)
        Each refit's W*, whose distribution stands in for that of √n times the sampling error of `cv_error`.
    dbi : float
        The decision boundary's instability.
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
    estimator: GapClassifier,
    X: TableLike,
    y: ArrayLike,
    n_perturbations: int = 100,
    random_state: Seed = 0,
    *,
    groups: ArrayLike | None = None,
) -> Perturbation:
    """Fit a copy of a linear estimator, then refit it with each subject's weights multiplied by an Exp(1) draw.

    The nuisance models and λ stay as fitted.

    Parameters
    ----------
    estimator : CC, WCC or DR estimator with kernel="linear"
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
        Two classes.
    n_perturbations : int, default=100
    random_state : int, Generator, RandomState or None, default=0
        The same whole number gives every estimator the same folds, imputations and draws, which
        `difference_interval` needs.
    groups : array-like of shape (n_rows,), optional
        Rows of one group share a fold and a draw.

    Returns
    -------
    Perturbation
    """
    if not isinstance(estimator, GapClassifier) or estimator.kernel != "linear" or estimator.cv is None:
        raise ValueError("perturb needs a cross-validated CC, WCC or DR estimator with kernel='linear'.")
    if estimator.class_weight is not None:
        raise ValueError("perturb compares unweighted error rates. Leave class_weight unset.")
    count = check_count("n_perturbations", n_perturbations, 2)
    rows = read_labelled(X, y, groups=groups)
    if (n_classes := len(classes_of(rows))) > 2:
        raise ValueError(f"A decision boundary needs two classes, and y has {n_classes}. Take two at a time.")

    seed = int(random_streams(random_state)[0].integers(2**31))
    fit = clone(estimator).set_params(random_state=seed)
    training = run_training(fit, X, y, groups=groups)
    fit.model_ = training.model
    summary = training.model.summary
    shares = training.sample.shares(summary.min_propensity or 0.0)
    plan = fit.plan()
    assert isinstance(plan, PaperPlan)
    with single_threaded_blas():
        theta, refits, noise = _refit(training, shares, rows.cluster, plan.settings, count, random_streams(seed)[1])
    instability = dbi(theta, refits, training.sample.X, shares)
    cv_error = float(fit.cv_results_["error"][choose_winner(fit.cv_results_)])
    return Perturbation(fit, theta, refits, noise, cv_error, instability, summary.rows, seed)


def _refit(
    training: Training,
    shares: np.ndarray,
    cluster: np.ndarray,
    settings: Settings,
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The unperturbed rule, `count` rules under random weights that are each solved from it, and their W*."""
    sample = training.sample
    n_subjects = training.model.summary.rows
    labels, weight = flip_negative(signs(sample.y, 2)[0], shares)
    cost = weight / (2 * training.model.summary.lam)
    space = Features(sample.X, weight, settings.kernel, settings.intercept, 0, keep=True)

    def misclassified(solution: newton.Solution) -> np.ndarray:
        return winners(solution.f[:, None]) != sample.y

    def rule_of(solution: newton.Solution) -> np.ndarray:
        function = space.expansion(solution.coef[:, None])
        return np.append(function.intercept, function.coef)

    unperturbed = newton.solve(space, settings.loss, labels, cost, settings.tol)
    training_error = shares @ misclassified(unperturbed) / shares.sum()
    rules = []
    noise = []
    worst_gap = 0.0
    for _ in range(count):
        multiplier = rng.exponential(size=cluster.max() + 1)[cluster[sample.subject]]
        start = replace(unperturbed, dual=unperturbed.dual * multiplier)
        refit = newton.solve(space, settings.loss, labels, cost * multiplier, settings.tol, start, band=0.5)
        worst_gap = max(worst_gap, refit.gap)
        rules.append(rule_of(refit))
        excess = misclassified(refit) - training_error
        noise.append(np.sqrt(n_subjects) * (multiplier * shares) @ excess / shares.sum())
    warn_if_unconverged(worst_gap, settings.tol)
    return rule_of(unperturbed), np.array(rules), np.array(noise)


def difference_interval(first: Perturbation, second: Perturbation, alpha: float = 0.1) -> tuple[float, float]:
    """An interval for the second classifier's error minus the first's.

    Parameters
    ----------
    first, second : Perturbation
        From the same rows, `random_state` and `n_perturbations`.
    alpha : float, default=0.1
        One minus the confidence level.

    Returns
    -------
    low, high : float
    """
    if (first.seed, first.rows, len(first.noise)) != (second.seed, second.rows, len(second.noise)):
        raise ValueError("Both must be perturbed on the same rows, with the same random_state and n_perturbations.")
    tail = check_fraction("alpha", alpha) / 2
    upper, lower = np.quantile(second.noise - first.noise, [1 - tail, tail]) / np.sqrt(first.rows)
    difference = second.cv_error - first.cv_error
    return float(difference - upper), float(difference - lower)
