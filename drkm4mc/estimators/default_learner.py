"""The options of the estimators that have the default learner alone: those of a number, and of a time to an event."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal

from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from drkm4mc.advice import Advice, option
from drkm4mc.estimators.classifiers import GapClassifier
from drkm4mc.estimators.fitted import only_for
from drkm4mc.estimators.gap_estimator import GapEstimator
from drkm4mc.estimators.planning import make_plan, options_for_classes
from drkm4mc.learners.plan import FitPlan
from drkm4mc.learners.tuning.folds import Folds
from drkm4mc.missing.imputation.imputers import Imputer
from drkm4mc.missing.weighting.methods import CC, DR, WCC
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.options import Candidates, FutureGaps, ImputerName, LinkName, Seed


@dataclass(eq=False, repr=False)
class DefaultLearnerEstimator(GapEstimator):
    """It learns from complete rows, unless `WithPropensities` or `WithImputer` comes before it among the bases."""

    lam: Candidates = None
    _: KW_ONLY
    kernel: Literal["auto", "learnt"] = "auto"
    cv: Folds = 5
    n_components: int | None = None
    max_memory: str | float = "3GB"
    n_jobs: int | None = -1
    random_state: Seed = None
    verbose: bool = False

    predict_proba = only_for("predict_proba", "classes")
    decision_function = only_for("decision_function", "classes")
    classes_ = only_for("classes_", "classes")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _recipe_and_floor(self) -> tuple[Recipe, Candidates]:
        return Recipe(CC), None

    def plan(self) -> FitPlan:
        options = {field.name: field.default for field in fields(GapClassifier)} | self.get_params(deep=False)
        refuse_options_for_classes(options)
        return make_plan(options, *self._recipe_and_floor())


@dataclass(eq=False, repr=False)
class WithPropensities(DefaultLearnerEstimator):
    min_propensity: Candidates = None
    _: KW_ONLY
    propensity: LinkName | ClassifierMixin = "logit"

    def _recipe_and_floor(self) -> tuple[Recipe, Candidates]:
        return Recipe(WCC, self.propensity), self.min_propensity


@dataclass(eq=False, repr=False)
class WithImputer(WithPropensities):
    _: KW_ONLY
    imputer: ImputerName | Literal["auto"] | Imputer = "auto"
    n_imputations: int = 5
    future_gaps: FutureGaps = "auto"

    def _recipe_and_floor(self) -> tuple[Recipe, Candidates]:
        imputer = Recipe.imputer if self.imputer == "auto" else self.imputer
        return Recipe(DR, self.propensity, imputer, self.n_imputations), self.min_propensity


def refuse_options_for_classes(options: dict[str, Any]) -> None:
    given = options_for_classes(options)
    given += [option("class_weight", options["class_weight"])] if options["class_weight"] is not None else []
    given += [option("imputer", "em")] if options.get("imputer") == "em" else []
    if given:
        raise ValueError(Advice(given[0], " is for classes alone. Leave it out."))
