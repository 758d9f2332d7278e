"""The frozen result of a CC, WCC or DR fit."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from sklearn.exceptions import NotFittedError

from drkm4mc.missing.completion import Population
from drkm4mc.model.decision import DecisionModel
from drkm4mc.model.fixed_kernel import FixedKernelRule
from drkm4mc.model.learnt_kernel import LearntKernelRule
from drkm4mc.model.summary import Summary
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.ranges import Ranges


@dataclass(frozen=True)
class Propensities:
    """The fitted P(complete) before the floor, for the training `rows` that have one, and their class numbers."""

    values: np.ndarray
    rows: np.ndarray
    classes: np.ndarray


@dataclass(frozen=True)
class FittedModel(DecisionModel[LearntKernelRule | FixedKernelRule]):
    """All that prediction, assessment, the plots and the model file need.

    Attributes
    ----------
    population : Population
        The training rows' distribution in each class, from which assessment draws.
    relevance : ndarray of shape (n_columns,) or None
        The learnt kernel's share for each of the user's columns.
    target_name : str or None
        The name of the labels' column.
    id_columns : tuple of str
        Columns of the training file that identify rows, which the command copies to its predictions.
    """

    population: Population
    ranges: Ranges
    relevance: np.ndarray | None
    cv_results: dict[str, np.ndarray]
    propensities: Propensities
    summary: Summary
    target_name: str | None = None
    id_columns: tuple[str, ...] = ()

    def read(self, X: TableLike) -> np.ndarray:
        encoded = super().read(X)
        self.ranges.warn_of_far_values(encoded, self.schema, self.rule.far_values)
        return encoded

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
