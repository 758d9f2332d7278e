"""What is asked of a model of a time to an event."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from drkm4mc.advice import Advice, option
from drkm4mc.assessment.measures.points import Measure, Points, Scorers
from drkm4mc.assessment.measures.time_measures import THRESHOLD_MEASURES, TIME_MEASURES, TimePoints
from drkm4mc.assessment.tasks.follow_up import FollowUp
from drkm4mc.assessment.tasks.task import CALIBRATION, NEED_PROBABILITIES, Figure, Task, leading_with, one_column
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.description import three_digits
from drkm4mc.model.fitted import FittedModel, model_in
from drkm4mc.model.scores import TimeScores
from drkm4mc.options import check_fraction, check_positive
from drkm4mc.outcomes.times.risk_sets import StepFunction
from drkm4mc.outcomes.times.survival import TimeToEvent, times_of
from drkm4mc.tables.frames import TableLike
from drkm4mc.user_estimators import last_step

HORIZON_TIMES = 20  # evenly spaced up to the horizon, over which the Brier score is integrated: precision against time
_ASSUMPTIONS = {
    "nothing": "No column goes with the censoring, so it is taken to be independent of the event",
    "columns": "The censoring depends on the columns, so it is taken to be independent of the event given them",
    "prognosis": (
        "Some kinds of row could not be followed to the horizon, as with late entry to a registry. They are taken to "
        "fare as the rows of the same prognosis that could"
    ),
}


@dataclass(frozen=True)
class TimeTask(Task):
    """Without a `horizon`, the headline is the risk score, and the measures take the median time of the events."""

    outcome: TimeToEvent
    horizon: float | None = None
    threshold: float | None = None
    follow_up: FollowUp | None = field(default=None, compare=False)

    leading = "concordance"
    compared = ("concordance", "auc", "brier", "integrated_brier")
    loss_title = "integrated Brier score"
    word = "risk"
    options = ("horizon", "threshold")

    @classmethod
    def of(
        cls, outcome: TimeToEvent, horizon: float | None = None, threshold: float | None = None, **_: Any
    ) -> "TimeTask":
        if horizon is not None:
            outcome.hazard.checked(horizon)
            check_positive("horizon", horizon)
        if threshold is not None and horizon is None:
            raise ValueError(
                Advice("A threshold is on the risk by a horizon. Give that too, as by ", option("horizon", 365), ".")
            )
        return cls(outcome, horizon, None if threshold is None else check_fraction("threshold", threshold))

    def for_refit(self, model: FittedModel) -> "TimeTask":
        """Its follow-up may end a little sooner."""
        return replace(self, horizon=self.horizon and min(self.horizon, times_of(model).hazard.follow_up))

    @property
    def measures(self) -> dict[str, Measure]:
        return TIME_MEASURES | (THRESHOLD_MEASURES if self.threshold else {})

    @property
    def origin(self) -> float:
        return self.follow_up.origin if self.follow_up else self.outcome.hazard.origin

    @property
    def times(self) -> np.ndarray:
        return np.linspace(self.origin, self.horizon or self.outcome.hazard.follow_up, HORIZON_TIMES + 1)[1:]

    def for_subjects(self, subjects: Subjects) -> "TimeTask":
        """A part of the subjects keeps the origin and the horizon of the whole."""
        follow_up = FollowUp.of(subjects, self.outcome.hazard, self.horizon, self.follow_up and self.origin)
        return replace(self, horizon=follow_up.horizon, follow_up=follow_up)

    @property
    def shortfall(self) -> str | None:
        return self.follow_up.shortfall if self.follow_up else None

    def in_reporting_order(self, names: Sequence[str]) -> list[str]:
        return leading_with(names, ["concordance", "harrell", "auc", *CALIBRATION])

    def unavailable(self, forecasts: np.ndarray) -> dict[str, str]:
        needs = {}
        if forecasts.shape[1] == 1:
            needs = dict.fromkeys(
                ["integrated_brier", *NEED_PROBABILITIES, *THRESHOLD_MEASURES], "a model that gives survival curves"
            )
        elif np.isnan(forecasts).any():
            needs = {"integrated_brier": "risks at every time"}
        if self.shortfall:
            needs |= dict.fromkeys(
                ["auc", "integrated_brier", *NEED_PROBABILITIES, *THRESHOLD_MEASURES], self.shortfall
            )
        return needs

    def forecast(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        return self._with_risks(times_of(model), outputs)

    def _with_risks(self, outcome: TimeToEvent, outputs: np.ndarray) -> np.ndarray:
        """A fold's follow-up may end a little sooner than the whole table's, and its risks then stay as they are."""
        return np.column_stack([outcome.predict(outputs), outcome.states(outputs, self.times, self.origin)[:, 1]])

    def forecast_by(self, fitted: Any, X: TableLike) -> np.ndarray:
        last, X = last_step(fitted, X)
        if model := model_in(last):
            return self.forecast(model, model.decide(X))
        score = np.reshape(last.predict(X), (len(X), 1))
        if not getattr(last, "_predict_risk_score", True):  # scikit-survival's mark of a model that predicts a time
            return -score
        if not hasattr(last, "predict_survival_function"):
            return score
        curves = (StepFunction(own.x, own(own.x), 1.0) for own in last.predict_survival_function(X))
        survival = np.array([curve.at(np.append(self.origin or -1, self.times)) for curve in curves])
        return np.hstack([score, 1 - survival[:, 1:] / np.maximum(survival[:, :1], 1e-300)])

    def from_column(self, predictions: np.ndarray) -> np.ndarray:
        """Risks by the horizon or, if they are no probabilities, a risk score."""
        column = one_column(predictions, "risks by the horizon or of risk scores")
        return _at_the_horizon_alone(column) if ((column >= 0) & (column <= 1)).all() else column

    def reduced(self, forecasts: np.ndarray, like: np.ndarray) -> np.ndarray:
        if min(forecasts.shape[1], like.shape[1]) == 1:
            return forecasts[:, :1]
        return _at_the_horizon_alone(forecasts[:, -1:]) if np.isnan(like).any() else forecasts

    def from_distribution(self, distribution: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._with_risks(self.outcome, self.outcome.link(distribution))

    def points(
        self, y: np.ndarray, forecasts: np.ndarray, weights: np.ndarray, subject: np.ndarray, scorers: Scorers | None
    ) -> TimePoints:
        assert self.follow_up is not None
        _, _, censoring, pair_times, pair_censoring, _ = self.follow_up
        return TimePoints(
            y,
            forecasts,
            weights,
            subject,
            scorers,
            self.times,
            censoring,
            pair_times,
            pair_censoring,
            self.threshold or 0.5,
        )

    def headline(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        if self.horizon is None:
            return super().headline(model, outputs)
        return times_of(model).states(outputs, np.array([self.horizon], float), self.origin)[:, 1]

    @property
    def headline_names(self) -> list[str]:
        return ["risk score" if self.horizon is None else f"risk by {self.horizon:g}"]

    def notes(self, points: Points) -> list[str]:
        assert self.follow_up is not None
        censoring, (first, last) = self.follow_up.censoring, map(three_digits, self.follow_up.pair_times)
        since = "" if censoring.origin is None else f" from {first}"
        notes = [
            f"Uno's concordance is for the events{since} up to time {last}.",
            f"The AUC, the Brier score and the calibration are for the event by the horizon, {self.horizon:g}.",
            f"They use inverse probability of censoring weights. {_ASSUMPTIONS[censoring.conditioning]}.",
        ]
        if censoring.origin is not None:
            given = " in rows of one prognosis" if censoring.conditioning == "prognosis" else ""
            notes.append(
                f"The weights also allow for delayed entry, which is taken to be independent of the event{given}. "
                f"The figures are for all who would enter by the horizon, if followed from time {self.origin:g}."
            )
        if self.outcome.coding.competing:
            notes.append("A risk is the cumulative incidence, and a row with a competing event is a known non-event.")
        if self.threshold:
            notes.append(f"A row is called positive from a risk of {self.threshold:.3g} by the horizon.")
        return notes

    def scores_alone(self, forecasts: np.ndarray) -> np.ndarray:
        return forecasts[:, :1]

    def about_a_column(self) -> str | None:
        if self.origin == self.outcome.hazard.origin:
            return None
        return (
            f"These rows enter later than the model's, so its risks are judged given survival to {self.origin:g}. A "
            "column may hold risks from any time, so only its ranking is compared. Pass the other model itself."
        )

    def summary_scores(self, leading: Figure, value_of: Callable[[str], Any]) -> TimeScores:
        return TimeScores(*leading, value_of("brier"), float(self.times[-1]))

    def informative_rows(self, y: np.ndarray) -> np.ndarray:
        return y["event"] & (y["period"] >= 0)

    def observed_and_expected(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each cause: the event, and the cumulative hazard that the row ran, within the baseline's follow-up."""
        observed, expected = self.outcome.observed_and_expected(outputs, y)
        return observed.sum(axis=2), expected.sum(axis=2)

    def deviance(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        observed, expected = (own.reshape(outputs.shape) for own in self.outcome.observed_and_expected(outputs, y))
        return float(2 * weight @ (expected - outputs * observed).sum(axis=1))


def _at_the_horizon_alone(risk: np.ndarray) -> np.ndarray:
    """Forecasts from a column of risks by the horizon, which also serve as the score."""
    return np.hstack([risk, np.full((len(risk), HORIZON_TIMES - 1), np.nan), risk])
