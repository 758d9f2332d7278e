"""Ordered classes, under a cumulative logit link."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.log_odds import log_odds_of
from drkm4mc.outcomes.losses.cumulative_logit import CumulativeLogit

_LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True, eq=False)
class Ordinal(Classes):
    """The log odds of lying above each cut are its threshold, plus one function, plus others that bend them.

    The outputs are those of `Classes`.

    Attributes
    ----------
    thresholds : ndarray of shape (n_classes - 1,)
        The log odds of lying above each cut among all the training rows. They fall.
    """

    thresholds: np.ndarray

    kind = "ordinal"

    @classmethod
    def of_classes(cls, classes: Classes, y: np.ndarray, weight: np.ndarray) -> Self:
        totals = np.bincount(y, weight)[classes.order]
        above = np.cumsum(totals[::-1])[-2::-1] / totals.sum()
        return cls(classes.labels, classes.order, classes.weight, logit(above.clip(1e-12, 1 - 1e-12)))

    @cached_property
    def loss(self) -> CumulativeLogit:
        return CumulativeLogit(self.thresholds, self.order)

    @property
    def notes(self) -> list[str]:
        return []

    def small_classes(self, is_small_stratum: np.ndarray) -> np.ndarray:
        return np.zeros_like(is_small_stratum)

    def describe(self, y: np.ndarray, weight: np.ndarray) -> str:
        return f"in order: {super().describe(y, weight)}"

    def decode(self, y: np.ndarray) -> pd.Series:
        return pd.Series(self.labels[y], dtype=pd.CategoricalDtype(self.labels[self.order], ordered=True))

    def as_predictors(self, y: np.ndarray) -> np.ndarray:
        """The level's place, and its square."""
        place = 2 * self.loss.is_above(y).mean(axis=1) - 1
        return np.column_stack([1.5 * place, 2 * place**2 - 1])

    def outputs(self, values: np.ndarray) -> np.ndarray:
        above = np.sort(expit(self.loss.cuts(values)), axis=1)[:, ::-1]  # a strong bend could turn the cuts round
        in_order = -np.diff(above, axis=1, prepend=1, append=0)
        return log_odds_of(np.maximum(in_order, _LEAST_PROBABILITY)[:, np.argsort(self.order)])

    def distance(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.abs(expit(self.loss.cuts(values)) - expit(self.loss.cuts(others))).max(axis=1)
