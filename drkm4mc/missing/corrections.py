"""How much each row must be corrected for the patterns of gaps that it escaped.

A row that could have had pattern r, and did not, stands in for the rows that did. Its observed values gain
some weight, and copies of it masked to r and redrawn lose the same weight. docs/method.md derives these
weights. They are a sum of *terms*, one for each stage of drop-out or each modelled pattern.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drkm4mc.constants import MODELLED_PATTERNS, PROPENSITY_LEAST_ROWS
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.propensity import PropensityModel, PropensityOption, fit_propensity
from drkm4mc.missing.scaling import Scaling
from drkm4mc.tables.classes import class_columns

LEAST_PROPENSITY = 1e-12


@dataclass(frozen=True)
class CorrectionWeights:
    """The weights that corrections move, for any floor: share·(min(high, 1/floor) - min(low, 1/floor)).

    The arrays have one shape: (n_rows, n_terms) for a table, or (n_correction_copies,) in a weighted sample.

    Attributes
    ----------
    low, high : ndarray
        The inverse propensity before and after escaping the term's pattern.
    share : ndarray
        How much of the difference counts; 0 where the row did not escape the pattern.
    """

    low: np.ndarray
    high: np.ndarray
    share: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["CorrectionWeights"]) -> "CorrectionWeights":
        """Join any number of one-dimensional parts."""
        if not parts:
            return cls(np.empty(0), np.empty(0), np.empty(0))
        return cls(
            low=np.concatenate([part.low for part in parts]),
            high=np.concatenate([part.high for part in parts]),
            share=np.concatenate([part.share for part in parts]),
        )

    def at(self, floor: float) -> np.ndarray:
        """The weights when no propensity may be below `floor`."""
        cap = 1 / floor if floor else np.inf
        return self.share * (np.minimum(self.high, cap) - np.minimum(self.low, cap))


def _predictors(subjects: Subjects, Z: np.ndarray, rows: np.ndarray, pattern: int) -> tuple[np.ndarray, np.ndarray]:
    """What a propensity model sees of some rows: the columns of Z that a pattern observes, and the class as ±1."""
    observed_columns = ~subjects.patterns.masks[pattern]
    return Z[rows][:, observed_columns], class_columns(subjects.y[rows], subjects.n_classes)


class Nested:
    """Drop-out: the chance of passing each stage, given the columns seen so far. One block is one stage."""

    def __init__(self, subjects: Subjects, model: PropensityOption, scaling: Scaling, seed: int) -> None:
        self.scaling = scaling
        self.models: list[PropensityModel] = []
        if subjects.propensity is not None:  # known propensities need no model
            return
        Z = scaling(subjects.X)
        last_stage = subjects.patterns.index
        for stage in range(len(subjects.patterns.masks)):
            reached = last_stage >= stage
            passed = last_stage[reached] > stage
            columns, signs = _predictors(subjects, Z, reached, stage)
            self.models.append(fit_propensity(model, columns, signs, passed, subjects.weight[reached], seed))

    def corrections(self, subjects: Subjects) -> tuple[CorrectionWeights, np.ndarray]:
        """Apply the models to some subjects.

        Returns
        -------
        corrections : CorrectionWeights of shape (n_rows, n_stages)
        propensity : ndarray of shape (n_rows,)
            The chance of being complete, or NaN where it depends on columns that the row lacks.
        """
        last_stage = subjects.patterns.index
        n_stages = len(subjects.patterns.masks)
        Z = self.scaling(subjects.X)
        pass_chance = np.ones((len(subjects), 1 + n_stages))  # the first column stands for entering
        for stage, model in enumerate(self.models):
            reached = last_stage >= stage
            pass_chance[reached, 1 + stage] = model.predict_propensity(*_predictors(subjects, Z, reached, stage))
        if subjects.propensity is not None:
            pass_chance[:, -1] = subjects.propensity

        inverse = 1 / np.maximum(np.cumprod(pass_chance, axis=1), LEAST_PROPENSITY)
        passed = last_stage[:, None] > np.arange(n_stages)
        corrections = CorrectionWeights(low=inverse[:, :-1], high=inverse[:, 1:], share=passed.astype(float))
        propensity = np.where(last_stage >= n_stages - 1, 1 / inverse[:, -1], np.nan)
        return corrections, propensity

    def patterns_of(self, terms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The pattern of each term, shape (n_copies,): a stage's number is its pattern's."""
        return terms


