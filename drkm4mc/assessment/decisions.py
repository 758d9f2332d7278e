"""From probabilities to classes, at a threshold of the user's."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from drkm4mc.options import check_fraction
from drkm4mc.outcomes.classes import Classes


@dataclass(frozen=True)
class Decision:
    """With two classes, the number of the one that is sought, and any threshold on its probability."""

    positive: int | None
    threshold: float | None

    @classmethod
    def checked(cls, classes: Classes, threshold: float | None, positive: Any) -> Self:
        """By default, the last in order is sought."""
        if len(classes) > 2:
            if threshold is not None or positive is not None:
                raise ValueError(
                    f"A threshold and a positive class need two classes, and there are {len(classes)}. Leave them out."
                )
            return cls(None, None)
        sought = classes.order[-1] if positive is None else classes.encode(np.array([positive], object))[0]
        return cls(int(sought), None if threshold is None else check_fraction("threshold", threshold))

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        """Class numbers, from probabilities of shape (n_rows, n_classes)."""
        if self.threshold is None or self.positive is None:
            return probabilities.argmax(axis=1)
        return np.where(probabilities[:, self.positive] >= self.threshold, self.positive, 1 - self.positive)
