"""Models of whether a row's columns are observed, given its other columns and its class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, ndtr
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from drkm4mc.options import check_choice
from drkm4mc.tables.classes import class_columns

LINKS = ("logit", "probit")
MAX_PRODUCTS = 300
LEAST_ROWS = 5  # with fewer rows on either side, the probability is a constant


def check_propensity(model: Any) -> None:
    if not (hasattr(model, "fit") and hasattr(model, "predict_proba")):
        also = "a scikit-learn classifier with predict_proba (known values go to fit(X, y, propensity=...))"
        check_choice("propensity", model, LINKS, also)


def predictors(Z: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
    """The standardised observed columns, the class, and their products unless those are too many."""
    signs = class_columns(y, n_classes)
    if Z.shape[1] * signs.shape[1] > MAX_PRODUCTS:
        return np.hstack([Z, signs])
    return np.hstack([Z, signs, *(Z * sign[:, None] for sign in signs.T)])


def binary_regression(
    design: np.ndarray, outcome: np.ndarray, weight: np.ndarray, link: str, ridge: float
) -> np.ndarray:
    """Intercept and slopes of a logit or probit regression with penalty ridge·|slopes|²/2, by Newton's method."""
    signed = np.column_stack([np.ones(len(design)), design]) * np.where(outcome, 1.0, -1.0)[:, None]
    penalty = np.concatenate([[1e-10], np.full(design.shape[1], max(ridge, 1e-10))])
    log_chance = log_expit if link == "logit" else log_ndtr
    coef = np.zeros(signed.shape[1])
    for _ in range(50):
        u = signed @ coef
        logs = log_chance(u)
        pull = expit(-u) if link == "logit" else np.exp(-u * u / 2 - logs) / np.sqrt(2 * np.pi)
        bend = pull * (1 - pull) if link == "logit" else pull * (pull + u)
        gradient = (weight * pull) @ signed - penalty * coef
        step = np.linalg.solve((signed.T * (weight * bend)) @ signed + np.diag(penalty), gradient)
        if gradient @ step < 1e-10:
            return coef + step
        before = weight @ logs - penalty @ coef**2 / 2
        while weight @ log_chance(signed @ (coef + step)) - penalty @ (coef + step) ** 2 / 2 < before - 1e-8:
            step /= 2
        coef = coef + step
    return coef


@dataclass(frozen=True)
class _Constant:
    chance: float

    def __call__(self, design: np.ndarray) -> np.ndarray:
        return np.full(len(design), self.chance)


@dataclass(frozen=True)
class _Regression:
    link: str
    coef: np.ndarray

    def __call__(self, design: np.ndarray) -> np.ndarray:
        return (expit if self.link == "logit" else ndtr)(self.coef[0] + design @ self.coef[1:])


@dataclass(frozen=True)
class _Classifier:
    model: Any

    def __call__(self, design: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(design)[:, 1] if len(design) else np.empty(0)


def fit_chance(
    model: Any, design: np.ndarray, observed: np.ndarray, weight: np.ndarray, seed: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Fit P(observed | design). The rarer the smaller side, the more a built-in model shrinks to a constant."""
    rarer = min(observed.sum(), (~observed).sum())
    if rarer < LEAST_ROWS:
        return _Constant((weight @ observed or 0.5) / (weight.sum() + 0.5 * (not observed.any())))
    if isinstance(model, str):
        ridge = 0.1 + 4 * design.shape[1] / rarer
        return _Regression(model, binary_regression(design, observed, weight, model, ridge))
    model = seeded_clone(model, seed)
    weighted = np.ptp(weight) > 0 and has_fit_parameter(model, "sample_weight")
    return _Classifier(model.fit(design, observed.astype(int), **({"sample_weight": weight} if weighted else {})))


def seeded_clone(model: Any, seed: int) -> Any:
    """An unfitted copy in which every unset `random_state` is `seed`."""
    model = clone(model, safe=False)
    settings = model.get_params() if hasattr(model, "get_params") else {}
    unset = {name: seed for name, value in settings.items() if name.endswith("random_state") and value is None}
    return model.set_params(**unset) if unset else model
