"""The terms of the learnt kernel, before any label is seen.

    k(x, x′) = amplitude · Matérn(Σ wⱼ (xⱼ - x′ⱼ)²) + Σ uⱼ xⱼ x′ⱼ + Σ vⱼ Σ stepsⱼ(x) stepsⱼ(x′)

The first term finds interactions. The others are additive: a straight line and a staircase in each column.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from drkm4mc.learners.default.kernel.arithmetic import fill_steps

STEPS_PER_COLUMN = (9, 27)  # finer additive shapes against time
ROWS_PER_STEP = 80  # sets their number within those: sharp thresholds against noise
MOST_STEPS = 300  # in all, so that a wide table has fewer in each column, and a very wide one none
STEP_REACH = 2.1  # the outermost step, in standard deviations
STEP_SHARPNESS = 2.0  # over their spacing: thresholds against smooth curves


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
    def fit(cls, inputs: np.ndarray, is_graded: np.ndarray) -> Self:
        """Evenly spaced steps in the inputs marked `is_graded`, leaving out those that split the rows no further."""
        graded = np.flatnonzero(is_graded)
        n_supported = int(np.clip(len(inputs) // ROWS_PER_STEP, *STEPS_PER_COLUMN))
        n_each = min(n_supported, MOST_STEPS // max(1, len(graded)))
        positions = np.linspace(-STEP_REACH, STEP_REACH, n_each if n_each > 2 else 0)
        rows_below = (inputs[:, graded, None] < positions).sum(axis=0)
        is_new = (np.diff(rows_below, axis=1, prepend=0) > 0) & (rows_below < len(inputs))
        column, step = np.nonzero(is_new)
        height = 1 / np.sqrt(is_new.sum(axis=1)[column])
        sharpness = STEP_SHARPNESS * n_each / (2 * STEP_REACH)
        uncentred = cls(graded[column], positions[step], height, np.zeros(len(step)), sharpness)
        return replace(uncentred, mean=uncentred(inputs).mean(axis=0, dtype=float))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The steps of each row, shape (n_rows, n_steps), in the precision of `inputs`."""
        values = np.take(inputs, self.source, axis=1, mode="clip")  # twice as fast as checking
        settings = (array.astype(values.dtype, copy=False) for array in (self.position, self.height, self.mean))
        fill_steps(values, *settings, self.sharpness)
        return values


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

    def additive(self, inputs: np.ndarray) -> np.ndarray:
        """The inputs themselves, then their steps: shape (n_rows, n_inputs + n_steps)."""
        return np.concatenate([inputs, self.steps(inputs)], axis=1)
