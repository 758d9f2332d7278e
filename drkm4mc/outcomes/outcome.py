"""What the models of the gaps, the default learner and the fitted model need to know of an outcome.

Four kinds of array pass through it, each with a row for each of a table's. `y` is the outcomes encoded. `values`, shape
(n_rows, n_functions), is a learner's functions on the scale of the link. `outputs`, shape (n_rows, n_outputs), is what
a model makes of those, and says all that it predicts. A `distribution` says the same in such a way that the mean of
several is their mixture: a row's gaps are averaged over on that scale.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.outcomes.recalibration import Recalibration


class StrayOutcomeError(ValueError):
    """One outcome cannot be taken. `position` is its place among those given, so that its row can be named."""

    def __init__(self, message: str, position: int | np.integer) -> None:
        super().__init__(message, position)
        self.message, self.position = message, position

    def __str__(self) -> str:
        return self.message


class Derivatives(NamedTuple):
    """`loss` has the shape (n_rows,), and the others (n_rows, n_functions)."""

    loss: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray


class Outcome(ABC):
    """A kind of outcome is a frozen value that answers all of these. The defaults are those of classes."""

    least_noise: ClassVar[float] = 0.15  # of the targets' variance: nearly separable tables overfit with less
    has_own_criterion: ClassVar[bool] = False  # whether tuning goes by `errors`, and not by the user's criterion
    has_function_for_each_stratum: ClassVar[bool] = True
    has_spread: ClassVar[bool] = False  # whether the last output is a standard deviation, which is learnt apart
    needs_offsets: ClassVar[bool] = False  # whether the outputs need constants that the functions cannot give

    @property
    @abstractmethod
    def kind(self) -> str:
        """As `outcome=` names it, or "survival"."""

    @property
    def loss_name(self) -> str:
        return "logistic"

    @abstractmethod
    def encode(self, labels: np.ndarray) -> np.ndarray:
        """New rows' outcomes as `y`."""

    @abstractmethod
    def decode(self, y: np.ndarray) -> pd.Series | np.ndarray:
        """As the user gave them."""

    @abstractmethod
    def describe(self, y: np.ndarray, weight: np.ndarray) -> str:
        """For a summary or a report. Nothing in it may rest on a handful of rows, but a count."""

    @property
    @abstractmethod
    def n_strata(self) -> int: ...

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """Numbers from 0. Folds and samples are stratified by them, and the imputer has a model for each."""

    def as_covariates(self, y: np.ndarray) -> np.ndarray:
        """What the imputer sees of the outcome besides its stratum, as further columns of the table."""
        return np.empty((len(y), 0))

    @abstractmethod
    def as_predictors(self, y: np.ndarray) -> np.ndarray:
        """The columns that stand for the outcome in a propensity model."""

    @abstractmethod
    def as_targets(self, y: np.ndarray) -> np.ndarray:
        """What the kernel's weights are learnt on, by regression: shape (n_rows, n_targets)."""

    @abstractmethod
    def link_variance(self, target_variance: float, noise_share: float) -> float:
        """The variance on the scale of the link for each unit of a regression of the standardised targets."""

    @property
    @abstractmethod
    def n_functions(self) -> int: ...

    @property
    def n_free_functions(self) -> int:
        """One fewer, where a move of all the functions together changes no distribution."""
        return self.n_functions

    @property
    def n_targets(self) -> int:
        """The leading functions. Any others only bend them, and get no trees."""
        return self.n_functions

    @property
    def longest_step(self) -> float:
        """That a tree may take before its rate, or 0 for any."""
        return 0.0

    def outputs(self, values: np.ndarray) -> np.ndarray:
        return values

    @property
    @abstractmethod
    def offset(self) -> np.ndarray:
        """What the user's options add to the outputs, shape (n_outputs,)."""

    @abstractmethod
    def distribution(self, outputs: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def link(self, distribution: np.ndarray) -> np.ndarray:
        """The inverse of `distribution`."""

    @abstractmethod
    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """One prediction for each row, in the user's terms."""

    @abstractmethod
    def errors(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How wrong each prediction is, shape (n_rows, n_candidates), from `values` with that middle axis too."""

    def penalty_unit(self, criterion: float) -> float:
        """What a penalty that was set for the Brier score is multiplied by, where the best candidate scores so."""
        return 1.0

    @abstractmethod
    def baseline(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The values of a fit without any column, shape (n_functions,)."""

    @abstractmethod
    def baseline_error(self, y: np.ndarray, weight: np.ndarray) -> float:
        """The summary's leading figure for the best constant prediction."""

    @abstractmethod
    def likelihood(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Shape (n_rows,). A row's loss is minus its logarithm."""

    @abstractmethod
    def gradient(self, values: np.ndarray, y: np.ndarray, weight: np.ndarray, fading: np.ndarray) -> np.ndarray:
        """The weighted loss's derivative in `values`. It fades where the likelihood is below `fading`."""

    @abstractmethod
    def curvature(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The loss's second derivative in each of `values`."""

    def gradient_variance(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Of each row's unweighted gradient, for a score test."""
        return self.curvature(values, y)

    @property
    def moved(self) -> str:
        """A `distance` in words, with a place for it."""
        return "probability by {:.2f}"

    @abstractmethod
    def distance(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How far apart two predictions for each row are, shape (n_rows,)."""

    @abstractmethod
    def material_distance(self, y: np.ndarray, weight: np.ndarray) -> float:
        """The mean `distance` that matters to a user."""

    @abstractmethod
    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives: ...

    @abstractmethod
    def score(self, values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The proper scoring rule by which components are stacked, and its gradient in `values`."""

    def dispersion(self, mean_loss: float) -> float:
        """What the loss must be divided by to be a log likelihood."""
        return 1.0

    @abstractmethod
    def informative_rows(self, y: np.ndarray) -> np.ndarray:
        """A mask of those whose number limits what can be learnt: the events, or their like."""

    def updated(self, outputs: np.ndarray, update: Recalibration) -> np.ndarray:
        """The outputs under another slope and other offsets."""
        return update(outputs)

    @abstractmethod
    def observed_and_expected(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each row adds to the totals that right outputs would keep, each of the shape (n_rows, n_totals)."""

    @abstractmethod
    def fit_offsets(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Those that make the outputs right on average, shape (n_outputs,). The weights count rows."""

    @abstractmethod
    def deviance(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        """Minus twice the log likelihood, up to a constant."""
