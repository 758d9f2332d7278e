"""The frozen result of a CC, WCC or DR fit."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from sklearn.exceptions import NotFittedError

from drkm4mc.missing.gaussian import ClassNormals
from drkm4mc.model.decision import DecisionModel
from drkm4mc.model.fixed_kernel import FixedKernelRule
from drkm4mc.model.summary import Summary
from drkm4mc.tuning.calibration import probabilities


class Propensities(NamedTuple):
    """The fitted P(complete) before the floor, for the training `rows` that have one, and their class numbers."""

    values: np.ndarray
    rows: np.ndarray
    classes: np.ndarray


@dataclass(frozen=True)
class FittedModel(DecisionModel[FixedKernelRule]):
    """All that prediction, assessment, the plots and the model file need.

    Attributes
    ----------
    slopes : ndarray of shape (2,) or None
        The calibration, if the fit was cross-validated.
    normals : ClassNormals
        The training rows' distribution in each class, from which assessment draws.
    target_name : str or None
        The name of the labels' column.
    id_columns : tuple of str
        Columns of the training file that identify rows, which the command copies to its predictions.
    """

    slopes: np.ndarray | None
    normals: ClassNormals
    cv_results: dict[str, np.ndarray]
    propensities: Propensities
    summary: Summary
    target_name: str | None = None
    id_columns: tuple[str, ...] = ()

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Class probabilities of shape (n_rows, n_classes), from decision values."""
        if self.slopes is None:
            raise ValueError("Probabilities are calibrated on held-out folds. Fit with cv=5 rather than cv=None.")
        return probabilities(values, self.slopes)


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
