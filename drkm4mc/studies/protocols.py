"""The twelve methods of Liu & Goldberg's tables, as their scripts ran them or corrected."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, ndtr
from sklearn.base import BaseEstimator, ClassifierMixin

from drkm4mc.estimators.classifiers import (
    CompleteCaseClassifier,
    DoublyRobustClassifier,
    WeightedCompleteCaseClassifier,
)
from drkm4mc.missing.normal import RegressionImputer
from drkm4mc.missing.propensity import binary_regression
from drkm4mc.r.risks import complete_case_criterion, doubly_robust_criterion
from drkm4mc.strategies import (
    KNNImputationClassifier,
    MeanImputationClassifier,
    MultipleImputationClassifier,
    OracleClassifier,
)

PROTOCOLS = ("authors", "corrected")
METHODS = ("CC", "IPT_a", "IPT_k", "IPT_m1", "IPT_m3", "WCC1", "WCC2", "DR1", "DR2", "DR3", "DR4", "Full", "dr_default")
LAMS, SIGMAS = np.array([0.001, 0.01, 0.1, 1, 10]), [0.01, 0.1, 1, 10]


class OneTermPropensity(ClassifierMixin, BaseEstimator):
    """A regression on the true mechanism's one term: (y + shift) times the mean of some observed columns."""

    def __init__(self, columns: list[int], shift: float, link: str) -> None:
        self.columns = columns
        self.shift = shift
        self.link = link

    def _term(self, predictors: np.ndarray) -> np.ndarray:
        y = predictors[:, predictors.shape[1] // 2]
        return predictors[:, self.columns].mean(axis=1) * (y + self.shift)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.coef_ = binary_regression(self._term(X)[:, None], y == 1, np.ones(len(y)), self.link, 0)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        chance = (expit if self.link == "logit" else ndtr)(self.coef_[0] + self.coef_[1] * self._term(X))
        return np.column_stack([1 - chance, chance])


class ColumnwiseImputer(RegressionImputer):
    """Least squares with each column's residual drawn on its own: our reading of the paper's second imputer."""

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        out = np.repeat(X[:, None], m, axis=1)
        for j in np.flatnonzero(np.isnan(X).any(axis=0)):
            out[..., j] = super().draw(X, y, m, rng)[..., j]
        return out


def default_svm(n: int, p: int) -> dict[str, Any]:
    """The options that mimic e1071's best.svm with costs p^-6 to p^6: scaled columns, γ = 1/p, ten folds."""
    return {"lam": 1 / (2 * n * float(p) ** np.arange(-6, 7)), "sigma": 1 / p, "cv": 10, "criterion": "error"}


@dataclass(frozen=True)
class Setting:
    """What the methods need to know of a training table. `model` is None for real data."""

    model: int | None
    n: int
    p: int
    complete_share: float
    drivers: list[int]


def make_method(name: str, protocol: str, setting: Setting, seed: int) -> Any:
    common = {"n_jobs": 1, "random_state": seed}
    if name == "dr_default":
        return DoublyRobustClassifier(n_jobs=1, random_state=seed)
    authors = protocol == "authors"
    options: dict[str, Any] = {"lam": LAMS, "sigma": SIGMAS, "min_propensity": 0, "criterion": "hinge"}
    options |= {"loss": "hinge", "unskew": False, "tol": 1e-4, **common}
    if name.startswith("IPT") or name == "Full":
        machine = CompleteCaseClassifier(**options | (default_svm(setting.n, setting.p) if authors else {}))
        if name.startswith("IPT_m"):
            imputer = RegressionImputer() if name == "IPT_m1" else ColumnwiseImputer()
            return MultipleImputationClassifier(machine, imputer=imputer, random_state=seed)
        if name == "IPT_k":  # the scripts impute on a table with the label twice, as Y1 and Y
            return KNNImputationClassifier(machine, label_weight=2 if authors else 1, random_state=seed)
        return (OracleClassifier if name == "Full" else MeanImputationClassifier)(machine, random_state=seed)

    if authors:
        options |= {"standardize": False, "fit_intercept": False}
        # The scripts of the simulations tune on R's defective risks. Table 4 has no published script, and
        # its figures are much nearer those of the right risk.
        if setting.model is not None:
            options["criterion"] = doubly_robust_criterion if name.startswith("DR") else complete_case_criterion
        if setting.model in (2, 3) and not name.startswith("DR"):
            options["kernel"] = "linear"
    if name == "CC":
        return CompleteCaseClassifier(**options)
    link = "logit" if name[-1] in "13" else "probit"
    options["propensity"] = OneTermPropensity(setting.drivers, float(setting.model == 2), link)
    if name.startswith("WCC"):  # R divides by the number of complete rows
        return WeightedCompleteCaseClassifier(**options | ({"lam": LAMS * setting.complete_share} if authors else {}))
    options["imputer"] = RegressionImputer() if name in ("DR1", "DR2") else ColumnwiseImputer()
    if authors:
        options["n_imputations"] = 1 if setting.model == 3 and setting.n < 400 else 5
    return DoublyRobustClassifier(**options)
