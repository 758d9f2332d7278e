"""What is asked of a model when it is judged or explained. Each kind of outcome has its own task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from drkm4mc.assessment.measures.points import Measure, Points, Scorers
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.fitted import FittedModel
from drkm4mc.model.scores import AnyScores
from drkm4mc.tables.frames import TableLike

CALIBRATION = ("observed_over_expected", "calibration_intercept", "calibration_slope")
NEED_PROBABILITIES = ("brier", "log_loss", "ranked_probability_score", *CALIBRATION)

Figure = tuple[float, float | None, float | None]


def leading_with(names: Sequence[str], first: Sequence[str]) -> list[str]:
    return [name for name in dict.fromkeys([*first, *names]) if name in names]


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
    limits: ClassVar[tuple[float, float]] = (0, 1)  # of the headline, and of the measures that a summary keeps
    options: ClassVar[tuple[str, ...]]  # those of `make_task` that it takes

    @classmethod
    @abstractmethod
    def of(cls, outcome: Any, **options: Any) -> "Task":
        """With those of a user's `options` that were given, checked."""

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

    def from_distribution(self, distribution: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The forecasts of a fit's own fold for the rows of `y`, as far as the summary needs them."""
        return distribution

    @abstractmethod
    def points(
        self, y: np.ndarray, forecasts: np.ndarray, weights: np.ndarray, subject: np.ndarray, scorers: Scorers | None
    ) -> Points: ...

    def in_reporting_order(self, names: Sequence[str]) -> list[str]:
        """Some measures: discrimination and calibration first, then the others in their order."""
        return list(names)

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

    def confusion(self, by_run: Sequence[Points]) -> pd.DataFrame | None:
        """The rows by true class (down) and predicted class (across), if there are classes."""
        return None

    def notes(self, points: Points) -> list[str]:
        return []

    def for_model(self, model: FittedModel) -> "Task":
        """Ready to judge one of our own."""
        return self

    def for_refit(self, model: FittedModel) -> "Task":
        """For a model of a part of the rows, or of copies of them."""
        return self

    def needs_calibration(self, estimator: Any) -> bool:
        """Whether an estimator's forecasts only rank the rows, and could be made into probabilities."""
        return False

    def changed_decisions(self, headline: np.ndarray, other: np.ndarray) -> dict[str, np.ndarray]:
        """Whether each row is decided otherwise under another headline, if the task decides."""
        return {}

    def for_estimator(self, has_probabilities: bool) -> "Task":
        """Ready to judge another estimator, which may have no `predict_proba`."""
        return self

    @abstractmethod
    def summary_scores(self, leading: Figure, value_of: Callable[[str], Any]) -> AnyScores:
        """What a fit's summary keeps, from the `leading` measure with its interval and any measure's value."""

    @abstractmethod
    def informative_rows(self, y: np.ndarray) -> np.ndarray:
        """A mask of those whose number limits what a recalibration can learn: the events, or their like."""

    @abstractmethod
    def observed_and_expected(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each row adds to the totals that right outputs would keep, each of the shape (n_rows, n_totals)."""

    @abstractmethod
    def deviance(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        """Minus twice the log likelihood, up to a constant."""

    def stratum_probabilities(self, model: FittedModel, X: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """By which the draws of each row's gaps are mixed, shape (n_rows, n_strata)."""
        return model.population.normals.posterior(model.population.modelled(X))

    def explanation(self, headline: np.ndarray, sought: np.ndarray, ranges: dict[str, np.ndarray]) -> pd.DataFrame:
        """The table of `explain_gaps`. `sought` is which of its headlines each row has."""
        return pd.DataFrame({self.headline_names[0].split()[0]: headline} | ranges)

    @property
    def scale_of_errors(self) -> tuple[Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray], np.ndarray]]:
        """The function of a headline whose error is about normal, and its inverse."""
        return lambda risk: logit(risk.clip(1e-12, 1 - 1e-12)), expit

    def at_exposure(self, exposure: np.ndarray | None) -> np.ndarray | float:
        """What turns the headline into some rows' own predictions."""
        return 1.0

    def decisions_in(self, column: pd.DataFrame) -> np.ndarray | None:
        """The forecasts that another model's column stands for, if it holds decisions."""
        return None

    def scores_alone(self, forecasts: np.ndarray) -> np.ndarray | None:
        """The same forecasts as a mere ranking, if a user's column might be meant as one."""
        return None

    def about_a_column(self) -> str | None:
        """Why a column of another model's predictions would not be of the same thing as the forecasts."""
        return None

    def headline_odds_weights(self) -> tuple[float, float]:
        """What the user's options multiply the headline's probability, and its complement, by."""
        return 1.0, 1.0

    @property
    def has_ratio_scale(self) -> bool:
        """Whether the outcome is never negative, so that a ratio of totals means something."""
        return True

    @property
    def headline_title(self) -> str:
        return self.headline_names[0]
