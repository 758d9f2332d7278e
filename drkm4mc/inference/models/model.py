"""A regression model as its score equations. Its coefficients are any intercepts, and then the design's slopes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from drkm4mc.outcomes.outcome import Outcome


class Equations(NamedTuple):
    """The weighted sum of the scores, shape (n_coefficients,), and minus its derivative."""

    score: np.ndarray
    information: np.ndarray


class ByPoint(NamedTuple):
    """Each point's unweighted score, shape (n_points, n_coefficients), and its information on its linear predictor."""

    scores: np.ndarray
    curvature: np.ndarray


@dataclass(frozen=True, eq=False)
class RegressionModel(ABC):
    """`design`, shape (n_points, n_slopes), has no constant column. `subject` numbers the row that each came from."""

    outcome: Outcome
    design: np.ndarray
    y: np.ndarray
    subject: np.ndarray

    title: ClassVar[str]
    ratio: ClassVar[str | None]  # what the exponential of a slope is called

    @property
    def intercept_names(self) -> list[str]:
        return ["Intercept"]

    @property
    def notes(self) -> list[str]:
        return []

    @abstractmethod
    def null_intercepts(self, weight: np.ndarray) -> np.ndarray:
        """Those of a model without slopes."""

    @abstractmethod
    def equations(self, coefficients: np.ndarray, weight: np.ndarray) -> Equations: ...

    @abstractmethod
    def by_point(self, coefficients: np.ndarray, weight: np.ndarray) -> ByPoint: ...
