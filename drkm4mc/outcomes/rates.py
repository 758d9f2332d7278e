"""A count or an amount whose mean is proportional to an exposure, such as years at risk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice, option
from drkm4mc.outcomes.losses.means import PoissonWithOffset
from drkm4mc.outcomes.numbers import UNBOUNDED, Numbers
from drkm4mc.outcomes.outcome import StrayOutcomeError
from drkm4mc.tables.cleaning import listed_columns
from drkm4mc.tables.columns import read_numbers
from drkm4mc.tables.people import People
from drkm4mc.tables.problems import Problem
from drkm4mc.tables.ranges import rounded

_FIELDS = [("amount", float), ("exposure", float)]


@dataclass(frozen=True, eq=False)
class Rates(Numbers):
    """`y` has each row's `amount`, and its `exposure` as a multiple of the usual one. The outputs are at the usual one.

    `centre` is the mean at the usual exposure, and `scale` the standard deviation about a constant rate.

    Attributes
    ----------
    column : str
    usual : float
        The training rows' mean exposure, rounded.
    """

    column: str
    usual: float

    @classmethod
    def find_with(
        cls, labels: np.ndarray, weight: np.ndarray, people: People, is_count: bool, column: str
    ) -> tuple[Self, np.ndarray]:
        """The outcome of some rows, and those rows' `y`. The `labels` are from `with_exposure`."""
        plain, amounts = Numbers.find(labels["amount"], weight, people, is_count)
        if not amounts.any():
            raise ValueError("Every outcome is 0, so there is no rate to learn. Supply more rows.")
        usual = float(np.average(labels["exposure"], weights=weight))
        usual = rounded(usual, usual)
        y = cls(is_count, True, plain.centre, plain.scale, 0.0, UNBOUNDED, column, usual).encode(labels)
        centre, scale = _rate(y, weight), _deviation(y, weight) or plain.scale
        return cls(is_count, True, rounded(centre, centre), rounded(scale, scale), 0.0, UNBOUNDED, column, usual), y

    def holding(self, y: np.ndarray, people: People) -> Self:
        return self

    @cached_property
    def loss(self) -> PoissonWithOffset:
        return PoissonWithOffset(self.centre, self.scale)

    @property
    def exposure_column(self) -> str:
        return self.column

    def exposure(self, y: np.ndarray) -> np.ndarray:
        return y["exposure"]

    def exposure_in(self, frame: pd.DataFrame) -> np.ndarray:
        return read_exposure(frame, self.column) / self.usual

    @property
    def usual_exposure(self) -> float:
        return self.usual

    def encode(self, labels: np.ndarray) -> np.ndarray:
        y = np.empty(len(labels), _FIELDS)
        y["amount"], y["exposure"] = super().encode(labels["amount"]), labels["exposure"] / self.usual
        if y["amount"].min() < 0:
            cause = f"The outcome {y['amount'].min():g} is negative, so it cannot be a rate times an exposure."
            raise StrayOutcomeError(f"{cause} Correct it, or leave the exposure out.", y["amount"].argmin())
        return y

    def amounts(self, y: np.ndarray) -> np.ndarray:
        return y["amount"]

    def means(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return outputs[:, 0] * y["exposure"]

    def comparable(self, y: np.ndarray) -> np.ndarray:
        """A long exposure explains a large amount, and a short one a high rate."""
        return y["amount"] / np.maximum(y["exposure"] / np.median(y["exposure"]), 1)

    def describe(self, y: np.ndarray, weight: np.ndarray) -> str:
        rate = _rate(y, weight) / self.usual
        return f"{self.kind}, in proportion to the exposure {self.column!r}: {rate:.3g} for each unit of that"

    def as_covariates(self, y: np.ndarray) -> np.ndarray:
        """A Poisson likelihood depends on the columns through the amount and the exposure."""
        return np.column_stack([y["amount"], y["exposure"], self.loss.as_targets(y)])

    def as_predictors(self, y: np.ndarray) -> np.ndarray:
        standardised = np.arcsinh((y["amount"] - self.centre) / self.scale)
        return np.column_stack([standardised, self.loss.as_targets(y), np.log(y["exposure"])])

    def baseline_error(self, y: np.ndarray, weight: np.ndarray) -> float:
        return _deviation(y, weight)

    @property
    def moved(self) -> str:
        return "rate by {:.2f} times the mean rate"


def _rate(y: np.ndarray, weight: np.ndarray) -> float:
    return float(weight @ y["amount"] / (weight @ y["exposure"]))


def _deviation(y: np.ndarray, weight: np.ndarray) -> float:
    """The root mean squared error of a constant rate."""
    return float(np.sqrt(np.average((y["amount"] - _rate(y, weight) * y["exposure"]) ** 2, weights=weight)))


def name_of_exposure(exposure: Any, frame: pd.DataFrame) -> str:
    """From the user's option, which in an array is the column's position."""
    names = list(map(str, frame.columns))
    if np.ndim(exposure) > 0:
        remedy = "Make it one, as by X.assign(years=...), so that new rows and a saved model carry it too."
        raise ValueError(f"exposure is the name of a column of X, not its values. {remedy}")
    if str(exposure) not in names:
        raise ValueError(Advice(option("exposure", exposure), f" names no column. They are {listed_columns(names)}."))
    return str(exposure)


def read_exposure(frame: pd.DataFrame, name: str) -> np.ndarray:
    values = read_numbers(frame.iloc[:, list(map(str, frame.columns)).index(name)])
    if isinstance(values, Problem):
        raise ValueError(
            f"The exposure must be a finite number. {values.cause.partition('. ')[0]}. Correct such cells."
        )
    for fault, is_wrong in {"missing": np.isnan(values), "zero": values == 0, "negative": values < 0}.items():
        if is_wrong.any():
            row = frame.index[is_wrong.argmax()]
            raise ValueError(
                f"The exposure {name!r} is {fault} in {is_wrong.sum():,} rows, first in row {row}. Give each row a "
                "positive one, not its log, or remove the rows that had none."
            )
    return values


def with_exposure(labels: np.ndarray, frame: pd.DataFrame, name: str) -> np.ndarray:
    """The user's outcomes as they stand, beside their exposures."""
    joined = np.empty(len(labels), [("amount", labels.dtype), ("exposure", float)])
    joined["amount"], joined["exposure"] = labels, read_exposure(frame, name)
    return joined
