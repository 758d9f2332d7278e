"""The twelve methods of Liu & Goldberg's tables, as their scripts ran them or corrected."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from drkm4mc.estimators.classifiers import (
    CompleteCaseClassifier,
    DoublyRobustClassifier,
    WeightedCompleteCaseClassifier,
)
from drkm4mc.missing.imputation.normal_imputers import RegressionImputer
from drkm4mc.missing.weighting.binary_regression import binary_regression, inverse_link
from drkm4mc.r.risks import complete_case_criterion, doubly_robust_criterion
from drkm4mc.strategies import (
    KNNImputationClassifier,
    MeanImputationClassifier,
    MultipleImputationClassifier,
    OracleClassifier,
)

PROTOCOLS = ("authors", "corrected")
METHODS = ("CC", "IPT_a", "IPT_k", "IPT_m1", "IPT_m3", "WCC1", "WCC2", "DR1", "DR2", "DR3", "DR4", "Full", "dr_default")
LAMS = np.array([0.001, 0.01, 0.1, 1, 10])
SIGMAS = [0.01, 0.1, 1, 10]


class OneTermPropensity(BaseEstimator):
    """A `PropensityModel` with the true mechanism's one term: (y + shift) times the mean of some observed columns.

    Parameters
    ----------
    columns : list of int
        Positions among the observed columns.
    shift : float
        Added to the class, which is ±1.
    link : {"logit", "probit"}
    """

    def __init__(self, columns: list[int], shift: float, link: str) -> None:
        self.columns = columns
        self.shift = shift
        self.link = link

    def _term(self, Z: np.ndarray, signs: np.ndarray) -> np.ndarray:
        y = signs[:, 0]  # the studies have two classes
        return Z[:, self.columns].mean(axis=1) * (y + self.shift)

    def fit(self, Z: np.ndarray, signs: np.ndarray, observed: np.ndarray, weight: np.ndarray) -> Self:
        design = self._term(Z, signs)[:, None]
        self.coef_ = binary_regression(design, observed, weight, self.link, ridge=0)
        return self

    def predict_propensity(self, Z: np.ndarray, signs: np.ndarray) -> np.ndarray:
        intercept, slope = self.coef_
        return inverse_link(intercept + slope * self._term(Z, signs), self.link)


class ColumnwiseImputer(RegressionImputer):
    """Least squares with each column's residual drawn on its own: our reading of the paper's second imputer."""

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Completed copies, shape (n_rows, m, n_columns), with each column taken from a separate joint draw."""
        copies = np.repeat(X[:, None], m, axis=1)
        for column in np.flatnonzero(np.isnan(X).any(axis=0)):
            copies[..., column] = super().draw(X, y, m, rng)[..., column]
        return copies


def default_svm(n: int, p: int) -> dict[str, Any]:
    """The options that mimic e1071's best.svm with costs p^-6 to p^6: scaled columns, γ = 1/p, ten folds."""
    return {"lam": 1 / (2 * n * float(p) ** np.arange(-6, 7)), "sigma": 1 / p, "cv": 10, "criterion": "error"}


@dataclass(frozen=True)
class Setting:
    """What the methods need to know of a training table.

    Attributes
    ----------
    model : {1, 2, 3} or None
        The paper's simulation model, or None for real data.
    n, p : int
        The numbers of rows and columns.
    complete_share : float
        The share of rows without gaps.
    drivers : list of int
        The positions, among the observed columns, of those that the gaps depend on.
    """

    model: int | None
    n: int
    p: int
    complete_share: float
    drivers: list[int]


def make_method(name: str, protocol: str, setting: Setting, seed: int) -> BaseEstimator:
    """The unfitted estimator of one of the `METHODS`, under one of the `PROTOCOLS`."""
    authors = protocol == "authors"
    if name == "dr_default":
        return DoublyRobustClassifier(n_jobs=1, random_state=seed)
    if name == "CC":
        return CompleteCaseClassifier(**_machine_options(name, authors, setting, seed))
    if name.startswith("WCC"):
        return _weighted_complete_case(name, authors, setting, seed)
    if name.startswith("DR"):
        return _doubly_robust(name, authors, setting, seed)
    return _on_completed_table(name, authors, setting, seed)


def _common_options(seed: int) -> dict[str, Any]:
    """The paper's machine and grids, which all twelve methods start from."""
    return {
        "lam": LAMS,
        "sigma": SIGMAS,
        "kernel": "rbf",
        "loss": "hinge",
        "criterion": "hinge",
        "unskew": False,
        "tol": 1e-4,
        "n_jobs": 1,
        "random_state": seed,
    }


def _on_completed_table(name: str, authors: bool, setting: Setting, seed: int) -> BaseEstimator:
    """An ordinary SVM, on an imputed table (the IPT methods) or on the table before its gaps were made (Full)."""
    options = _common_options(seed)
    if authors:
        options |= default_svm(setting.n, setting.p)
    machine = CompleteCaseClassifier(**options)
    if name == "Full":
        return OracleClassifier(machine, random_state=seed)
    if name == "IPT_a":
        return MeanImputationClassifier(machine, random_state=seed)
    if name == "IPT_k":
        label_weight = 2 if authors else 1  # the scripts impute on a table with the label twice, as Y1 and Y
        return KNNImputationClassifier(machine, label_weight=label_weight, random_state=seed)
    imputer = RegressionImputer() if name == "IPT_m1" else ColumnwiseImputer()
    return MultipleImputationClassifier(machine, imputer=imputer, random_state=seed)


def _machine_options(name: str, authors: bool, setting: Setting, seed: int) -> dict[str, Any]:
    """The options that CC, WCC and DR all take."""
    options = _common_options(seed)
    if not authors:
        return options
    doubly_robust = name.startswith("DR")
    options["standardize"] = False
    options["fit_intercept"] = False
    # The scripts of the simulations tune on R's defective risks. Table 4 has no published script, and
    # its figures are much nearer those of the right risk.
    if setting.model is not None:
        options["criterion"] = doubly_robust_criterion if doubly_robust else complete_case_criterion
    if setting.model in (2, 3) and not doubly_robust:
        options["kernel"] = "linear"
    return options


def _propensity_options(name: str, setting: Setting) -> dict[str, Any]:
    """The true mechanism's term with no floor. The odd-numbered methods have its link too."""
    link = "logit" if name in ("WCC1", "DR1", "DR3") else "probit"
    shift = 1.0 if setting.model == 2 else 0.0
    return {"propensity": OneTermPropensity(setting.drivers, shift, link), "min_propensity": 0}


def _weighted_complete_case(name: str, authors: bool, setting: Setting, seed: int) -> WeightedCompleteCaseClassifier:
    options = _machine_options(name, authors, setting, seed) | _propensity_options(name, setting)
    if authors:
        options["lam"] = LAMS * setting.complete_share  # R divides by the number of complete rows
    return WeightedCompleteCaseClassifier(**options)


def _doubly_robust(name: str, authors: bool, setting: Setting, seed: int) -> DoublyRobustClassifier:
    options = _machine_options(name, authors, setting, seed) | _propensity_options(name, setting)
    options["imputer"] = RegressionImputer() if name in ("DR1", "DR2") else ColumnwiseImputer()
    if authors:
        options["n_imputations"] = 1 if setting.model == 3 and setting.n < 400 else 5
    return DoublyRobustClassifier(**options)
