"""Fitting a method's propensity and imputation models, and drawing a weighted sample with them."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from drkm4mc.missing.imputation.drawing import Drawer, draw_given, systematic_choices
from drkm4mc.missing.imputation.imputers import Imputer, fit_imputer
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.corrections import (
    LEAST_PROPENSITY,
    MODELLED_PATTERNS,
    CorrectionWeights,
    Crossing,
    Nested,
)
from drkm4mc.missing.weighting.methods import Method
from drkm4mc.missing.weighting.propensity import PROPENSITY_PRODUCTS, PropensityOption
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.parallel import SAMPLE_BLOCK_CELLS, blocks, with_progress
from drkm4mc.tables.scaling import Scaling

SEARCH_LEAST_ROWS = 100  # however tight the memory
SAMPLE_ROW_OVERHEAD_CELLS = 200  # counted for each row of a block besides its copies: memory against more blocks
NUISANCE_ROWS = 50_000  # they learn from a sample of this many rows, beyond which more gains nothing
NUISANCE_CELLS = 5_000_000  # or of this many cells
NUISANCE_COMPLETE_SHARE = 0.1  # of that sample is kept for scarce complete rows, which tell most: uneven weights
NUISANCE_LEAST_ROWS = 1000  # however wide the table


def rows_within(memory: float, subjects: Subjects) -> float:
    """How many rows the nuisance models can work on at a time, in half of `memory` bytes."""
    n_columns = subjects.X.shape[1]
    n_functions = subjects.outcome.loss.n_functions
    n_terms = n_columns + n_functions + min(n_columns * n_functions, PROPENSITY_PRODUCTS)
    n_patterns = min(len(subjects.patterns.masks), MODELLED_PATTERNS)
    return max(SEARCH_LEAST_ROWS, memory / 2 / (32 * n_terms + 64 * n_columns + 64 * n_patterns))


def rows_for_models(subjects: Subjects, rng: np.random.Generator, memory: float = np.inf) -> Subjects:
    """The stratified sample that the nuisance models learn from. A wide table, or little memory, gives fewer rows."""
    usual = np.clip(NUISANCE_CELLS // subjects.X.shape[1], NUISANCE_LEAST_ROWS, NUISANCE_ROWS)
    return subjects.at_most(int(min(usual, rows_within(memory, subjects))), rng, NUISANCE_COMPLETE_SHARE)


class CopyCounts(NamedTuple):
    """How many copies are drawn of a row with gaps, and of a row that is corrected."""

    imputed: int
    corrected: int


def most_points(subjects: Subjects, copies: CopyCounts) -> int:
    """The size of a sample, if no correction vanishes."""
    patterns = subjects.patterns
    n_complete = int(patterns.complete.sum())
    n_incomplete = len(subjects) - n_complete
    # Under drop-out, every row that passed the first stage is corrected.
    n_corrected = int(np.count_nonzero(patterns.index)) if patterns.nested else n_complete
    return n_complete + copies.imputed * n_incomplete + copies.corrected * n_corrected


class _Points:
    """A sample's points so far, in arrays that are allocated once so that a large sample is never copied."""

    def __init__(self, capacity: int, n_columns: int) -> None:
        self.X = np.empty((capacity, n_columns))
        self.subject = np.empty(capacity, np.intp)
        self.anchor = np.empty(capacity)
        self.count = 0

    def add(self, subject: np.ndarray, copies: np.ndarray, anchor: float) -> None:
        """Append `copies`, shape (n_rows, n_copies, n_columns), of the rows `subject`, shape (n_rows,)."""
        n_rows, n_copies, n_columns = copies.shape
        added = slice(self.count, self.count + n_rows * n_copies)
        self.X[added] = copies.reshape(-1, n_columns)
        self.subject[added] = np.repeat(subject, n_copies)
        self.anchor[added] = anchor
        self.count = added.stop


