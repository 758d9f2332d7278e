"""What an imputer is, and the built-in ones by name."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from drkm4mc.missing.donors import DonorImputer
from drkm4mc.missing.em import EMImputer
from drkm4mc.missing.normal import NormalImputer, RegressionImputer
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.propensity import seeded_clone
from drkm4mc.options import check_choice

IMPUTERS = {"normal": NormalImputer, "regression": RegressionImputer, "donors": DonorImputer, "em": EMImputer}


class Drawer(Protocol):
    """Whatever can fill gaps given the class: a fitted imputer, or a fitted model's own description of the rows."""

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray: ...


@runtime_checkable
class Imputer(Protocol):
    """A model of the missing columns given the observed ones and the class.

    X is a float array in the user's units, with NaN for gaps and indicator columns for categories.
    y holds class numbers from 0, in the order of `classes_`.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> Any:
        """Learn from all rows. `sample_weight` is passed too if the method takes it."""

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """m completed copies of each row, as an array of shape (rows, m, columns)."""


def check_imputer(imputer: Any) -> None:
    if not isinstance(imputer, Imputer):
        check_choice("imputer", imputer, IMPUTERS, "an object with fit(X, y) and draw(X, y, m, rng)")


def fit_imputer(imputer: Any, subjects: Subjects, seed: int) -> Imputer:
    fitted = seeded_clone(IMPUTERS[imputer]() if isinstance(imputer, str) else imputer, seed)
    weights = {"sample_weight": subjects.weight} if has_fit_parameter(fitted, "sample_weight") else {}
    fitted.fit(subjects.X, subjects.y, **weights)
    return fitted


def draw_valid(
    imputer: Drawer, X: np.ndarray, y: np.ndarray, m: int, groups: Sequence[slice], rng: np.random.Generator
) -> np.ndarray:
    """An imputer's draws, checked, with observed cells untouched and categories valid."""
    drawn = np.asarray(imputer.draw(X.copy(), y, m, rng), dtype=float)
    name, shape = type(imputer).__name__, (len(X), m, X.shape[1])
    if drawn.shape != shape:
        raise ValueError(f"{name}.draw returned shape {drawn.shape}. It must return (rows, m, columns) = {shape}.")
    drawn = np.where(np.isnan(X)[:, None], drawn, X[:, None])
    if not np.isfinite(drawn).all():
        raise ValueError(f"{name}.draw left NaN or infinite values. It must fill every gap with a number.")
    return to_valid_levels(drawn, groups)


def to_valid_levels(drawn: np.ndarray, groups: Sequence[slice]) -> np.ndarray:
    """Round each category's indicators, in place, to the nearest level."""
    for group in groups:
        values = drawn[..., group]
        if values.shape[-1] == 1:
            values[:] = values > 0.5
        else:
            values[:] = values.argmax(axis=-1)[..., None] == np.arange(values.shape[-1])
    return drawn
