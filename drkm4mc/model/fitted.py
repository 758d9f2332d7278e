"""The frozen result of a CC, WCC or DR fit."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from sklearn.exceptions import NotFittedError

from drkm4mc.missing.completion import Population
from drkm4mc.missing.drawing import draw_valid
from drkm4mc.model.decision import DecisionModel
from drkm4mc.model.fixed_kernel import FixedKernelRule
from drkm4mc.model.learnt_kernel import LearntKernelRule
from drkm4mc.model.summary import Summary
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.ranges import Ranges

_PROPENSITY_BINS = 20


@dataclass(frozen=True)
class Propensities:
    """The fitted P(complete), before the floor, of the training rows that have one.

    Attributes
    ----------
    counts : ndarray of shape (n_classes, n_bins)
        A histogram from 0 to 1.
    values, rows : ndarray of shape (n_known,) or None
        Each propensity and its row's position. A saved model leaves them out.
    """

    counts: np.ndarray
    values: np.ndarray | None = None
    rows: np.ndarray | None = None

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray, y: np.ndarray, n_classes: int) -> "Propensities":
        counts = [np.histogram(values[y == label], _PROPENSITY_BINS, (0, 1))[0] for label in range(n_classes)]
        return cls(np.array(counts), values, rows)


@dataclass(frozen=True)
class FittedModel(DecisionModel[LearntKernelRule | FixedKernelRule]):
    """All that prediction, assessment, the plots and the model file need.

    Attributes
    ----------
    population : Population
        The training rows' distribution in each class, from which assessment draws.
    relevance : ndarray of shape (n_columns,) or None
        The learnt kernel's share for each of the user's columns.
    class_weight : ndarray of shape (n_classes,)
    target_name : str or None
        The name of the labels' column.
    id_columns : tuple of str
        Columns of the training file that identify rows, which the command copies to its predictions.
    group_column : str or None
        The column of the training file that named each row's group.
    """

    population: Population
    ranges: Ranges
    relevance: np.ndarray | None
    class_weight: np.ndarray
    cv_results: dict[str, np.ndarray]
    propensities: Propensities
    summary: Summary
    target_name: str | None = None
    id_columns: tuple[str, ...] = ()
    group_column: str | None = None

    def read(self, X: TableLike) -> np.ndarray:
        encoded = super().read(X)
        self.warn_of_far_values(encoded)
        return encoded

    def warn_of_far_values(self, X: np.ndarray) -> None:
        self.ranges.warn_of_far_values(X, self.schema, self.rule.far_values)

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Valid completions of encoded rows given their classes, shape (n_rows, m, width)."""
        return draw_valid(self.population, X, y, m, self.schema.categories, rng)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Class probabilities of shape (n_rows, n_classes), from decision values."""
        return self.rule.probabilities(values)


class Fitted(Protocol):
    """A fitted CC, WCC or DR estimator."""

    model_: FittedModel


def model_of(fit: Fitted | FittedModel) -> FittedModel:
    """The model of whatever a user passes as a fit."""
    model = getattr(fit, "model_", fit)
    if not isinstance(model, FittedModel):
        raise NotFittedError(
            f"This {type(fit).__name__} is not a fitted model. Pass the result of dr(), wcc() or cc()."
        )
    return model
