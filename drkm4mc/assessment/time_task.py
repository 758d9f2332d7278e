"""What is asked of a model of a time to an event."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from drkm4mc.assessment.censoring import Censoring
from drkm4mc.assessment.points import Measure, Points, Scorers
from drkm4mc.assessment.tasks import NEED_PROBABILITIES, Task
from drkm4mc.assessment.time_measures import TIME_MEASURES, TimePoints
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.fitted import FittedModel, model_in
from drkm4mc.model.summary import round_outwards
from drkm4mc.outcomes.baseline_hazard import StepFunction
from drkm4mc.outcomes.survival import TimeToEvent, times_of
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.handful import least_rows
from drkm4mc.user_estimators import last_step

HORIZON_TIMES = 20  # evenly spaced up to the horizon, over which the Brier score is integrated: precision against time


class ShortFollowUpError(ValueError):
    """Some rows cannot be judged at a horizon."""


@dataclass(frozen=True)
class TimeTask(Task):
    """Without a `horizon`, the headline is the risk score, and the measures take the median time of the events."""

    outcome: TimeToEvent
    horizon: float | None = None
    censoring: Censoring | None = field(default=None, compare=False)

    leading = "concordance"
    compared = ("concordance", "auc", "brier", "integrated_brier")
    loss_title = "integrated Brier score"
    word = "risk"

    @property
    def measures(self) -> dict[str, Measure]:
        return TIME_MEASURES

    @property
    def times(self) -> np.ndarray:
        assert self.horizon is not None
        return np.linspace(0, self.horizon, HORIZON_TIMES + 1)[1:]

    def for_subjects(self, subjects: Subjects) -> "TimeTask":
        y = subjects.y
        handful = max(1, least_rows(len(y)))
        reach = min(np.sort(y["time"])[-handful - 1 :][0], self.outcome.hazard.follow_up)
        horizon = self.horizon
        if horizon is None:
            middle = np.median(y["time"][y["event"]]) if y["event"].any() else np.inf
            horizon = round_outwards(min(middle, 0.9 * reach), 1)[0] or 0.9 * reach or self.outcome.hazard.follow_up
        elif np.sum(y["time"] > horizon) < handful:
            raise ShortFollowUpError(
                f"Only {np.sum(y['time'] > horizon)} of these rows were followed past the horizon of {horizon:g}, "
                "which is too few to tell who is still free of the event. Choose an earlier horizon."
            )
        return TimeTask(self.outcome, horizon, Censoring.fit(subjects))

    def unavailable(self, forecasts: np.ndarray) -> dict[str, str]:
        if forecasts.shape[1] == 1:
            return dict.fromkeys(["integrated_brier", *NEED_PROBABILITIES], "a model that gives survival curves")
        return {"integrated_brier": "risks at every time"} if np.isnan(forecasts).any() else {}

    def forecast(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        return _with_risks(times_of(model), outputs, self.times)

    def forecast_by(self, fitted: Any, X: TableLike) -> np.ndarray:
        last, X = last_step(fitted, X)
        if model := model_in(last):  # a fold's follow-up may end a little sooner than the whole table's
            outcome = times_of(model)
            return _with_risks(outcome, model.decide(X), np.minimum(self.times, outcome.hazard.follow_up))
        score = np.reshape(last.predict(X), (len(X), 1))
        if not hasattr(last, "predict_survival_function"):
            return score
        curves = (StepFunction(own.x, own(own.x), 1.0) for own in last.predict_survival_function(X))
        return np.hstack([score, [1 - curve.at(self.times) for curve in curves]])

    def from_column(self, predictions: np.ndarray) -> np.ndarray:
        """Risks by the horizon or, if they are no probabilities, a risk score."""
        score = predictions[:, :1]
        if not ((score >= 0) & (score <= 1)).all():
            return score
        return np.hstack([score, np.full((len(score), HORIZON_TIMES - 1), np.nan), score])

    def from_distribution(self, distribution: np.ndarray) -> np.ndarray:
        return _with_risks(self.outcome, self.outcome.link(distribution), self.times)

    def points(
        self, y: np.ndarray, forecasts: np.ndarray, weights: np.ndarray, subject: np.ndarray, scorers: Scorers | None
    ) -> TimePoints:
        assert self.censoring is not None
        return TimePoints(y, forecasts, weights, subject, scorers, self.times, self.censoring)

    def headline(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        if self.horizon is None:
            return super().headline(model, outputs)
        return 1 - times_of(model).survival(outputs, [self.horizon])

    @property
    def headline_names(self) -> list[str]:
        return ["risk score" if self.horizon is None else f"risk by {self.horizon:g}"]

    def notes(self, points: Points) -> list[str]:
        assert self.censoring is not None
        model = (
            "depends on the columns, so Cox's model"
            if self.censoring.depends_on_columns
            else "seems to be at random, so Kaplan and Meier's curve"
        )
        return [
            f"The AUC, the Brier score and the calibration are for the event by the horizon, {self.horizon:g}.",
            f"The censoring {model} of it weights the rows.",
        ]


def _with_risks(outcome: TimeToEvent, outputs: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.column_stack([outcome.predict(outputs), 1 - outcome.survival(outputs, times)])
