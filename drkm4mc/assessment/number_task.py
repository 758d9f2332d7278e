"""What is asked of a model of a number."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from drkm4mc.assessment.number_measures import INTERVAL_LEVEL, NUMBER_MEASURES, NumberPoints
from drkm4mc.assessment.points import Measure, Scorers
from drkm4mc.assessment.tasks import Task, one_column
from drkm4mc.model.fitted import FittedModel, model_in
from drkm4mc.outcomes.numbers import Numbers, numbers_of
from drkm4mc.tables.frames import TableLike
from drkm4mc.user_estimators import last_step


@dataclass(frozen=True)
class NumberTask(Task):
    numbers: Numbers

    leading = "rmse"
    compared = ("rmse", "mae", "r2")
    loss_title = "mean squared error"
    word = "mean"

    @property
    def measures(self) -> dict[str, Measure]:
        has_ratio = self.numbers.floor >= 0
        return {name: own for name, own in NUMBER_MEASURES.items() if has_ratio or name != "observed_over_expected"}

    def unavailable(self, forecasts: np.ndarray) -> dict[str, str]:
        return {} if forecasts.shape[1] > 1 else dict.fromkeys(["coverage", "width"], "a model with predict_interval")

    def forecast(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        return np.hstack([outputs[:, :1], model.spread.interval(numbers_of(model), outputs, INTERVAL_LEVEL)])

    def forecast_by(self, fitted: Any, X: TableLike) -> np.ndarray:
        last, X = last_step(fitted, X)
        if model := model_in(last):
            return self.forecast(model, model.decide(X))
        return np.reshape(last.predict(X), (len(X), 1)).astype(float)

    def from_column(self, predictions: np.ndarray) -> np.ndarray:
        return one_column(predictions, "means")

    def reduced(self, forecasts: np.ndarray, like: np.ndarray) -> np.ndarray:
        return forecasts[:, : like.shape[1]]

    def from_distribution(self, distribution: np.ndarray) -> np.ndarray:
        return self.numbers.link(distribution)[:, :1]

    def points(
        self, y: np.ndarray, forecasts: np.ndarray, weights: np.ndarray, subject: np.ndarray, scorers: Scorers | None
    ) -> NumberPoints:
        return NumberPoints(y, forecasts, weights, subject, scorers)

    @property
    def headline_names(self) -> list[str]:
        return ["prediction"]
