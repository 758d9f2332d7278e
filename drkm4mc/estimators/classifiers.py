"""The three classifiers: they hold the options, and hand the work to `train` and to the fitted model."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from sklearn.base import ClassifierMixin

from drkm4mc.advice import Advice
from drkm4mc.criteria import Criterion
from drkm4mc.estimators.fitted_classifier import FittedClassifier
from drkm4mc.estimators.gap_estimator import GapEstimator
from drkm4mc.estimators.planning import options_for_classes
from drkm4mc.learners.tuning.folds import Folds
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
    OutcomeKind,
    Seed,
    SolverName,
    check_choice,
)
from drkm4mc.outcomes.classes import ClassWeight
from drkm4mc.outcomes.kinds import CLASS_KINDS, is_ordered


@dataclass(eq=False, repr=False)
class GapClassifier(FittedClassifier, GapEstimator):
    """The abstract base of the three classifiers: what they take, and what a fitted one offers.

    Make a `DoublyRobustClassifier`, a `WeightedCompleteCaseClassifier` or a `CompleteCaseClassifier`.
    `dr` describes the options.
    """

    lam: Candidates = None
    sigma: Candidates = None
    _: KW_ONLY
    outcome: Literal["auto", "classes", "ordinal"] = "auto"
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

    def kind_for(self, y: Any) -> OutcomeKind:
        """An ordered category is ordinal, unless an option asks for what only unordered classes have."""
        check_choice("outcome", self.outcome, ["auto", *CLASS_KINDS], "a regressor")
        for_classes = options_for_classes(self.get_params(deep=False))
        if self.outcome == "auto":
            return "ordinal" if is_ordered(y) and not for_classes else "classes"
        if self.outcome == "ordinal" and for_classes:
            raise ValueError(Advice(for_classes[0], " is for unordered classes alone. Leave it out."))
        return self.outcome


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
