"""The terms of the learnt kernel, before any label is seen.

    k(x, x′) = amplitude · Matérn(Σ wⱼ (zⱼ - z′ⱼ)²) + Σ uⱼ zⱼ z′ⱼ + Σ vⱼ Σ stepsⱼ(z) stepsⱼ(z′) + Σ tⱼ xⱼ x′ⱼ

Here z is the robust score of x. The first term finds interactions. The others are additive: for each column a line in
its score, a staircase, and a line in its own units.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from drkm4mc.learners.default.kernel.arithmetic import fill_steps
from drkm4mc.tables.warping import Warping

STEPS_PER_COLUMN = 14  # more give finer additive shapes, and cost time
MOST_STEPS = 240  # the most in all, so that a wide table has fewer in each column, and a very wide one none


@dataclass(frozen=True)
class Steps:
    """Soft steps height · tanh(sharpness · (x - position)), centred on the training rows.

    Attributes
    ----------
    source : ndarray of shape (n_steps,)
        The input that each reads.
    position, height, mean : ndarray of shape (n_steps,)
    """

    source: np.ndarray
    position: np.ndarray
    height: np.ndarray
    mean: np.ndarray
    sharpness: float

    def __post_init__(self) -> None:
        if not self.source.shape == self.position.shape == self.height.shape == self.mean.shape:
            raise ValueError("The steps' arrays do not fit together.")  # compiled code trusts them

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, int), np.empty(0), np.empty(0), np.empty(0), 0.0)

    @classmethod
    def fit(cls, inputs: np.ndarray, is_graded: np.ndarray) -> Self:
        """Even steps within two standard deviations, in the inputs marked `is_graded`, where they split the rows."""
        graded = np.flatnonzero(is_graded)
        n_each = min(STEPS_PER_COLUMN, MOST_STEPS // max(1, len(graded)))
        positions = np.linspace(-2, 2, n_each if n_each > 2 else 0)
        rows_below = (inputs[:, graded, None] < positions).sum(axis=0)
        is_new = (np.diff(rows_below, axis=1, prepend=0) > 0) & (rows_below < len(inputs))
        column, step = np.nonzero(is_new)
        height = 1 / np.sqrt(is_new.sum(axis=1)[column])
        sharpness = n_each / 2  # so that each step takes about the distance to the next to rise
        uncentred = cls(graded[column], positions[step], height, np.zeros(len(step)), sharpness)
        return replace(uncentred, mean=uncentred(inputs).mean(axis=0, dtype=float))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The steps of each row, shape (n_rows, n_steps), in the precision of `inputs`."""
        values = np.take(inputs, self.source, axis=1, mode="clip")  # twice as fast as checking
        settings = (array.astype(values.dtype, copy=False) for array in (self.position, self.height, self.mean))
        fill_steps(values, *settings, self.sharpness)
        return values


@dataclass(frozen=True)
class Lines:
    """Some inputs in their columns' own units, standardised. `unwarping` maps those that `source` lists."""

    source: np.ndarray
    unwarping: Warping

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, int), Warping(np.empty((0, 3)), np.empty((0, 3))))

    @classmethod
    def fit(cls, observed: np.ndarray, warping: Warping) -> Self:
        """For the scores from this `warping` that have more than two values.

        They are standardised as `observed`, with NaN for gaps. Filled gaps would make a rare column's values look huge.
        """
        source = np.flatnonzero(warping.is_graded)
        knots, scores = warping.knots[source], warping.scores[source]
        extent = np.ptp(knots, axis=1, keepdims=True)
        values = (knots - knots[:, :1]) / np.where(extent > 0, extent, np.inf)  # from 0 to 1, so no square overflows
        in_own_units = Warping(scores, values)(observed[:, source])
        mean, deviation = np.nanmean(in_own_units, axis=0)[:, None], np.nanstd(in_own_units, axis=0)[:, None]
        return cls(source, Warping(scores, (values - mean) / np.where(deviation > 0, deviation, np.inf)))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Shape (n_rows, n_lines), in the precision of `inputs`."""
        return self.unwarping(inputs[:, self.source]).astype(inputs.dtype, copy=False)


@dataclass(frozen=True)
class Terms:
    """How the inputs make up the kernel.

    Attributes
    ----------
    group : ndarray of shape (n_inputs,)
        The inputs of one group, such as a category's indicators, share their weights.
    first_guess : ndarray of shape (n_groups,)
        Each group's share of the weight, before the labels have a say.
    """

    group: np.ndarray
    first_guess: np.ndarray
    steps: Steps
    lines: Lines

    def additive(self, inputs: np.ndarray) -> np.ndarray:
        """The inputs themselves, their steps, then their lines: shape (n_rows, n_additive)."""
        return np.concatenate([inputs, self.steps(inputs), self.lines(inputs)], axis=1)

    @cached_property
    def of_additive(self) -> tuple[np.ndarray, np.ndarray]:
        """The term, counted from 1, and the group of each of `additive`."""
        groups = [self.group, self.group[self.steps.source], self.group[self.lines.source]]
        return np.repeat([1, 2, 3], list(map(len, groups))), np.concatenate(groups)

    def in_own_units(self, inputs: np.ndarray) -> np.ndarray:
        """With each graded score replaced by its line."""
        replaced = inputs.copy()
        replaced[:, self.lines.source] = self.lines(inputs)
        return replaced
