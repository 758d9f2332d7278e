"""What the models of the gaps, the default learner and the fitted model need to know of an outcome.

Three kinds of array pass through it. `y`, shape (n_rows,), is the outcomes encoded. `values`, shape
(n_rows, n_functions), is a learner's output on the scale of the link. A `distribution` has a row for each too, and
is such that the mean of several is their mixture: a row's gaps are averaged over on that scale.
"""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd

from drkm4mc.outcomes.recalibration import Recalibration


class Outcome(ABC):
    """A kind of outcome is a frozen value that answers all of these."""

    @abstractmethod
    def encode(self, labels: np.ndarray) -> np.ndarray:
        """New rows' outcomes as `y`."""

    @abstractmethod
    def decode(self, y: np.ndarray) -> pd.Series:
        """As the user gave them."""

    @property
    @abstractmethod
    def n_strata(self) -> int: ...

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """Numbers from 0. Folds and samples are stratified by them, and the imputer has a model for each."""

    @abstractmethod
    def as_predictors(self, y: np.ndarray) -> np.ndarray:
        """The columns that stand for the outcome in a propensity model, shape (n_rows, n_functions)."""

    @abstractmethod
    def as_targets(self, y: np.ndarray) -> np.ndarray:
        """What the kernel's weights are learnt on, by regression: shape (n_rows, n_functions)."""

    @abstractmethod
    def link_variance(self, target_variance: float, noise_share: float) -> float:
        """The variance on the scale of the link for each unit of a regression of the standardised targets."""

    @property
    @abstractmethod
    def n_functions(self) -> int: ...

    @property
    @abstractmethod
    def n_free_functions(self) -> int:
        """One fewer, where a move of all the functions together changes no distribution."""

    @property
    @abstractmethod
    def offset(self) -> np.ndarray:
        """What the user's options add to a fitted function's values, shape (n_functions,)."""

    @abstractmethod
    def distribution(self, values: np.ndarray) -> np.ndarray:
        """The inverse of the link."""

    @abstractmethod
    def link(self, distribution: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def predict(self, values: np.ndarray) -> np.ndarray:
        """One prediction for each row, in the user's terms."""

    @abstractmethod
    def errors(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How wrong each prediction is, shape (n_rows, n_candidates), from `values` with that middle axis too."""

    @abstractmethod
    def baseline(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The values of a fit without any column, shape (n_functions,)."""

    @abstractmethod
    def baseline_error(self, y: np.ndarray, weight: np.ndarray) -> float:
        """The mean of `errors` for the best constant prediction."""

    @abstractmethod
    def likelihood(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Shape (n_rows,). A row's loss is minus its logarithm."""

    @abstractmethod
    def gradient(self, values: np.ndarray, y: np.ndarray, weight: np.ndarray, fading: np.ndarray) -> np.ndarray:
        """The weighted loss's derivative in `values`. It fades where the likelihood is below `fading`."""

    @abstractmethod
    def curvature(self, values: np.ndarray) -> np.ndarray:
        """The loss's second derivative in each of `values`."""

    @abstractmethod
    def distance(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How far apart two predictions for each row are, shape (n_rows,)."""

    @abstractmethod
    def fit_recalibration(self, values: np.ndarray, y: np.ndarray, shares: np.ndarray, n_rows: float) -> Recalibration:
        """The correction of held-out values that scores best, shrunk as far as `n_rows` rows leave it in doubt."""
