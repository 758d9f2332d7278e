"""What is asked of a model of a number."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from drkm4mc.assessment.measures.number_measures import INTERVAL_LEVEL, NUMBER_MEASURES, RATE_MEASURES, NumberPoints
from drkm4mc.assessment.measures.points import Measure, Points, Scorers
from drkm4mc.assessment.tasks.task import Figure, Task, one_column
from drkm4mc.model.fitted import FittedModel, model_in
from drkm4mc.model.scores import NumberScores
from drkm4mc.outcomes.numbers import Numbers, numbers_of
from drkm4mc.tables.frames import TableLike
from drkm4mc.user_estimators import last_step


@dataclass(frozen=True)
class NumberTask(Task):
    """`level` is that of the prediction intervals."""

    numbers: Numbers
    level: float = INTERVAL_LEVEL

    leading = "rmse"
    compared = ("rmse", "mae", "r2")
    loss_title = "mean squared error"
    word = "mean"
    limits = (-np.inf, np.inf)
    options = ("level",)

    @classmethod
    def of(cls, outcome: Numbers, level: float = INTERVAL_LEVEL, **_: Any) -> "NumberTask":
        if not 0 < level < 1:
            raise ValueError(f"The level of an interval lies between 0 and 1, as 0.9 does, and cannot be {level:g}.")
        return cls(outcome, level)

    @property
    def measures(self) -> dict[str, Measure]:
        left_out = [] if self.has_ratio_scale else ["observed_over_expected"]
        return {name: measure for name, measure in NUMBER_MEASURES.items() if name not in left_out}

    @property
    def has_ratio_scale(self) -> bool:
        return self.numbers.floor >= 0

    def unavailable(self, forecasts: np.ndarray) -> dict[str, str]:
        return {} if forecasts.shape[1] > 1 else dict.fromkeys(["coverage", "width"], "a model with predict_interval")

    def forecast(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        return np.hstack([outputs[:, :1], model.spread.interval(numbers_of(model), outputs, self.level)])

    def forecast_by(self, fitted: Any, X: TableLike) -> np.ndarray:
        last, X = last_step(fitted, X)
        if model := model_in(last):
            return self.forecast(model, model.decide(X))
        return np.reshape(last.predict(X), (len(X), 1)).astype(float)

    def from_column(self, predictions: np.ndarray) -> np.ndarray:
        return one_column(predictions, "means")

    def reduced(self, forecasts: np.ndarray, like: np.ndarray) -> np.ndarray:
        return forecasts[:, : like.shape[1]]

    def from_distribution(self, distribution: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.numbers.means(self.numbers.link(distribution), y)[:, None]

    def points(
        self, y: np.ndarray, forecasts: np.ndarray, weights: np.ndarray, subject: np.ndarray, scorers: Scorers | None
    ) -> NumberPoints:
        return NumberPoints(y, forecasts, weights, subject, scorers, np.ones(len(y)))

    @property
    def headline_names(self) -> list[str]:
        return ["prediction"]

    @property
    def scale_of_errors(self) -> tuple[Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray], np.ndarray]]:
        numbers = self.numbers
        return numbers.loss.to_link, lambda value: numbers.loss.from_link(value).clip(numbers.floor, numbers.ceiling)

    def summary_scores(self, leading: Figure, value_of: Callable[[str], Any]) -> NumberScores:
        return NumberScores(*leading, value_of("mae"), value_of("r2"))

    def informative_rows(self, y: np.ndarray) -> np.ndarray:
        return self.numbers.amounts(y) > 0 if self.numbers.is_log else np.ones(len(y), bool)

    def observed_and_expected(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.numbers.amounts(y)[:, None], self.numbers.means(outputs, y)[:, None]

    def deviance(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        loss = self.numbers.loss.derivatives(self.numbers.loss.to_link(outputs[:, :1]), y).loss
        return float(weight.sum() * np.log(max(weight @ loss, 1e-300)))


class RateTask(NumberTask):
    """The forecasts are at each row's own exposure, and the headline is the rate for one unit of exposure."""

    @property
    def measures(self) -> dict[str, Measure]:
        return RATE_MEASURES

    def points(
        self, y: np.ndarray, forecasts: np.ndarray, weights: np.ndarray, subject: np.ndarray, scorers: Scorers | None
    ) -> NumberPoints:
        exposure = y["exposure"] * self.numbers.usual_exposure
        return NumberPoints(y["amount"], forecasts, weights, subject, scorers, exposure)

    def headline(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, :1] / numbers_of(model).usual_exposure

    def at_exposure(self, exposure: np.ndarray | None) -> np.ndarray | float:
        assert exposure is not None
        return exposure * self.numbers.usual_exposure

    @property
    def headline_title(self) -> str:
        return f"rate for each unit of {self.numbers.exposure_column!r}"

    def notes(self, points: Points) -> list[str]:
        return [
            f"Each mean is in proportion to the exposure {self.numbers.exposure_column!r}. R² is beside one rate for "
            "all the rows, and the calibration slope is that of the rates."
        ]
