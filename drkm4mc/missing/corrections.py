"""How much each row must be corrected for the patterns of gaps that it escaped.

A row that could have had pattern r, and did not, stands in for the rows that did. Its own values gain
some weight, and copies of it masked to r and redrawn lose the same weight. docs/method.md derives the
amounts; both constructions take the form share·(min(high, 1/floor) - min(low, 1/floor)).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.propensity import LEAST_ROWS, fit_chance, predictors
from drkm4mc.missing.scaling import Scaling

LEAST_PROPENSITY = 1e-12
MAX_MODELLED_PATTERNS = 64  # rarer crossing patterns share constant odds


@dataclass(frozen=True)
class Amounts:
    low: np.ndarray
    high: np.ndarray
    share: np.ndarray

    def at(self, floor: float) -> np.ndarray:
        cap = 1 / floor if floor else np.inf
        return self.share * (np.minimum(self.high, cap) - np.minimum(self.low, cap))


def _design(subjects: Subjects, Z: np.ndarray, rows: np.ndarray, pattern: int) -> np.ndarray:
    return predictors(Z[rows][:, ~subjects.patterns.masks[pattern]], subjects.y[rows], subjects.n_classes)


class Nested:
    """Drop-out: the chance of passing each stage, given the columns seen so far. One block is one stage."""

    def __init__(self, subjects: Subjects, model: Any, scaling: Scaling, seed: int) -> None:
        self.scaling, self.stages = scaling, []
        Z, index = scaling(subjects.X), subjects.patterns.index
        for r in range(len(subjects.patterns.masks) if subjects.propensity is None else 0):
            reached = index >= r
            design = _design(subjects, Z, reached, r)
            self.stages.append(fit_chance(model, design, index[reached] > r, subjects.weight[reached], seed))

    def amounts(self, subjects: Subjects) -> tuple[Amounts, np.ndarray]:
        """The amounts by row and stage, and each row's chance of being complete (NaN where unknowable)."""
        index, k = subjects.patterns.index, len(subjects.patterns.masks)
        Z, passing = self.scaling(subjects.X), np.ones((len(subjects), k + 1))
        for r, stage in enumerate(self.stages):
            passing[index >= r, r + 1] = stage(_design(subjects, Z, index >= r, r))
        if subjects.propensity is not None:
            passing[:, -1] = subjects.propensity
        inverse = 1 / np.maximum(np.cumprod(passing, axis=1), LEAST_PROPENSITY)
        passed = (index[:, None] > np.arange(k)).astype(float)
        return Amounts(inverse[:, :-1], inverse[:, 1:], passed), np.where(index >= k - 1, 1 / inverse[:, -1], np.nan)

    def patterns_of(self, terms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return terms


class Crossing:
    """Any patterns: the odds of each against being complete, given the columns that it observes."""

    def __init__(self, subjects: Subjects, model: Any, scaling: Scaling, seed: int) -> None:
        patterns, weight = subjects.patterns, subjects.weight
        self.scaling, self.models = scaling, []
        common = np.argsort(-patterns.counts[:-1], kind="stable")[:MAX_MODELLED_PATTERNS]
        self.modelled = common[patterns.counts[common] >= LEAST_ROWS]
        Z = scaling(subjects.X)
        for r in self.modelled:
            rows = patterns.complete | (patterns.index == r)
            design = _design(subjects, Z, rows, r)
            self.models.append(fit_chance(model, design, patterns.complete[rows], weight[rows], seed))
        *mass, complete = np.bincount(patterns.index, weight, len(patterns.masks) + 1)
        self.rare = np.array(mass)
        self.rare[self.modelled] = 0
        self.overall_odds = np.sum(mass) / max(complete, 0.5)
        self.shares = np.append(np.array(mass)[self.modelled], self.rare.sum()) / max(np.sum(mass), 1e-300)

    def amounts(self, subjects: Subjects) -> tuple[Amounts, np.ndarray]:
        """The amounts by row and pattern, the rare patterns last as one; the chance of being complete."""
        complete, Z = subjects.patterns.complete, self.scaling(subjects.X)
        # Each pattern's odds are floored on their own, as if all the gaps were of that pattern. A floor on
        # their sum would depend on columns that the pattern lacks, and a right imputer could not undo it.
        odds = np.full((len(subjects), len(self.shares)), self.overall_odds)
        for term, (r, model) in enumerate(zip(self.modelled, self.models, strict=True)):
            chance = np.maximum(model(_design(subjects, Z, complete, r)), LEAST_PROPENSITY)
            odds[complete, term] = (1 / chance - 1) / self.shares[term]
        amounts = Amounts(np.ones_like(odds), 1 + odds, complete[:, None] * self.shares)
        return amounts, np.where(complete, 1 / (1 + odds @ self.shares), np.nan)

    def patterns_of(self, terms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        chosen, pooled = np.append(self.modelled, -1)[terms], terms == len(self.modelled)
        if pooled.any():
            chosen[pooled] = rng.choice(len(self.rare), pooled.sum(), p=self.rare / self.rare.sum())
        return chosen
