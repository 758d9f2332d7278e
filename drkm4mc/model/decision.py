"""What every classifier of the package comes to: from a user's rows to decision values to predictions."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.outcomes.labelled import LabelledRows, read_labelled
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.weights import SampleWeight


class Rule(Protocol):
    def __call__(self, X: np.ndarray, /) -> np.ndarray:
        """Decision values of shape (n_rows, n_functions), from encoded rows with NaN for gaps."""


RuleType = TypeVar("RuleType", bound=Rule, covariant=True)


@dataclass(frozen=True)
class DecisionModel(Generic[RuleType]):
    schema: Schema
    outcome: Outcome
    rule: RuleType

    def values(self, X: np.ndarray) -> np.ndarray:
        """The rule's values at encoded rows, shape (n_rows, n_functions). They are always finite."""
        with single_threaded_blas():
            values = self.rule(X)
        finite = np.isfinite(values).all(axis=1)
        if not finite.all():
            raise ValueError(
                f"The row at position {finite.argmin()} lies too far from the training data to compute with. "
                "Check its units, and write any code for a missing value as NaN."
            )
        return values

    def read(self, X: TableLike) -> np.ndarray:
        """A user's table, encoded as at fit."""
        return self.schema.read(X)

    def decide(self, X: TableLike) -> np.ndarray:
        """The rule's values for a user's table."""
        return self.values(self.read(X))

    def predict(self, X: TableLike) -> np.ndarray:
        return self.outcome.predict(self.decide(X))

    def read_labelled(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: SampleWeight = None,
        propensity: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> LabelledRows:
        """New labelled rows, encoded as at fit."""
        return read_labelled(X, y, sample_weight, propensity, groups, schema=self.schema, outcome=self.outcome)
