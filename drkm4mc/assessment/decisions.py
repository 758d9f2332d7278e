"""From probabilities to classes, at a threshold of the user's."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import check_fraction
from drkm4mc.outcomes.labelled import LabelledRows, match_classes


@dataclass(frozen=True)
class Decision:
    """With two classes, the number of the one that is sought, and any threshold on its probability."""

    positive: int | None
    threshold: float | None

    @classmethod
    def checked(cls, owner: FittedModel | LabelledRows, threshold: float | None, positive: Any) -> Self:
        """By default, the last of the `owner`'s classes is sought."""
        classes = owner.classes
        if len(classes) > 2:
            if threshold is not None or positive is not None:
                raise ValueError(
                    f"A threshold and a positive class need two classes, and there are {len(classes)}. Leave them out."
                )
            return cls(None, None)
        sought = owner.class_order[-1] if positive is None else match_classes(np.array([positive], object), classes)[0]
        return cls(int(sought), None if threshold is None else check_fraction("threshold", threshold))

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        """Class numbers, from probabilities of shape (n_rows, n_classes)."""
        if self.threshold is None or self.positive is None:
            return probabilities.argmax(axis=1)
        return np.where(probabilities[:, self.positive] >= self.threshold, self.positive, 1 - self.positive)
