"""What the paper's learner asks of a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.learners.plan import FitPlan
from drkm4mc.missing.imputation.imputers import MAX_DENSE_COLUMNS
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import Candidates, ImputerName, LossName
from drkm4mc.outcomes.classes import classes_of

PAPER: Mapping[str, Any] = MappingProxyType(
    {
        "kernel": "rbf",
        "loss": "hinge",
        "lam": (0.001, 0.01, 0.1, 1.0, 10.0),
        "sigma": (0.01, 0.1, 1.0, 10.0),
        "imputer": "regression",
        "min_propensity": 0.0,
        "standardize": False,
        "fit_intercept": False,
    }
)
"""The options that make `dr` the paper's estimator, tuned on the paper's grid: `dr(X, y, **PAPER)`."""


@dataclass(frozen=True)
class PaperPlan(FitPlan):
    """`notes` say why this learner was taken, if the user did not name its kernel."""

    machine: Settings
    loss_name: LossName
    sigma: Candidates
    standardize: bool
    unskew: bool
    notes: list[str]

    keeps_ranks = False

    @property
    def settings(self) -> Settings:
        """The machine's, with the memory that is left for it."""
        return replace(self.machine, memory=self.memory)

    @property
    def holds_rows(self) -> bool:
        return not self.machine.kernel.is_linear

    def usual_imputer(self, subjects: Subjects) -> ImputerName:
        return "mixed" if subjects.X.shape[1] > MAX_DENSE_COLUMNS else "normal"

    def own_memory(self, subjects: Subjects) -> float:
        classes = classes_of(subjects)
        n_columns = subjects.X.shape[1]
        further_labels = self.recipe.points(subjects) * 16.0 * (classes.loss.n_functions - 1)
        return further_labels + (32.0 * len(classes) * n_columns**2 if n_columns <= MAX_DENSE_COLUMNS else 0)
