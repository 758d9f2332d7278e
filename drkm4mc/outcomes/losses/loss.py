"""A loss composed with its link: all that a learner minimises.

`values`, shape (n_rows, n_functions), are a learner's functions on the scale of the link. `y` is the outcomes as an
`Outcome` encodes them, so it also carries anything else of a row that its loss needs, such as its time at risk.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

USUAL_BRIER = 0.2  # the penalties of the searches were set for scores of this size


class Derivatives(NamedTuple):
    """`loss` has the shape (n_rows,), and the others (n_rows, n_functions)."""

    loss: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray


class Loss(ABC):
    """It is convex in the values, and never negative."""

    name: ClassVar[str]
    has_identity_link: ClassVar[bool] = False
    least_noise: ClassVar[float] = 0.15  # of the targets' variance: nearly separable tables overfit with less
    longest_step: ClassVar[float] = 0.0  # that a tree may take before its learning rate, or 0 for any

    @property
    def n_functions(self) -> int:
        return 1

    @property
    def n_free_functions(self) -> int:
        """One fewer, where a move of all the functions together changes no distribution."""
        return self.n_functions

    @property
    def n_targets(self) -> int:
        """The leading functions. Any others only bend them, and get no trees."""
        return self.n_functions

    @abstractmethod
    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives: ...

    @abstractmethod
    def baseline(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The values of the null model, shape (n_functions,)."""

    @abstractmethod
    def as_targets(self, y: np.ndarray) -> np.ndarray:
        """What stands for the outcome in a least-squares regression, shape (n_rows, n_targets)."""

    def link_variance(self, target_variance: float, noise_share: float) -> float:
        """The variance on the scale of the link for each unit of a regression of the standardised targets.

        As in discriminant analysis, log odds are the regression of the label over its residual variance.
        """
        return 1 / (target_variance * noise_share**2)

    def likelihood(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Shape (n_rows,)."""
        return np.exp(-self.derivatives(values, y).loss)

    def gradient(self, values: np.ndarray, y: np.ndarray, weight: np.ndarray, fading: np.ndarray) -> np.ndarray:
        """The weighted loss's derivative in `values`. It fades where the likelihood is below `fading`."""
        loss, gradient, _ = self.derivatives(values, y)
        pull = weight.astype(float)
        fades = np.flatnonzero(fading)
        pull[fades] *= np.minimum(1, np.exp(-loss[fades]) / fading[fades])
        return gradient * pull[:, None]

    def curvature(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.derivatives(values, y).curvature

    def gradient_variance(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Of each row's unweighted gradient, for a score test."""
        return self.derivatives(values, y).gradient ** 2

    def score(self, values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The proper scoring rule by which components are stacked, and its gradient in `values`."""
        return self.derivatives(values, y)[:2]

    def dispersion(self, mean_loss: float) -> float:
        """What the loss must be divided by to be minus a log likelihood."""
        return 1.0

    def errors(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How wrong each prediction is, shape (n_rows, n_candidates), from `values` with that middle axis too."""
        return np.column_stack([self.derivatives(candidate, y).loss for candidate in values.swapaxes(0, 1)])

    def criterion(self, mean_errors: np.ndarray, users_criterion: Callable[[], np.ndarray]) -> np.ndarray:
        """What a search minimises."""
        return mean_errors

    def penalty_unit(self, criterion: float) -> float:
        """What a penalty that was set for the Brier score is multiplied by, where the best candidate scores so."""
        return abs(criterion) / USUAL_BRIER
