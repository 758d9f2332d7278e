"""The log loss of unordered classes, under the logit link or, for more than two, the softmax."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from drkm4mc.outcomes.log_odds import class_probabilities, log_loss_gradient, log_odds_of
from drkm4mc.outcomes.losses.loss import Derivatives, Loss
from drkm4mc.outcomes.one_vs_rest import count_functions, indicators, winners


@dataclass(frozen=True)
class LogLoss(Loss):
    n_classes: int

    name = "logistic"

    @property
    def n_functions(self) -> int:
        return count_functions(self.n_classes)

    @property
    def n_free_functions(self) -> int:
        return self.n_classes - 1

    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives:
        probabilities = class_probabilities(values)
        loss = -np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-300))
        probabilities = probabilities[:, -self.n_functions :]
        return Derivatives(loss, probabilities - self.as_targets(y), probabilities * (1 - probabilities))

    def baseline(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Each class gets half a row more, since a fold may have none of it."""
        return log_odds_of(np.bincount(y, weight, self.n_classes)[None] + 0.5)[0]

    def as_targets(self, y: np.ndarray) -> np.ndarray:
        return indicators(y, self.n_classes)[:, -self.n_functions :]

    def gradient(self, values: np.ndarray, y: np.ndarray, weight: np.ndarray, fading: np.ndarray) -> np.ndarray:
        return log_loss_gradient(values, y, weight, fading)

    def gradient_variance(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.curvature(values, y)

    def score(self, values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Twice the Brier score, which is about on the scale of the log loss and, unlike it, bounded."""
        probabilities = class_probabilities(values)
        misses = probabilities - indicators(y, self.n_classes)
        pulls = probabilities * misses
        gradient = 4 * (pulls - probabilities * pulls.sum(axis=1, keepdims=True))
        return 2 * (misses**2).sum(axis=1), gradient[:, -self.n_functions :]

    def errors(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return winners(values) != y[:, None]

    def criterion(self, mean_errors: np.ndarray, users_criterion: Callable[[], np.ndarray]) -> np.ndarray:
        return users_criterion()

    def penalty_unit(self, criterion: float) -> float:
        return 1.0