class Crossing:
    """Any patterns: the odds of each against being complete, given the columns that it observes.

    Each of the commonest patterns has a model and a term. The rare ones are pooled in a last term with constant odds.

    Attributes
    ----------
    modelled : ndarray of shape (n_terms - 1,)
        The patterns that have a model.
    rare_weight : ndarray of shape (n_patterns,)
        The total weight of each pattern's rows, or 0 if it has a model.
    shares : ndarray of shape (n_terms,)
        Each term's share of the incomplete rows.
    overall_odds : float
        The odds of having any gap.
    """

    def __init__(self, subjects: Subjects, model: PropensityOption, scaling: Scaling, seed: int) -> None:
        patterns = subjects.patterns
        self.scaling = scaling
        commonest = np.argsort(-patterns.counts[:-1], kind="stable")[:MODELLED_PATTERNS]
        self.modelled = commonest[patterns.counts[commonest] >= PROPENSITY_LEAST_ROWS]

        Z = scaling(subjects.X)
        complete = patterns.complete
        self.models: list[PropensityModel] = []
        for pattern in self.modelled:
            rows = complete | (patterns.index == pattern)
            columns, signs = _predictors(subjects, Z, rows, pattern)
            self.models.append(fit_propensity(model, columns, signs, complete[rows], subjects.weight[rows], seed))

        totals = np.bincount(patterns.index, subjects.weight, len(patterns.masks) + 1)
        pattern_weight = totals[:-1]
        complete_weight = totals[-1]
        incomplete_weight = pattern_weight.sum()
        self.overall_odds = incomplete_weight / max(complete_weight, 0.5)
        self.rare_weight = pattern_weight.copy()
        self.rare_weight[self.modelled] = 0
        term_weight = np.append(pattern_weight[self.modelled], self.rare_weight.sum())
        self.shares = term_weight / max(incomplete_weight, 1e-300)

    def corrections(self, subjects: Subjects) -> tuple[CorrectionWeights, np.ndarray]:
        """Apply the models to some subjects.

        Returns
        -------
        corrections : CorrectionWeights of shape (n_rows, n_terms)
        propensity : ndarray of shape (n_rows,)
            The chance of being complete, or NaN for a row with gaps.
        """
        complete = subjects.patterns.complete
        Z = self.scaling(subjects.X)
        # Each pattern's odds are floored on their own, as if all the gaps were of that pattern. A floor on
        # their sum would depend on columns that the pattern lacks, and a right imputer could not undo it.
        odds = np.full((len(subjects), len(self.shares)), self.overall_odds)
        for term, (pattern, model) in enumerate(zip(self.modelled, self.models, strict=True)):
            chance = model.predict_propensity(*_predictors(subjects, Z, complete, pattern))
            pattern_odds = 1 / np.maximum(chance, LEAST_PROPENSITY) - 1
            odds[complete, term] = pattern_odds / self.shares[term]
        corrections = CorrectionWeights(low=np.ones_like(odds), high=1 + odds, share=complete[:, None] * self.shares)
        propensity = np.where(complete, 1 / (1 + odds @ self.shares), np.nan)
        return corrections, propensity

    def patterns_of(self, terms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The pattern of each term, shape (n_copies,). The pooled term draws a rare pattern by its weight."""
        patterns = np.append(self.modelled, -1)[terms]
        pooled = terms == len(self.modelled)
        if pooled.any():
            chances = self.rare_weight / self.rare_weight.sum()
            patterns[pooled] = rng.choice(len(chances), pooled.sum(), p=chances)
        return patterns
