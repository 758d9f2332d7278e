"""What is asked of a model when it is judged or explained. Each kind of outcome has its own task."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from drkm4mc.assessment.points import Measure, Points, Scorers
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.fitted import FittedModel
from drkm4mc.tables.frames import TableLike

NEED_PROBABILITIES = (
    *("brier", "log_loss", "ranked_probability_score"),
    *("observed_over_expected", "calibration_intercept", "calibration_slope"),
)


def one_column(predictions: np.ndarray, what: str) -> np.ndarray:
    if predictions.shape[1] > 1:
        raise ValueError(f"The other model's predictions have {predictions.shape[1]} columns. Give one, of {what}.")
    return predictions


class Task(ABC):
    """A model's *forecasts* for some rows, shape (n_rows, n_forecasts), hold all that the measures need.

    Its *headline* is one number for each row, such as a risk or a mean, which explanations follow.
    """

    leading: ClassVar[str]  # the measure that is quoted first
    compared: ClassVar[tuple[str, ...]]  # those by which models are ranked
    loss_title: ClassVar[str]  # of the mean of `Points.squared_misses`
    word: ClassVar[str]  # for the headline

    @property
    @abstractmethod
    def measures(self) -> dict[str, Measure]: ...

    @abstractmethod
    def unavailable(self, forecasts: np.ndarray) -> dict[str, str]:
        """The measures that a model with such forecasts cannot have, and what each needs."""

    @abstractmethod
    def forecast(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def forecast_by(self, fitted: Any, X: TableLike) -> np.ndarray:
        """Of any fitted scikit-learn estimator, for rows in the user's form."""

    @abstractmethod
    def from_column(self, predictions: np.ndarray) -> np.ndarray:
        """The forecasts that a user's own predictions stand for."""

    @abstractmethod
    def reduced(self, forecasts: np.ndarray, like: np.ndarray) -> np.ndarray:
        """The part of some forecasts that another model's, `like`, have too."""

    def from_distribution(self, distribution: np.ndarray) -> np.ndarray:
        """The forecasts of a fit's own fold, as far as the summary needs them."""
        return distribution

    @abstractmethod
    def points(
        self, y: np.ndarray, forecasts: np.ndarray, weights: np.ndarray, subject: np.ndarray, scorers: Scorers | None
    ) -> Points: ...

    @property
    def shortfall(self) -> str | None:
        """What these subjects lack for the loss, and the measures like it, to stand for them all."""
        return None

    def for_subjects(self, subjects: Subjects) -> "Task":
        """Ready to measure on these."""
        return self

    def headline(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        """Shape (n_rows, n_headlines): one, but for more than two classes."""
        return model.outcome.predict(outputs)[:, None]

    @property
    @abstractmethod
    def headline_names(self) -> list[str]: ...

    def notes(self, points: Points) -> list[str]:
        return []
