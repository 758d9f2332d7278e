"""What is asked of a model of a time to an event."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from drkm4mc.assessment.measures.censoring import Censoring, CensoringModels
from drkm4mc.assessment.measures.points import Measure, Points, Scorers
from drkm4mc.assessment.measures.time_measures import TIME_MEASURES, TimePoints
from drkm4mc.assessment.tasks.task import NEED_PROBABILITIES, Figure, Task, one_column
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.description import three_digits
from drkm4mc.model.fitted import FittedModel, model_in
from drkm4mc.model.scores import TimeScores
from drkm4mc.model.summary import round_outwards
from drkm4mc.options import check_positive
from drkm4mc.outcomes.times.baseline_hazard import StepFunction
from drkm4mc.outcomes.times.survival import TimeToEvent, times_of
from drkm4mc.tables.frames import TableLike
from drkm4mc.user_estimators import last_step

HORIZON_TIMES = 20  # evenly spaced up to the horizon, over which the Brier score is integrated: precision against time
CONCORDANCE_REACH = 0.1  # the weights' effective share, below which events are left out: noise against late times
_EARLIER = 0.8
_ASSUMPTIONS = {
    "nothing": "No column goes with the censoring, so it is taken to be independent of the event",
    "columns": "The censoring depends on the columns, so it is taken to be independent of the event given them",
    "prognosis": (
        "Some kinds of row could not be followed to the horizon, as with late entry to a registry. They are taken to "
        "fare as the rows of the same prognosis that could"
    ),
}


class ShortFollowUpError(ValueError):
    """Some rows cannot be judged at a horizon."""


class FollowUp(NamedTuple):
    """What some subjects' censoring allows. The first three are as in `TimePoints`.

    `shortfall` says what the measures at the horizon need, if the weights cannot stand for everyone until then.
    """

    censoring: Censoring
    last_pair_time: float
    pair_censoring: Censoring
    shortfall: str | None


@dataclass(frozen=True)
class TimeTask(Task):
    """Without a `horizon`, the headline is the risk score, and the measures take the median time of the events."""

    outcome: TimeToEvent
    horizon: float | None = None
    follow_up: FollowUp | None = field(default=None, compare=False)

    leading = "concordance"
    compared = ("concordance", "auc", "brier", "integrated_brier")
    loss_title = "integrated Brier score"
    word = "risk"
    options = ("horizon",)

    @classmethod
    def of(cls, outcome: TimeToEvent, horizon: float | None = None, **_: Any) -> "TimeTask":
        if horizon is not None:
            outcome.hazard.checked(horizon)
            check_positive("horizon", horizon)
        return cls(outcome, horizon)

    def for_refit(self, model: FittedModel) -> "TimeTask":
        """Its follow-up may end a little sooner."""
        return replace(self, horizon=self.horizon and min(self.horizon, times_of(model).hazard.follow_up))

    @property
    def measures(self) -> dict[str, Measure]:
        return TIME_MEASURES

    @property
    def times(self) -> np.ndarray:
        return np.linspace(0, self.horizon or self.outcome.hazard.follow_up, HORIZON_TIMES + 1)[1:]

    def for_subjects(self, subjects: Subjects) -> "TimeTask":
        models = CensoringModels(subjects)
        if self.horizon is not None:
            _check_some_are_followed(subjects, self.horizon)
        horizon = self.horizon or self._usual_horizon(models)
        censoring = models.until(horizon)
        shortfall = None
        if not models.stands_for_everyone(censoring, horizon):
            lost = models.lost_share(censoring, horizon)
            shortfall = (
                f"an earlier horizon, since the follow-up of some prognoses ends before it, with {lost:.0%} of all the "
                "rows still at risk"
            )

        last_pair_time = _last_pair_time(models)
        follow_up = FollowUp(censoring, last_pair_time, models.until(last_pair_time), shortfall)
        return TimeTask(self.outcome, horizon, follow_up)

    def _usual_horizon(self, models: CensoringModels) -> float:
        """The events' median time, rounded down, or as much earlier as the follow-up demands."""
        y, people = models.subjects.y, models.subjects.people
        handful = max(1, people.least)
        reach = min(np.sort(people.largest(y["time"]))[-handful - 1 :][0], self.outcome.hazard.follow_up)
        middle = np.median(y["time"][y["event"]]) if y["event"].any() else np.inf
        horizon = round_outwards(min(middle, 0.9 * reach), 1)[0] or 0.9 * reach
        horizon = _this_or_earlier(horizon, lambda time: models.stands_for_everyone(models.until(time), time))
        return horizon or self.outcome.hazard.follow_up

    @property
    def shortfall(self) -> str | None:
        return self.follow_up.shortfall if self.follow_up else None

    def unavailable(self, forecasts: np.ndarray) -> dict[str, str]:
        needs = {}
        if forecasts.shape[1] == 1:
            needs = dict.fromkeys(["integrated_brier", *NEED_PROBABILITIES], "a model that gives survival curves")
        elif np.isnan(forecasts).any():
            needs = {"integrated_brier": "risks at every time"}
        if self.shortfall:
            needs |= dict.fromkeys(["auc", "integrated_brier", *NEED_PROBABILITIES], self.shortfall)
        return needs

    def forecast(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        return _with_risks(times_of(model), outputs, self.times)

    def forecast_by(self, fitted: Any, X: TableLike) -> np.ndarray:
        last, X = last_step(fitted, X)
        if model := model_in(last):  # a fold's follow-up may end a little sooner than the whole table's
            outcome = times_of(model)
            return _with_risks(outcome, model.decide(X), np.minimum(self.times, outcome.hazard.follow_up))
        score = np.reshape(last.predict(X), (len(X), 1))
        if not getattr(last, "_predict_risk_score", True):  # scikit-survival's mark of a model that predicts a time
            return -score
        if not hasattr(last, "predict_survival_function"):
            return score
        curves = (StepFunction(own.x, own(own.x), 1.0) for own in last.predict_survival_function(X))
        return np.hstack([score, [1 - curve.at(self.times) for curve in curves]])

    def from_column(self, predictions: np.ndarray) -> np.ndarray:
        """Risks by the horizon or, if they are no probabilities, a risk score."""
        column = one_column(predictions, "risks by the horizon or of risk scores")
        return _at_the_horizon_alone(column) if ((column >= 0) & (column <= 1)).all() else column

    def reduced(self, forecasts: np.ndarray, like: np.ndarray) -> np.ndarray:
        if min(forecasts.shape[1], like.shape[1]) == 1:
            return forecasts[:, :1]
        return _at_the_horizon_alone(forecasts[:, -1:]) if np.isnan(like).any() else forecasts

    def from_distribution(self, distribution: np.ndarray) -> np.ndarray:
        return _with_risks(self.outcome, self.outcome.link(distribution), self.times)

    def points(
        self, y: np.ndarray, forecasts: np.ndarray, weights: np.ndarray, subject: np.ndarray, scorers: Scorers | None
    ) -> TimePoints:
        assert self.follow_up is not None
        censoring, last_pair_time, pair_censoring, _ = self.follow_up
        return TimePoints(
            y, forecasts, weights, subject, scorers, self.times, censoring, last_pair_time, pair_censoring
        )

    def headline(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        if self.horizon is None:
            return super().headline(model, outputs)
        return 1 - times_of(model).survival(outputs, [self.horizon])

    @property
    def headline_names(self) -> list[str]:
        return ["risk score" if self.horizon is None else f"risk by {self.horizon:g}"]

    def notes(self, points: Points) -> list[str]:
        assert self.follow_up is not None
        return [
            f"Uno's concordance is for the events up to time {three_digits(self.follow_up.last_pair_time)}.",
            f"The AUC, the Brier score and the calibration are for the event by the horizon, {self.horizon:g}.",
            "They use inverse probability of censoring weights. "
            f"{_ASSUMPTIONS[self.follow_up.censoring.conditioning]}.",
        ]

    def scores_alone(self, forecasts: np.ndarray) -> np.ndarray:
        return forecasts[:, :1]

    def summary_scores(self, leading: Figure, value_of: Callable[[str], Any]) -> TimeScores:
        return TimeScores(*leading, value_of("brier"), float(self.times[-1]))

    def informative_rows(self, y: np.ndarray) -> np.ndarray:
        return y["event"]

    def observed_and_expected(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The event, and the cumulative hazard that the row ran, both within the baseline's follow-up."""
        hazards = np.exp(outputs) * self.outcome.by_period(y["exposure"])
        return self.outcome.events_by_period(y).sum(axis=1, keepdims=True), hazards.sum(axis=1, keepdims=True)

    def deviance(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        losses = np.exp(outputs) * self.outcome.by_period(y["exposure"]) - outputs * self.outcome.events_by_period(y)
        return float(2 * weight @ losses.sum(axis=1))


def _last_pair_time(models: CensoringModels) -> float:
    """The time up to which Uno's concordance counts events: as late as the weights are fit for use."""

    def is_within_reach(time: float) -> bool:
        censoring = models.until(time)
        is_precise = models.effective_share(censoring, time) >= CONCORDANCE_REACH - 1e-9
        return is_precise and models.stands_for_everyone(censoring, time)

    staying = models.marginal.curves[0]
    latest = staying.times[staying.values < CONCORDANCE_REACH].min(initial=models.subjects.y["time"].max())
    return _this_or_earlier(latest, is_within_reach)


def _this_or_earlier(time: float, will_do: Callable[[float], bool]) -> float:
    """This time if it will do, or else a round earlier one that will, or 0 if there is none."""
    earliest = 1e-6 * time
    while time > 0 and not will_do(time):
        time = round_outwards(_EARLIER * time, 1)[0] * (time > earliest)
    return time


def _check_some_are_followed(subjects: Subjects, horizon: float) -> None:
    """They must stand for the rows that were censored before the horizon, if there are any."""
    y, people = subjects.y, subjects.people
    is_followed = y["time"] >= horizon
    if people.count(is_followed) < max(1, people.least) and not (is_followed | y["event"]).all():
        raise ShortFollowUpError(
            f"Only {people.count(is_followed)} of these {people.noun} were followed to the horizon of {horizon:g}, "
            "which is too few to tell who is still free of the event. Choose an earlier horizon."
        )


def _at_the_horizon_alone(risk: np.ndarray) -> np.ndarray:
    """Forecasts from a column of risks by the horizon, which also serve as the score."""
    return np.hstack([risk, np.full((len(risk), HORIZON_TIMES - 1), np.nan), risk])


def _with_risks(outcome: TimeToEvent, outputs: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.column_stack([outcome.predict(outputs), 1 - outcome.survival(outputs, times)])
