"""Choosing a threshold for a wanted sensitivity or a ratio of costs, without the rows that it is judged on."""

from dataclasses import dataclass, replace

import numpy as np

from drkm4mc.assessment.tasks.class_task import ClassTask
from drkm4mc.criteria.ranking import Ranking
from drkm4mc.options import check_fraction, check_positive
from drkm4mc.validation.cross_fitting import FoldPlan


@dataclass(frozen=True)
class ThresholdRule:
    """One of the two is given. `cost_ratio` is the cost of a missed positive over that of a false alarm."""

    sensitivity: float | None
    cost_ratio: float | None

    def __post_init__(self) -> None:
        if self.sensitivity is not None:
            check_fraction("sensitivity", self.sensitivity)
        if self.cost_ratio is not None:
            check_positive("cost_ratio", self.cost_ratio)

    def choose(self, risk: np.ndarray, is_positive: np.ndarray, weight: np.ndarray) -> float:
        ranking = Ranking(risk, is_positive)
        found, false_alarms = (np.cumsum(own[::-1])[::-1] for own in ranking.tallies(weight))
        if self.sensitivity is not None:
            return float(ranking.thresholds[found >= self.sensitivity * found[0] * (1 - 1e-12)][-1])
        assert self.cost_ratio is not None
        gains = np.append(self.cost_ratio * found - false_alarms, 0)
        return float(np.append(ranking.thresholds, 1.0)[gains.argmax()])

    def in_folds(self, folds: FoldPlan, forecasts: np.ndarray) -> ClassTask:
        """Each fold's is chosen on the other folds' held-out `forecasts`, and the final model's on all of them."""
        task, subjects = folds.cohort.task, folds.subjects
        assert isinstance(task, ClassTask)
        rows = forecasts[:, task.positive], subjects.y == task.positive, subjects.weight
        fold = folds.folds_of_points[0]
        if fold.max() == 0:
            raise ValueError("A threshold is chosen on the other folds, and cv has only one. Use more, such as cv=5.")
        by_fold = np.array([self.choose(*(part[fold != own] for part in rows)) for own in range(len(folds.splits))])
        return replace(task, threshold=self.choose(*rows), row_thresholds=by_fold[folds.fold_of])