class Nuisance:
    """The propensity and imputation models of one method, fitted on some subjects and applied to any.

    Parameters
    ----------
    method : Method
    subjects : Subjects
    propensity : str, PropensityModel or scikit-learn classifier
    imputer : str or Imputer
    copies : CopyCounts
    rng : Generator
    fitted : Drawer, optional
        Used as it is, in place of fitting `imputer`.
    memory : float, optional
        The bytes that the work may take, besides the sample.
    models_pool : bool, default=False
        As in `Crossing`.

    Attributes
    ----------
    missingness : Nested, Crossing or None
        The propensity models of the patterns.
    imputer : Drawer or None
        Either is None if the method or the table has no need of it.
    """

    def __init__(
        self,
        method: Method,
        subjects: Subjects,
        propensity: PropensityOption,
        imputer: str | Imputer,
        copies: CopyCounts,
        rng: np.random.Generator,
        fitted: Drawer | None = None,
        memory: float = np.inf,
        models_pool: bool = False,
    ) -> None:
        self.method = method
        self.copies = copies
        self.memory = memory
        self.imputer_option = imputer
        self.missingness: Nested | Crossing | None = None
        self.imputer: Drawer | None = None

        subjects = rows_for_models(subjects, rng, memory)
        seed = int(rng.integers(2**31))
        if not method.uses_propensity or len(subjects.patterns.masks) == 0:
            return
        if method.uses_imputer or subjects.propensity is None:
            scaling = Scaling.fit(subjects.X, subjects.weight)
            if subjects.patterns.nested:
                self.missingness = Nested(subjects, propensity, scaling, seed)
            else:
                self.missingness = Crossing(subjects, propensity, scaling, seed, models_pool)
        if method.uses_imputer:
            self.imputer = fitted or fit_imputer(imputer, subjects, seed)

    def with_imputer_from(self, subjects: Subjects, copies: CopyCounts, rng: np.random.Generator) -> Self:
        """For a fold, whose imputer would leak the held-out outcomes if it had seen them."""
        for_fold = copy(self)
        for_fold.copies = copies
        if self.imputer is not None:
            modelled = rows_for_models(subjects, rng, self.memory)
            for_fold.imputer = fit_imputer(self.imputer_option, modelled, int(rng.integers(2**31)))
        return for_fold

    def completed(self, subjects: Subjects, rng: np.random.Generator) -> np.ndarray:
        """The subjects' X with one draw in each gap."""
        rows = np.flatnonzero(~subjects.patterns.complete)
        X = subjects.X.copy()
        X[rows] = self._impute(X[rows], subjects, rows, 1, rng)[:, 0]
        return X

    def sample(
        self, subjects: Subjects, floors: Sequence[float], rng: np.random.Generator, label: str | None = None
    ) -> WeightedSample:
        """Draw one sample that serves all of `floors`, in the units of `subjects.X`.

        Each block of rows gives its complete rows, then its imputed copies, then its correction copies.
        `label` names the progress bar.
        """
        n_columns = subjects.X.shape[1]
        m = self.copies.imputed
        points = _Points(most_points(subjects, CopyCounts(0, 0) if self.imputer is None else self.copies), n_columns)
        propensity = self._unmodelled_propensity(subjects)
        copy_weights = []

        cells_per_row = m * n_columns + SAMPLE_ROW_OVERHEAD_CELLS
        block_rows = min(SAMPLE_BLOCK_CELLS // cells_per_row, rows_within(self.memory / 2, subjects))
        row_blocks = blocks(len(subjects), int(block_rows))
        for block in with_progress(iter(row_blocks), len(row_blocks), label):
            part = subjects.take(block)
            complete = np.flatnonzero(part.patterns.complete)
            points.add(block.start + complete, part.X[complete][:, None], anchor=1.0)

            if self.missingness is None:
                continue
            corrections, block_propensity = self.missingness.corrections(part)
            propensity[block] = block_propensity

            if self.imputer is None:
                continue
            corrected, correction_copies, weights = self._draw_corrections(part, corrections, floors, rng)
            incomplete = np.flatnonzero(~part.patterns.complete)
            imputed_copies = self._impute(part.X[incomplete], part, incomplete, m, rng)
            points.add(block.start + incomplete, imputed_copies, anchor=1 / m)
            points.add(block.start + corrected, correction_copies, anchor=0.0)
            copy_weights.append(weights)

        subject = points.subject[: points.count]
        anchor = points.anchor[: points.count]
        return WeightedSample(
            method=self.method,
            X=points.X[: points.count],
            y=subjects.y[subject],
            subject=subject,
            imputed=(anchor == 0) | ~subjects.patterns.complete[subject],
            anchor=anchor,
            corrections=CorrectionWeights.concatenate(copy_weights),
            propensity=propensity,
            subject_weight=subjects.weight,
        )

    def unchecked(self, subjects: Subjects, floor: float) -> np.ndarray:
        """The share of each row's imputations that the floor leaves uncorrected, shape (n_rows,)."""
        if self.missingness is None or floor == 1:
            return 1.0 - subjects.patterns.complete
        parts = blocks(len(subjects), SAMPLE_BLOCK_CELLS // (subjects.X.shape[1] + SAMPLE_ROW_OVERHEAD_CELLS))
        return np.concatenate([self.missingness.unchecked(subjects.take(part), floor) for part in parts])

    def _unmodelled_propensity(self, subjects: Subjects) -> np.ndarray:
        """The propensities where no model gives them, shape (n_rows,): WCC's known values, or else 1."""
        weighted_complete_case = self.method.uses_propensity and not self.method.uses_imputer
        if weighted_complete_case and subjects.propensity is not None:
            return np.maximum(subjects.propensity, LEAST_PROPENSITY)
        return np.ones(len(subjects))

    def _impute(
        self, X: np.ndarray, subjects: Subjects, rows: np.ndarray, m: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Completed copies of X, whose outcomes are those of the subjects' `rows`; shape (n_rows, m, n_columns)."""
        assert self.imputer is not None
        if len(X) == 0:  # an imputer is never handed an empty table
            return np.empty((0, m, X.shape[1]))
        return draw_given(self.imputer, X, subjects.outcome, subjects.y[rows], m, subjects.categories, rng)

    def _draw_corrections(
        self, subjects: Subjects, corrections: CorrectionWeights, floors: Sequence[float], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, CorrectionWeights]:
        """Mask and redraw m copies of each row that needs correcting.

        Each copy takes one of the patterns that its row escaped, with a chance in proportion to that
        pattern's weight (averaged over the floors), so the sample does not grow with the patterns.

        Returns
        -------
        rows : ndarray of shape (n_corrected,)
        copies : ndarray of shape (n_corrected, m, n_columns)
        weights : CorrectionWeights of shape (n_corrected * m,)
        """
        assert self.missingness is not None
        m = self.copies.corrected
        masks = subjects.patterns.masks
        rows, probabilities = _term_probabilities(corrections, floors)
        if len(masks) == 1:
            # A row's copies all have one pattern, so they can be drawn together, and stratified.
            terms = np.zeros((len(rows), m), np.intp)
            masked = np.where(masks[0], np.nan, subjects.X[rows])
            copies = self._impute(masked, subjects, rows, m, rng)
        else:
            terms = systematic_choices(probabilities, m, rng)
            patterns = self.missingness.patterns_of(terms.ravel(), rng)
            row_of_copy = np.repeat(rows, m)
            masked = np.where(masks[patterns], np.nan, subjects.X[row_of_copy])
            copies = self._impute(masked, subjects, row_of_copy, 1, rng)
            copies = copies.reshape(len(rows), m, masks.shape[1])
        return rows, copies, _weights_of_copies(corrections, rows, terms, probabilities)


def _term_probabilities(corrections: CorrectionWeights, floors: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that some floor corrects, and the chance that a copy of one takes each term.

    Returns
    -------
    rows : ndarray of shape (n_corrected,)
    probabilities : ndarray of shape (n_corrected, n_terms)
    """
    summed_shares = np.zeros_like(corrections.share)
    for floor in floors:
        weights = corrections.at(floor)
        summed_shares += weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    rows = np.flatnonzero(summed_shares.any(axis=1))
    summed_shares = summed_shares[rows]
    return rows, summed_shares / summed_shares.sum(axis=1, keepdims=True)


def _weights_of_copies(
    corrections: CorrectionWeights, rows: np.ndarray, terms: np.ndarray, probabilities: np.ndarray
) -> CorrectionWeights:
    """Give each copy its term's weight over the expected number of copies with that term, which leaves no bias."""
    m = terms.shape[1]
    expected_copies = m * np.take_along_axis(probabilities, terms, axis=1)
    chosen = (rows[:, None], terms)
    return CorrectionWeights(
        low=corrections.low[chosen].ravel(),
        high=corrections.high[chosen].ravel(),
        share=(corrections.share[chosen] / expected_copies).ravel(),
    )
