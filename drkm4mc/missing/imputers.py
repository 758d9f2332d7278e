"""What an imputer is, and the built-in ones by name."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from drkm4mc.missing.donors import DonorImputer
from drkm4mc.missing.em import EMImputer
from drkm4mc.missing.normal import NormalImputer, RegressionImputer
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.propensity import seeded_clone
from drkm4mc.options import check_choice

IMPUTERS: dict[str, type["Imputer"]] = {
    "normal": NormalImputer,
    "regression": RegressionImputer,
    "donors": DonorImputer,
    "em": EMImputer,
}


class Drawer(Protocol):
    """Whatever can fill gaps given the class: a fitted imputer, or a fitted model's own description of the rows."""

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Completed copies of each row, shape (n_rows, m, n_columns). See `Imputer.draw`."""


@runtime_checkable
class Imputer(Protocol):
    """A model of the missing columns given the observed ones and the class.

    Any object with these two methods can be given as `imputer`; it need not inherit from this class. It is
    copied before each fit, and a scikit-learn parameter `random_state` that is None is seeded.

    X is a float array in the user's units, with NaN for gaps and indicator columns for categories.
    y holds class numbers from 0, in the order of `classes_`.

    See Also
    --------
    NormalImputer, RegressionImputer, DonorImputer, EMImputer : The built-in imputers.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> object:
        """Learn from all rows, in place. `sample_weight`, shape (n_rows,), is passed too if the method takes it.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_columns)
            Floats, with NaN for gaps.
        y : ndarray of shape (n_rows,)
            Class numbers from 0.

        Returns
        -------
        object
            Ignored.
        """

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Draw each row's gaps given its observed columns and its class.

        The caller restores the observed cells, and rounds each category's indicators to the nearest level.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_columns)
            Floats, with NaN for gaps.
        y : ndarray of shape (n_rows,)
            Class numbers from 0.
        m : int
            The number of copies of each row.
        rng : numpy.random.Generator
            The source of all randomness in the draws.

        Returns
        -------
        ndarray of shape (n_rows, m, n_columns)
            Copies of the rows, with every gap filled.
        """


def check_imputer(imputer: object) -> None:
    """Refuse anything but a built-in imputer's name or an `Imputer`."""
    if not isinstance(imputer, Imputer):
        check_choice("imputer", imputer, IMPUTERS, "an object with fit(X, y) and draw(X, y, m, rng)")


def fit_imputer(imputer: str | Imputer, subjects: Subjects, seed: int) -> Imputer:
    """Fit a seeded copy of an imputer, or a new one of that name."""
    template = IMPUTERS[imputer]() if isinstance(imputer, str) else imputer
    model = seeded_clone(template, seed)
    options = {"sample_weight": subjects.weight} if has_fit_parameter(model, "sample_weight") else {}
    model.fit(subjects.X, subjects.y, **options)
    return model


def draw_valid(
    imputer: Drawer, X: np.ndarray, y: np.ndarray, m: int, categories: Sequence[slice], rng: np.random.Generator
) -> np.ndarray:
    """An imputer's draws, checked, with observed cells untouched and categories valid; shape (n_rows, m, n_columns)."""
    drawn = np.asarray(imputer.draw(X.copy(), y, m, rng), dtype=float)
    name = type(imputer).__name__
    shape = (len(X), m, X.shape[1])
    if drawn.shape != shape:
        raise ValueError(f"{name}.draw returned shape {drawn.shape}. It must return (rows, m, columns) = {shape}.")
    drawn = np.where(np.isnan(X)[:, None], drawn, X[:, None])
    if not np.isfinite(drawn).all():
        raise ValueError(f"{name}.draw left NaN or infinite values. It must fill every gap with a number.")
    return to_valid_levels(drawn, categories)


def to_valid_levels(drawn: np.ndarray, categories: Sequence[slice]) -> np.ndarray:
    """Round each category's indicators to the nearest level, in place. `drawn` has shape (..., n_columns)."""
    for span in categories:
        indicators = drawn[..., span]
        n_indicators = indicators.shape[-1]
        if n_indicators == 1:
            indicators[:] = indicators > 0.5
        else:
            level = indicators.argmax(axis=-1)
            indicators[:] = level[..., None] == np.arange(n_indicators)
    return drawn
