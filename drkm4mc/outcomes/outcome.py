"""How an outcome is coded, and what a model predicts of it. Its `Loss` is what a learner minimises, and its `Task` is
what assessment asks.

Four kinds of array pass through it, each with a row for each of a table's. `y` is the outcomes encoded. `values`, shape
(n_rows, n_functions), is a learner's functions on the scale of the link. `outputs`, shape (n_rows, n_outputs), is what
a model makes of those, and says all that it predicts. A `distribution` says the same in such a way that the mean of
several is their mixture: a row's gaps are averaged over on that scale.
"""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd

from drkm4mc.outcomes.losses.loss import Loss
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.tables.handful import least_rows


class StrayOutcomeError(ValueError):
    """One outcome cannot be taken. `position` is its place among those given, so that its row can be named."""

    def __init__(self, message: str, position: int | np.integer) -> None:
        super().__init__(message, position)
        self.message, self.position = message, position

    def __str__(self) -> str:
        return self.message


class Outcome(ABC):
    """A kind of outcome is a frozen value that answers all of these."""

    @property
    @abstractmethod
    def loss(self) -> Loss: ...

    @property
    @abstractmethod
    def kind(self) -> str:
        """As `outcome=` names it, or "survival"."""

    @abstractmethod
    def encode(self, labels: np.ndarray) -> np.ndarray:
        """New rows' outcomes as `y`."""

    @abstractmethod
    def decode(self, y: np.ndarray) -> pd.Series | np.ndarray:
        """As the user gave them."""

    def decode_for_a_peer(self, y: np.ndarray) -> pd.Series | np.ndarray:
        """As another library's estimator can take them."""
        return self.decode(y)

    @abstractmethod
    def describe(self, y: np.ndarray, weight: np.ndarray) -> str:
        """For a summary or a report. Nothing in it may rest on a handful of rows, but a count."""

    @property
    def exposure_column(self) -> str | None:
        """The user's column to which the mean is proportional. It is no predictor: outputs are at a usual exposure."""
        return None

    def exposure(self, y: np.ndarray) -> np.ndarray | None:
        """Each row's, as a multiple of the usual one."""
        return None

    def exposure_in(self, frame: pd.DataFrame) -> np.ndarray | None:
        """The same for a user's table."""
        return None

    @property
    def levels(self) -> list[Any]:
        """The labels that a row may have, if they can be listed."""
        return []

    def rows_by_level(self, y: np.ndarray) -> dict[str, int]:
        return {}

    def weighted(self, class_weight: Any, y: np.ndarray, weight: np.ndarray) -> Self:
        """With the user's weight for each of its `levels`."""
        return self

    @property
    def weight_by_level(self) -> dict[str, float] | None:
        """None if they count alike."""
        return None

    @property
    def notes(self) -> list[str]:
        """What a user should know of how it was read."""
        return []

    def shortage(self, y: np.ndarray, is_complete: np.ndarray) -> str | None:
        """What the complete rows lack for a model to be learnt from them alone."""
        is_enough = is_complete.all() or is_complete.sum() >= max(2, least_rows(len(y)))
        return None if is_enough else f"only {is_complete.sum()} are complete"

    @property
    @abstractmethod
    def n_strata(self) -> int: ...

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """Numbers from 0. Folds and samples are stratified by them, and the imputer has a model for each."""

    @property
    def stratum_names(self) -> list[str]:
        return ["all rows"]

    def small_classes(self, is_small_stratum: np.ndarray) -> np.ndarray:
        """Those of the small strata that have a function of their own, which would show their rows."""
        return np.zeros_like(is_small_stratum)

    def as_covariates(self, y: np.ndarray) -> np.ndarray:
        """What the imputer sees of the outcome besides its stratum, as further columns of the table."""
        return np.empty((len(y), 0))

    @abstractmethod
    def as_predictors(self, y: np.ndarray) -> np.ndarray:
        """The columns that stand for the outcome in a propensity model."""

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
    def baseline_error(self, y: np.ndarray, weight: np.ndarray) -> float:
        """The summary's leading figure for the best constant prediction."""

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

    def updated(self, outputs: np.ndarray, update: Recalibration) -> np.ndarray:
        """The outputs under another slope and other offsets."""
        return update(outputs)

    @abstractmethod
    def fit_offsets(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Those that make the outputs right on average, shape (n_outputs,). The weights count rows."""
