"""The weighted sample: all that a learner needs to know of a table with gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from drkm4mc.missing.corrections import LEAST_PROPENSITY, CorrectionWeights, Crossing, Nested
from drkm4mc.missing.imputers import Drawer, draw_valid, fit_imputer
from drkm4mc.missing.methods import Method
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.scaling import Scaling
from drkm4mc.parallel import blocks, with_progress

_BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class WeightedSample:
    """Complete points, each from one subject, whose signed weights are known for any propensity floor.

    A subject's *anchors* are its observed point or, if it has gaps, its imputed copies. `anchor` is a
    point's share of those, and 0 for the *correction* copies, whose weights are minus `corrections`.
    `propensity` and `subject_weight` are by subject; the rest is by point.
    """

    method: Method
    X: np.ndarray
    y: np.ndarray
    subject: np.ndarray
    imputed: np.ndarray
    anchor: np.ndarray
    corrections: CorrectionWeights
    propensity: np.ndarray
    subject_weight: np.ndarray

    def weights(self, floor: float) -> np.ndarray:
        """Signed weights, before `subject_weight`. A subject's doubly robust weights sum to 1."""
        if not self.method.uses_propensity:
            return np.full(len(self.y), self.subject_weight.sum() / (self.subject_weight[self.subject].sum() or 1))
        if not self.method.uses_imputer:
            return 1 / np.maximum(self.propensity[self.subject], floor)
        copies, lost = self.anchor == 0, self.corrections.at(floor)
        gained = np.bincount(self.subject[copies], lost, len(self.propensity))
        weights = self.anchor * (1 + gained[self.subject])
        weights[copies] = -lost
        return weights

    def floored_propensity(self, floor: float) -> np.ndarray:
        """Each subject's propensity after the floor: for a complete row, one over its point's weight."""
        after = np.maximum(self.propensity, floor)
        if self.method.uses_imputer:
            after[self.subject[~self.imputed]] = 1 / self.weights(floor)[~self.imputed]
        return after

    def shares(self, floor: float) -> np.ndarray:
        """Signed weights that turn losses at the points into an estimate of the mean loss."""
        return self.weights(floor) * self.subject_weight[self.subject] / self.subject_weight.sum()


def rows_for_models(subjects: Subjects, rng: np.random.Generator) -> Subjects:
    """The stratified sample that the nuisance models learn from: 50,000 rows, or fewer of over 100 columns."""
    return subjects.at_most(min(50_000, 5_000_000 // subjects.X.shape[1]), rng)


def most_points(subjects: Subjects, m: int) -> int:
    """The size of a sample with m copies for each imputation, if no correction vanishes."""
    patterns = subjects.patterns
    complete = int(patterns.complete.sum())
    corrected = int(np.count_nonzero(patterns.index)) if patterns.nested else complete
    return complete + m * (len(subjects) - complete + corrected)


class Nuisance:
    """The propensity and imputation models of one method, fitted on some subjects and applied to any."""

    def __init__(
        self,
        method: Method,
        subjects: Subjects,
        propensity: Any,
        imputer: Any,
        m: int,
        rng: np.random.Generator,
        fitted: Drawer | None = None,
    ) -> None:
        self.method, self.m = method, m
        subjects, seed = rows_for_models(subjects, rng), int(rng.integers(2**31))
        self.imputer: Drawer | None = None
        self.response: Nested | Crossing | None = None
        if method.uses_propensity and len(subjects.patterns.masks):
            if method.uses_imputer or subjects.propensity is None:
                construction = Nested if subjects.patterns.nested else Crossing
                self.response = construction(subjects, propensity, Scaling.fit(subjects.X, subjects.weight), seed)
            if method.uses_imputer:
                self.imputer = fitted or fit_imputer(imputer, subjects, seed)

    def sample(
        self, subjects: Subjects, floors: Sequence[float], rng: np.random.Generator, label: str | None = None
    ) -> WeightedSample:
        """Draw one sample that serves all of `floors`."""
        size, p = most_points(subjects, 0 if self.imputer is None else self.m), subjects.X.shape[1]
        X, subject, anchor = np.empty((size, p)), np.empty(size, np.intp), np.empty(size)
        propensity, amounts, filled = np.ones(len(subjects)), [np.empty((3, 0))], 0
        if self.method.uses_propensity and not self.method.uses_imputer and subjects.propensity is not None:
            propensity = np.maximum(subjects.propensity, LEAST_PROPENSITY)
        parts = blocks(len(subjects), _BLOCK_CELLS // (self.m * p + 200))
        for block in with_progress(iter(parts), len(parts), label):
            part = subjects.take(block)
            complete = part.patterns.complete
            pieces = [(np.flatnonzero(complete), part.X[complete][:, None], 1.0)]
            if self.response is not None:
                escaped, propensity[block] = self.response.corrections(part)
                if self.imputer is not None:
                    rows, copies, own = self._corrections(part, escaped, floors, rng)
                    amounts.append(own)
                    imputed = self._draw(part, part.X[~complete], part.y[~complete], self.m, rng)
                    pieces += [(np.flatnonzero(~complete), imputed, 1 / self.m), (rows, copies, 0.0)]
            for rows, points, share in pieces:
                target = slice(filled, filled + points.shape[0] * points.shape[1])
                X[target], anchor[target] = points.reshape(-1, p), share
                subject[target], filled = np.repeat(rows + block.start, points.shape[1]), target.stop
        subject, anchor = subject[:filled], anchor[:filled]
        return WeightedSample(
            self.method,
            X[:filled],
            subjects.y[subject],
            subject,
            (anchor == 0) | ~subjects.patterns.complete[subject],
            anchor,
            CorrectionWeights(*np.hstack(amounts)),
            propensity,
            subjects.weight,
        )

    def _draw(self, part: Subjects, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        if self.imputer is None or len(X) == 0:
            return np.empty((0, m, X.shape[1]))
        return draw_valid(self.imputer, X, y, m, part.groups, rng)

    def _corrections(
        self, part: Subjects, amounts: CorrectionWeights, floors: Sequence[float], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that need correcting, m redrawn copies of each, and the copies' low, high and share.

        Each copy takes one of the patterns that its row escaped, with a chance in proportion to that
        pattern's amount (averaged over the floors), so the sample does not grow with the patterns.
        """
        assert self.response is not None
        chance = np.zeros_like(amounts.share)
        for floor in floors:
            mass = amounts.at(floor)
            chance += mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-300)
        rows, m, masks = np.flatnonzero(chance.any(axis=1)), self.m, part.patterns.masks
        chance = chance[rows] / chance[rows].sum(axis=1, keepdims=True)
        if len(masks) == 1:
            terms = np.zeros((len(rows), m), np.intp)
            copies = self._draw(part, np.where(masks[0], np.nan, part.X[rows]), part.y[rows], m, rng)
        else:
            total = np.cumsum(chance, axis=1)
            spots = (np.arange(m) + rng.random((len(rows), 1))) / m * total[:, -1:]
            terms = (spots[:, :, None] >= total[:, None, :-1]).sum(axis=2)
            each = np.repeat(rows, m)
            masked = np.where(masks[self.response.patterns_of(terms.ravel(), rng)], np.nan, part.X[each])
            copies = self._draw(part, masked, part.y[each], 1, rng).reshape(len(rows), m, masks.shape[1])
        own = [np.take_along_axis(a[rows], terms, axis=1) for a in (amounts.low, amounts.high, amounts.share)]
        own[2] = own[2] / (m * np.take_along_axis(chance, terms, axis=1))
        return rows, copies, np.reshape(own, (3, -1))
