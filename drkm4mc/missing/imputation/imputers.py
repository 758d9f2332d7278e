"""What an imputer is, and the built-in ones by name."""

from typing import Protocol, runtime_checkable

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from drkm4mc.advice import Advice, option
from drkm4mc.missing.imputation.donors import DonorImputer
from drkm4mc.missing.imputation.em import EMImputer
from drkm4mc.missing.imputation.mixed import MixedImputer
from drkm4mc.missing.imputation.normal_imputers import NormalImputer, RegressionImputer
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import UnsuitableTableError, check_choice
from drkm4mc.user_estimators import seeded_clone

MAX_DENSE_COLUMNS = 1_000  # for a model with a term for every pair of columns

IMPUTERS: dict[str, type["Imputer"]] = {
    "mixed": MixedImputer,
    "normal": NormalImputer,
    "regression": RegressionImputer,
    "donors": DonorImputer,
    "em": EMImputer,
}


@runtime_checkable
class Imputer(Protocol):
    """A model of the missing columns given the observed ones and the class.

    Any object with these two methods can be given as `imputer`; it need not inherit from this class. It is
    copied before each fit, and a scikit-learn parameter `random_state` that is None is seeded.

    X is a float array in the user's units, with NaN for gaps and indicator columns for categories.
    y holds class numbers from 0, in the order of `classes_`. A numeric outcome is instead the last column of X, and y
    is 0. For a time to an event, that column is the cumulative hazard at the row's time, and y is the event.

    See Also
    --------
    MixedImputer, NormalImputer, RegressionImputer, DonorImputer, EMImputer : The built-in imputers.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> object:
        """Learn from all rows, in place.

        `sample_weight` and `categories`, as in `MixedImputer.fit`, are passed too if the method takes them.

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
    n_columns = subjects.X.shape[1]
    if isinstance(template, NormalImputer | EMImputer | DonorImputer) and n_columns > MAX_DENSE_COLUMNS:
        cause = f"{type(template).__name__} takes at most {MAX_DENSE_COLUMNS:,} columns, not {n_columns:,}."
        raise UnsuitableTableError(Advice(cause, " Use ", option("imputer", "mixed"), "."))
    model = seeded_clone(template, seed)
    offered = {"sample_weight": subjects.weight, "categories": subjects.categories}
    model.fit(
        subjects.with_outcome,
        subjects.stratum,
        **{name: value for name, value in offered.items() if has_fit_parameter(model, name)},
    )
    return model
