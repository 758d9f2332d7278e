"""How much each row must be corrected for the patterns of gaps that it escaped.

A row that could have had pattern r, and did not, stands in for the rows that did. Its observed values gain
some weight, and copies of it masked to r and redrawn lose the same weight. docs/method.md derives these
weights. They are a sum of *terms*, one for each stage of drop-out or each modelled pattern.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.propensity import (
    PROPENSITY_LEAST_ROWS,
    ConstantPropensity,
    PropensityModel,
    PropensityOption,
    fit_propensity,
)
from drkm4mc.tables.scaling import Scaling

ADAPTIVE_PATTERN_ROWS = 25  # a rarer pattern learns more from the pool of rare ones than from a model of its own
MODELLED_PATTERNS = 64  # rarer crossing patterns share one term: time against their bias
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

    def share_lost(self, floor: float) -> np.ndarray:
        """The share of each weight that the floor takes away."""
        whole = self.at(0)
        return (whole - self.at(floor)) / np.maximum(whole, 1e-300)


def _predictors(subjects: Subjects, Z: np.ndarray, rows: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a propensity model sees of some rows: the columns of Z outside a pattern's `mask`, and the outcome."""
    return Z[rows][:, ~mask], subjects.outcome.as_predictors(subjects.y[rows])


class Nested:
    """Drop-out: the chance of passing each stage, given the columns seen so far. One block is one stage."""

    def __init__(self, subjects: Subjects, model: PropensityOption, scaling: Scaling, seed: int) -> None:
        self.scaling = scaling
        self.models: list[PropensityModel] = []
        if subjects.propensity is not None:  # known propensities need no model
            return
        Z = scaling(subjects.X)
        last_stage = subjects.patterns.index
        for stage, mask in enumerate(subjects.patterns.masks):
            reached = last_stage >= stage
            passed = last_stage[reached] > stage
            columns, signs = _predictors(subjects, Z, reached, mask)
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
        passing = np.ones((len(subjects), 1 + n_stages))  # the first column stands for entering
        for stage, model in enumerate(self.models):
            reached = last_stage >= stage
            columns, signs = _predictors(subjects, Z, reached, subjects.patterns.masks[stage])
            passing[reached, 1 + stage] = model.predict_propensity(columns, signs)
        if subjects.propensity is not None:
            passing[:, -1] = subjects.propensity

        inverse = 1 / np.maximum(np.cumprod(passing, axis=1), LEAST_PROPENSITY)
        passed = last_stage[:, None] > np.arange(n_stages)
        corrections = CorrectionWeights(low=inverse[:, :-1], high=inverse[:, 1:], share=passed.astype(float))
        propensity = np.where(last_stage >= n_stages - 1, 1 / inverse[:, -1], np.nan)
        return corrections, propensity

    def unchecked(self, subjects: Subjects, floor: float) -> np.ndarray:
        """The share of each row's imputations that the floor leaves uncorrected, shape (n_rows,)."""
        corrections, _ = self.corrections(subjects)
        stopped = subjects.patterns.index[:, None] == np.arange(len(subjects.patterns.masks))
        return replace(corrections, share=stopped).share_lost(floor).sum(axis=1)

    def patterns_of(self, terms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The pattern of each term, shape (n_copies,): a stage's number is its pattern's."""
        return terms


class Crossing:
    """Any patterns: the odds of each against being complete, given the columns that it observes.

    Each of the commonest patterns has a model and a term. The rare ones are pooled in a last term, with constant odds
    unless it `models_pool`. Then more of them are pooled, and a model sees the columns that they all observe.

    Attributes
    ----------
    modelled : ndarray of shape (n_terms - 1,)
        The patterns that have a term of their own.
    term_of : ndarray of shape (n_patterns + 1,)
        Each pattern's term, then -1 for being complete.
    masks : ndarray of bool, shape (n_terms, n_columns)
        The columns that each term's model does not see.
    rare_weight : ndarray of shape (n_patterns,)
        The total weight of each pattern's rows, or 0 if it has a term of its own.
    shares : ndarray of shape (n_terms,)
        Each term's share of the incomplete rows.
    """

    def __init__(
        self, subjects: Subjects, model: PropensityOption, scaling: Scaling, seed: int, models_pool: bool
    ) -> None:
        patterns = subjects.patterns
        self.scaling = scaling
        commonest = np.argsort(-patterns.counts[:-1], kind="stable")[:MODELLED_PATTERNS]
        least_rows = ADAPTIVE_PATTERN_ROWS if models_pool else PROPENSITY_LEAST_ROWS
        self.modelled = commonest[patterns.counts[commonest] >= least_rows]
        pool = len(self.modelled)
        self.term_of = np.append(np.full(len(patterns.masks), pool), -1)
        self.term_of[self.modelled] = np.arange(pool)
        is_rare = self.term_of[:-1] == pool
        self.masks = np.vstack([patterns.masks[self.modelled], patterns.masks[is_rare].any(axis=0)])

        pattern_weight = np.bincount(patterns.index, subjects.weight, len(patterns.masks) + 1)[:-1]
        self.rare_weight = pattern_weight * is_rare
        term_weight = np.bincount(self.term_of[:-1], pattern_weight, pool + 1)
        self.shares = term_weight / max(term_weight.sum(), 1e-300)

        Z = scaling(subjects.X)
        complete = patterns.complete
        self.models: list[PropensityModel] = []
        for term, mask in enumerate(self.masks):
            rows = complete | (self.term_of[patterns.index] == term)
            columns, signs = _predictors(subjects, Z, rows, mask)
            kind = model if term < pool or models_pool else ConstantPropensity()
            self.models.append(fit_propensity(kind, columns, signs, complete[rows], subjects.weight[rows], seed))

    def _odds(self, subjects: Subjects, Z: np.ndarray, rows: np.ndarray, term: int) -> np.ndarray:
        """A term's odds against being complete, as if all the gaps were of that term; shape (n_marked_rows,).

        Each is floored on its own. A floor on their sum would depend on columns that a pattern lacks, and a right
        imputer could not undo it.
        """
        probability = self.models[term].predict_propensity(*_predictors(subjects, Z, rows, self.masks[term]))
        return (1 / np.maximum(probability, LEAST_PROPENSITY) - 1) / max(self.shares[term], LEAST_PROPENSITY)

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
        odds = np.zeros((len(subjects), len(self.shares)))
        for term in np.flatnonzero(self.shares).tolist():
            odds[complete, term] = self._odds(subjects, Z, complete, term)
        corrections = CorrectionWeights(low=np.ones_like(odds), high=1 + odds, share=complete[:, None] * self.shares)
        propensity = np.where(complete, 1 / (1 + odds @ self.shares), np.nan)
        return corrections, propensity

    def unchecked(self, subjects: Subjects, floor: float) -> np.ndarray:
        """The share of each row's imputations that the floor leaves uncorrected, shape (n_rows,)."""
        Z = self.scaling(subjects.X)
        own_term = self.term_of[subjects.patterns.index]
        odds = np.zeros(len(subjects))
        for term in np.flatnonzero(self.shares).tolist():
            odds[own_term == term] = self._odds(subjects, Z, own_term == term, term)
        return CorrectionWeights(low=np.ones_like(odds), high=1 + odds, share=own_term >= 0).share_lost(floor)

    def patterns_of(self, terms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The pattern of each term, shape (n_copies,). The pooled term draws a rare pattern by its weight."""
        patterns = np.append(self.modelled, -1)[terms]
        pooled = terms == len(self.modelled)
        if pooled.any():
            probabilities = self.rare_weight / self.rare_weight.sum()
            patterns[pooled] = rng.choice(len(probabilities), pooled.sum(), p=probabilities)
        return patterns
