"""What the outcomes other than unordered classes share: all that follows from a smooth loss."""

import numpy as np

from drkm4mc.outcomes.outcome import Outcome

USUAL_BRIER = 0.2  # for which the penalties of the searches were set
_MOST_LOSS = 600.0


class SmoothOutcome(Outcome):
    """One leading function, under a convex loss that is never negative."""

    has_own_criterion = True
    has_function_for_each_stratum = False

    @property
    def n_targets(self) -> int:
        return 1

    @property
    def n_free_functions(self) -> int:
        return self.n_functions  # also where a later base would have one fewer

    def likelihood(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.exp(-np.minimum(self.derivatives(values, y).loss, _MOST_LOSS))

    def gradient(self, values: np.ndarray, y: np.ndarray, weight: np.ndarray, fading: np.ndarray) -> np.ndarray:
        loss, gradient, _ = self.derivatives(values, y)
        pull = weight.astype(float)
        fades = np.flatnonzero(fading)
        pull[fades] *= np.minimum(1, np.exp(-loss[fades]) / fading[fades])
        return gradient * pull[:, None]

    def curvature(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.derivatives(values, y).curvature

    def gradient_variance(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.derivatives(values, y).gradient ** 2

    def errors(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.column_stack([self.row_errors(own, y) for own in values.swapaxes(0, 1)])

    def row_errors(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """`errors` for one candidate."""
        return self.derivatives(values, y).loss

    def penalty_unit(self, criterion: float) -> float:
        return abs(criterion) / USUAL_BRIER

    def score(self, values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.derivatives(values, y)[:2]
