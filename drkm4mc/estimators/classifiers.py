"""The three estimators: they hold the options, and hand the work to `train` and to the fitted model."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, Self

from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from drkm4mc.criteria import Criterion
from drkm4mc.estimators.fitted import FittedClassifier
from drkm4mc.estimators.planning import make_plan
from drkm4mc.estimators.training import Training, train
from drkm4mc.learners.plan import FitPlan
from drkm4mc.learners.tuning.folds import Folds, read_folds
from drkm4mc.missing.imputation.imputers import Imputer
from drkm4mc.missing.weighting.methods import CC, DR, WCC
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.options import (
    Candidates,
    CriterionName,
    FutureGaps,
    ImputerName,
    KernelOption,
    LinkName,
    LossName,
    Seed,
    SolverName,
)
from drkm4mc.outcomes.classes import ClassWeight
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight


@dataclass(eq=False, repr=False)
class GapClassifier(FittedClassifier, ABC):
    """The abstract base of the three estimators: what they take, and what a fitted one offers.

    Make a `DoublyRobustClassifier`, a `WeightedCompleteCaseClassifier` or a `CompleteCaseClassifier`.
    `dr` describes the options.
    """

    lam: Candidates = None
    sigma: Candidates = None
    _: KW_ONLY
    kernel: KernelOption = "auto"
    loss: LossName | Literal["auto"] = "auto"
    lum_gamma: float = 0.5
    standardize: bool = True
    unskew: bool = True
    fit_intercept: bool = True
    class_weight: ClassWeight = None
    cv: Folds | None = 5
    criterion: CriterionName | Criterion = "brier"
    solver: SolverName = "auto"
    tol: float = 1e-6
    n_components: int | None = None
    max_memory: str | float = "3GB"
    n_jobs: int | None = -1
    random_state: Seed = None
    verbose: bool = False

    @abstractmethod
    def _recipe_and_floor(self) -> tuple[Recipe, Candidates]:
        """The method with its nuisance models, and the candidates for the propensity floor."""

    def plan(self) -> FitPlan:
        """The options, checked, but for `cv`, which needs the rows."""
        return make_plan(self.get_params(deep=False), *self._recipe_and_floor())

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: SampleWeight = None,
        propensity: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Tune and train. A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in `dr`.
        propensity : array-like of shape (n_rows,), optional
            Each row's known probability of being complete, for WCC and DR.

        Returns
        -------
        self
        """
        self.model_ = run_training(self, X, y, sample_weight, propensity, groups).model
        return self


def run_training(
    estimator: GapClassifier,
    X: TableLike,
    y: ArrayLike,
    sample_weight: SampleWeight = None,
    propensity: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Training:
    plan = estimator.plan()
    rows = read_labelled(X, y, sample_weight, propensity, groups, memory=plan.memory)
    if estimator.cv is not None:
        plan = replace(plan, folding=read_folds(estimator.cv, rows, X, y, groups))
    return train(rows, plan)


@dataclass(eq=False, repr=False)
class CompleteCaseClassifier(GapClassifier):
    """A kernel machine that learns from the complete rows alone.

    It is right when they represent all rows. The options are those of `cc`, and `GapClassifier` lists the
    methods and the fitted attributes.

    Examples
    --------
    >>> import drkm4mc as km
    >>> d = km.gen_data(model=1, n=200, random_state=0)
    >>> km.CompleteCaseClassifier(random_state=0).fit(d.X, d.y).predict(d.X).shape
    (200,)
    """

    def _recipe_and_floor(self) -> tuple[Recipe, Candidates]:
        return Recipe(CC), None


@dataclass(eq=False, repr=False)
class WeightedCompleteCaseClassifier(GapClassifier):
    """A kernel machine that weights each complete row by one over its propensity π.

    It minimises λ‖f‖² + (1/n) Σ (R/π) φ(y f(x)), where R is 1 for a complete row, and is right when the
    propensity model is. The options are those of `wcc`, but known propensities go to `fit`. `GapClassifier`
    lists the methods and the fitted attributes.

    Examples
    --------
    >>> import drkm4mc as km
    >>> d = km.gen_data(model=1, n=200, random_state=0)
    >>> km.WeightedCompleteCaseClassifier(min_propensity=0.1).fit(d.X, d.y, propensity=d.propensity).min_propensity_
    0.1
    """

    min_propensity: Candidates = None
    _: KW_ONLY
    propensity: LinkName | ClassifierMixin = "logit"

    def _recipe_and_floor(self) -> tuple[Recipe, Candidates]:
        return Recipe(WCC, self.propensity), self.min_propensity


@dataclass(eq=False, repr=False)
class DoublyRobustClassifier(GapClassifier):
    """A kernel machine that combines propensity weights with imputed copies of every row.

    With R = 1 for a complete row and π its propensity, a complete row has the weight 1/π, and each row's m
    imputed copies share 1 - R/π. The machine minimises λ‖f‖² + (1/n) Σ |w| φ(sign(w) y f(z)) over these points,
    and is right when either the propensity model or the imputer is. The options are those of `dr`, but known
    propensities go to `fit`. `GapClassifier` lists the methods and the fitted attributes.

    References
    ----------
    Liu, T. and Goldberg, Y. (2023). Kernel machines with missing covariates. doi:10.1214/23-EJS2158.

    Examples
    --------
    >>> import drkm4mc as km
    >>> d = km.gen_data(model=1, n=200, random_state=0)
    >>> km.DoublyRobustClassifier(random_state=0).fit(d.X, d.y).predict_proba(d.X).shape
    (200, 2)
    """

    min_propensity: Candidates = None
    _: KW_ONLY
    propensity: LinkName | ClassifierMixin = "logit"
    imputer: ImputerName | Literal["auto"] | Imputer = "auto"
    n_imputations: int = 5
    future_gaps: FutureGaps = "auto"

    def _recipe_and_floor(self) -> tuple[Recipe, Candidates]:
        imputer = Recipe.imputer if self.imputer == "auto" else self.imputer
        return Recipe(DR, self.propensity, imputer, self.n_imputations), self.min_propensity


ESTIMATORS: dict[str, type[GapClassifier]] = {
    DR.name: DoublyRobustClassifier,
    WCC.name: WeightedCompleteCaseClassifier,
    CC.name: CompleteCaseClassifier,
}
