"""The two losses whose fit is a number's mean: the squared error, and the Poisson deviance under the log link."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from drkm4mc.outcomes.losses.loss import Derivatives, Loss


@dataclass(frozen=True)
class MeanLoss(Loss):
    """`centre` and `scale` are the outcome's mean and standard deviation."""

    centre: float
    scale: float

    least_noise = 0.02

    @abstractmethod
    def to_link(self, mean: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def from_link(self, value: np.ndarray) -> np.ndarray: ...

    def baseline(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """With half a row at the centre, since a fold may have nothing but zeros."""
        return self.to_link((weight @ y[:, None] + self.centre / 2) / (weight.sum() + 0.5))

    def link_variance(self, target_variance: float, noise_share: float) -> float:
        """The loss takes the noise for 1, so the signal is in units of that."""
        return 1 / noise_share

    def dispersion(self, mean_loss: float) -> float:
        return max(2 * mean_loss, 1e-6)


class SquaredError(MeanLoss):
    """A value is in units of `scale` from `centre`."""

    name = "quadratic"
    has_identity_link = True

    def to_link(self, mean: np.ndarray) -> np.ndarray:
        return (mean - self.centre) / self.scale

    def from_link(self, value: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * value

    def as_targets(self, y: np.ndarray) -> np.ndarray:
        return self.to_link(y[:, None])

    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives:
        misses = values - self.as_targets(y)
        return Derivatives(misses[:, 0] ** 2 / 2, misses, np.ones_like(values))


class PoissonDeviance(MeanLoss):
    """A value is the log of the mean over `centre`."""

    name = "Poisson"
    longest_step = 3.0

    def to_link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(mean / self.centre, 1e-12))

    def from_link(self, value: np.ndarray) -> np.ndarray:
        return self.centre * np.exp(value.clip(-30, 30))

    def as_targets(self, y: np.ndarray) -> np.ndarray:
        """The square root, whose noise is about even."""
        root = np.sqrt(np.maximum(y[:, None], 0) / self.centre)
        return 2 * (root - 1) / min(1.0, self.scale / self.centre)

    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives:
        return _poisson_derivatives(values, np.maximum(y[:, None], 0) / self.centre)


class PoissonWithOffset(PoissonDeviance):
    """`y` has each row's `amount`, and its `exposure` as a multiple of the usual one, whose log is an offset."""

    def baseline(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return self.to_link((weight @ y["amount"][:, None] + self.centre / 2) / (weight @ y["exposure"] + 0.5))

    def as_targets(self, y: np.ndarray) -> np.ndarray:
        """Pearson's residuals from a constant rate, which have a mean of 0 at any exposure, drawn in at the far end."""
        residuals = (y["amount"] - self.centre * y["exposure"]) / (self.scale * np.sqrt(y["exposure"]))
        return 2 * np.arcsinh(residuals[:, None] / 2)

    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives:
        return _poisson_derivatives(values + np.log(y["exposure"][:, None]), y["amount"][:, None] / self.centre)


def _poisson_derivatives(log_mean: np.ndarray, observed: np.ndarray) -> Derivatives:
    log_mean = log_mean.clip(-30, 30)
    mean = np.exp(log_mean)
    loss = xlogy(observed, observed) - observed * log_mean - observed + mean
    return Derivatives(loss[:, 0], mean - observed, mean)
