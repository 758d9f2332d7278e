"""What the CC, WCC and DR estimators of every kind of outcome share: from their options to a fit."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

from numpy.typing import ArrayLike

from drkm4mc.estimators.fitted import FittedEstimator
from drkm4mc.estimators.planning import make_plan
from drkm4mc.estimators.training import Training, train
from drkm4mc.learners.plan import FitPlan
from drkm4mc.learners.tuning.folds import Folds, read_folds
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.options import Candidates, OutcomeKind
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.outcomes.plausibility import check_training_rows
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight
from drkm4mc.user_estimators import keeps_extremes


class GapEstimator(FittedEstimator, ABC):
    cv: Folds | None

    @abstractmethod
    def _recipe_and_floor(self) -> tuple[Recipe, Candidates]:
        """The method with its nuisance models, and the candidates for the propensity floor."""

    def plan(self) -> FitPlan:
        """The options, checked, but for `cv`, which needs the rows."""
        return make_plan(self.get_params(deep=False), *self._recipe_and_floor())

    @abstractmethod
    def kind_for(self, y: Any) -> OutcomeKind:
        """The kind of outcome that it takes y for."""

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
    estimator: GapEstimator,
    X: TableLike,
    y: ArrayLike,
    sample_weight: SampleWeight = None,
    propensity: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Training:
    plan = estimator.plan()
    kind, exposure = estimator.kind_for(y), getattr(estimator, "exposure", None)
    rows = read_labelled(X, y, sample_weight, propensity, groups, kind=kind, exposure=exposure, memory=plan.memory)
    check_training_rows(rows, keeps_extremes(estimator))
    if estimator.cv is not None:
        plan = replace(plan, folding=read_folds(estimator.cv, rows, X, y, groups))
    return train(rows, plan)
