"""The labelled rows on which a model is judged, and one model's predictions for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from drkm4mc.assessment.estimation.aipw import EVALUATION_IMPUTATIONS, AipwSample, aipw_sample
from drkm4mc.assessment.estimation.intervals import Units
from drkm4mc.assessment.measures.points import Points, Predictions, Scorers
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.missing.imputation.drawing import Drawer
from drkm4mc.missing.subjects import Subjects

# From encoded points, and the row of the table that each came from, to forecasts.
Forecaster = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Cohort:
    """Some subjects, the sample that stands for them had they been complete, and what is asked of a model there."""

    subjects: Subjects
    aipw: AipwSample
    task: Task

    @classmethod
    def of(
        cls,
        subjects: Subjects,
        task: Task,
        rng: np.random.Generator,
        population: Drawer | None = None,
        floor: float | None = None,
        n_imputations: int = EVALUATION_IMPUTATIONS,
    ) -> Self:
        return cls(subjects, aipw_sample(subjects, rng, population, floor, n_imputations), task.for_subjects(subjects))

    def for_task(self, task: Task) -> Self:
        return replace(self, task=task.for_subjects(self.subjects))

    @cached_property
    def units(self) -> Units:
        return Units(self.subjects.cluster, self.subjects.weight)

    @property
    def has_gaps(self) -> bool:
        return not self.subjects.patterns.complete.all()

    @property
    def sample_rows(self) -> np.ndarray:
        """The table's row that each point of the sample came from."""
        return self.subjects.row[self.aipw.sample.subject]

    def at_rows(self, forecasts: np.ndarray, scorers: Scorers | None = None) -> Points:
        return points_at_rows(self.task, self.subjects, forecasts, scorers)

    def at_sample(self, forecasts: np.ndarray, scorers: Scorers | None = None) -> Points:
        sample = self.aipw.sample
        return self.task.points(sample.y, forecasts, self.aipw.weights, sample.subject, scorers)

    def gather(self, forecasts: Sequence[np.ndarray], scorers: Sequence[Scorers | None] = (None, None)) -> Predictions:
        """`forecasts` and `scorers` each have an item for the rows, then one for the sample."""
        return Predictions(self.at_rows(forecasts[0], scorers[0]), self.at_sample(forecasts[1], scorers[1]))

    def sample_forecasts(self, forecaster: Forecaster, as_given: np.ndarray) -> np.ndarray:
        """Without gaps the sample is the rows, whose forecasts are `as_given`."""
        return forecaster(self.aipw.sample.X, self.sample_rows) if self.has_gaps else as_given

    def subgroup(self, is_member: np.ndarray, rng: np.random.Generator) -> "Cohort":
        """With its own models of being complete and of censoring. Within a single group, the rows are the units."""
        subjects = self.subjects.take(is_member).renumbered()
        if subjects.cluster.max() == 0:
            subjects = replace(subjects, cluster=np.arange(len(subjects)))
        subjects = replace(subjects, weight=subjects.weight / subjects.weight.mean())
        return Cohort.of(subjects, self.task, rng, self.aipw.imputer)


def points_at_rows(task: Task, subjects: Subjects, forecasts: np.ndarray, scorers: Scorers | None = None) -> Points:
    return task.points(subjects.y, forecasts, subjects.weight, np.arange(len(subjects)), scorers)


class Run(NamedTuple):
    """A fitted model's predictions for a cohort, or those of one set of folds.

    Attributes
    ----------
    forecaster, ranker : Forecaster
        What made the forecasts, and those of the scorers.
    by_fit : list of Predictions
        Those of some of the folds' fits, each for all the rows.
    is_fixed : bool
        Whether the forecasts are a given column, and so cannot follow a row's completions.
    """

    cohort: Cohort
    predictions: Predictions
    forecaster: Forecaster
    ranker: Forecaster
    by_fit: Sequence[Predictions] = ()
    is_fixed: bool = False

    @property
    def withheld(self) -> str | None:
        """Why there can be no figures for complete rows, if there cannot."""
        return self.cohort.aipw.reason_to_withhold(self.predictions.if_complete.squared_misses)

    def like(self, other: "Run") -> "Run":
        """With no more in its forecasts than the other has, and the same weights, to compare like with like."""
        reduce = partial(self.cohort.task.reduced, like=other.predictions.as_given.forecasts)

        def reduced(predictions: Predictions) -> Predictions:
            sides = zip(predictions, other.predictions, strict=True)
            return Predictions(*(own.with_forecasts(reduce).weighed_like(theirs) for own, theirs in sides))

        return self._replace(predictions=reduced(self.predictions), by_fit=list(map(reduced, self.by_fit)))

    def in_the_folds_of(self, other: "Run") -> "Run":
        """For one model's run: its rows are ranked against each other within the same folds as the other's."""
        sides = (
            replace(own, scorers=theirs.scorers and Scorers(theirs.scorers.fold, own.forecasts))
            for own, theirs in zip(self.predictions, other.predictions, strict=True)
        )
        return self._replace(predictions=Predictions(*sides))

    def within(self, is_member: np.ndarray, subgroup: Cohort) -> "Run":
        cohort = replace(subgroup, task=self.cohort.task.for_subjects(subgroup.subjects))
        rows = self.predictions.as_given.take(is_member)
        in_sample = cohort.sample_forecasts(self.forecaster, rows.forecasts)
        scorers = None
        if rows.scorers:
            is_same = self.ranker is self.forecaster
            ranked = in_sample if is_same else cohort.sample_forecasts(self.ranker, rows.scorers.forecasts)
            scorers = Scorers(rows.scorers.fold[cohort.aipw.sample.subject], ranked)
        predictions = cohort.gather([rows.forecasts, in_sample], [rows.scorers, scorers])
        return Run(cohort, predictions, self.forecaster, self.ranker)


def run_of(cohort: Cohort, forecaster: Forecaster, as_given: np.ndarray) -> Run:
    """For one model, whose forecasts for the rows are `as_given`."""
    return Run(cohort, cohort.gather([as_given, cohort.sample_forecasts(forecaster, as_given)]), forecaster, forecaster)
