"""The functions that a learnt machine is a sum of: kernels at drawn centres, lines and steps. None is a row."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import qr

from drkm4mc.learners.default.kernel.ard import ArdWeights, Examples
from drkm4mc.learners.default.kernel.arithmetic import matern
from drkm4mc.learners.default.kernel.terms import Lines, Steps, Terms
from drkm4mc.learners.numerics.factorising import inverse_of_lower, lower_factor
from drkm4mc.parallel import SAMPLE_BLOCK_CELLS, blocks
from drkm4mc.tables.people import People

CENTRE_NEIGHBOURS = 12  # the people mixed into a centre. More hide each better, and lie further from the data
CENTRE_NOISE = 0.1  # the standard deviation of the noise that is added to each centre, for the same purpose
CENTRE_JITTER = 1e-4  # added to the diagonal of the kernel among the centres, so that single precision can invert it
MOST_ADDITIVE_AXES = 500  # a wide table's additive features are projected on this many. Time grows as the square
INTERCEPT_SPREAD = 10.0  # the standard deviation of the intercept's prior, which leaves it all but free
BASIS_BLOCK_CELLS = 2**17  # features are computed in blocks of this many, which fit in the processor's cache


@dataclass(frozen=True)
class Basis:
    """The raw features: the Matérn kernel at each centre, the inputs, the steps, the lines, and 1.

    Attributes
    ----------
    scales : ndarray of shape (n_inputs,)
    centres : ndarray of shape (n_centres, n_inputs)
        Already multiplied by `scales`.
    """

    scales: np.ndarray
    centres: np.ndarray
    steps: Steps
    lines: Lines

    @classmethod
    def linear(cls, n_inputs: int) -> "Basis":
        """The inputs and 1 alone."""
        return cls(np.zeros(n_inputs), np.empty((0, n_inputs)), Steps.none(), Lines.none())

    @property
    def first_line(self) -> int:
        return len(self.centres) + len(self.scales) + len(self.steps.source)

    def __len__(self) -> int:
        return self.first_line + len(self.lines.source) + 1

    @property
    def block_rows(self) -> int:
        return max(16, BASIS_BLOCK_CELLS // len(self))

    @property
    def task_rows(self) -> int:
        """Enough rows to be worth a thread's while."""
        return max(self.block_rows, SAMPLE_BLOCK_CELLS // len(self))

    def in_double_precision(self) -> "Basis":
        return Basis(self.scales.astype(float), self.centres.astype(float), self.steps, self.lines)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Shape (n_rows, n_features), in the precision of `inputs`."""
        one = np.ones((len(inputs), 1), inputs.dtype)
        return np.concatenate([self._kernels(inputs), inputs, self.steps(inputs), self.lines(inputs), one], axis=1)

    def combine(self, inputs: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """`self(inputs) @ coef`, without joining the features."""
        starts = [len(self.centres), len(self.centres) + len(self.scales), self.first_line, -1]
        of_centres, of_inputs, of_steps, of_lines, intercept = np.split(coef.astype(inputs.dtype, copy=False), starts)
        values = self._kernels(inputs) @ of_centres
        values += inputs @ of_inputs
        values += self.steps(inputs) @ of_steps
        values += self.lines(inputs) @ of_lines
        return values + intercept

    def _kernels(self, inputs: np.ndarray) -> np.ndarray:
        scales, centres = (array.astype(inputs.dtype, copy=False) for array in (self.scales, self.centres))
        return matern(inputs * scales, centres)


@dataclass(frozen=True)
class LearntFunction:
    """Values on a basis. `coef` has the shape (n_features, n_functions), the intercept last."""

    basis: Basis
    coef: np.ndarray

    @cached_property
    def is_constant(self) -> bool:
        return not self.coef[:-1].any()

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        values = np.empty((len(inputs), self.coef.shape[1]))
        for block in blocks(len(inputs), self.basis.block_rows):
            values[block] = self.basis.combine(inputs[block], self.coef)
        return values


class Prior(NamedTuple):
    """The map from coordinates, whose squares sum to ‖f‖², to the coefficients of a `Basis`.

    Attributes
    ----------
    whiten : ndarray of shape (n_centres, n_centres)
    scales : ndarray of shape (n_additive,)
    axes : ndarray of shape (n_additive, n_axes) or None
        The directions that are kept, where there are more additive features than are worth solving for.
    """

    whiten: np.ndarray
    scales: np.ndarray
    axes: np.ndarray | None

    @property
    def size(self) -> int:
        return len(self.whiten) + (len(self.scales) if self.axes is None else self.axes.shape[1]) + 1

    def of_constant(self, values: np.ndarray) -> np.ndarray:
        """The coordinates of the function that has these `values` everywhere, shape (size, n_functions)."""
        return np.vstack([np.zeros((self.size - 1, len(values))), values / INTERCEPT_SPREAD])

    def to_coefficients(self, coordinates: np.ndarray) -> np.ndarray:
        """From shape (size, n_functions) to (n_features, n_functions)."""
        at_centres, additive, constant = np.split(coordinates.astype(np.float32), [len(self.whiten), -1])
        if self.axes is not None:
            additive = self.axes @ additive
        return np.vstack([self.whiten @ at_centres, self.scales[:, None] * additive, INTERCEPT_SPREAD * constant])

    def whitened(self, features: np.ndarray) -> np.ndarray:
        """From raw features, shape (n_rows, n_features), to those of the coordinates, shape (n_rows, size)."""
        at_centres, additive, constant = np.split(features, [len(self.whiten), -1], axis=1)
        additive = additive * self.scales
        if self.axes is not None:
            additive = additive @ self.axes
        return np.hstack([at_centres @ self.whiten, additive, INTERCEPT_SPREAD * constant])


def make_basis(
    terms: Terms, weights: ArdWeights, rows: Examples, loo_error: np.ndarray, n_centres: int, rng: np.random.Generator
) -> tuple[Basis, Prior]:
    """Draw the centres, and find the prior that makes the basis stand for the kernel (Nyström's method)."""
    scales = weights.matern_scales(terms).astype(np.float32)
    centres = _draw_centres(rows, scales, loo_error, n_centres, rng)
    among_centres = matern(centres.astype(float), centres.astype(float))
    among_centres.flat[:: len(centres) + 1] += CENTRE_JITTER
    whiten = inverse_of_lower(lower_factor(among_centres)).T * np.sqrt(weights.amplitude)

    additive_scales = weights.additive_scales(terms).astype(np.float32)
    axes = (
        _leading_axes(terms.additive(rows.inputs) * additive_scales) if _is_wide(additive_scales, rows.inputs) else None
    )
    return Basis(scales, centres, terms.steps, terms.lines), Prior(whiten.astype(np.float32), additive_scales, axes)


def linear_prior(inputs: np.ndarray) -> Prior:
    """For `Basis.linear`: a plain ridge."""
    scales = np.ones(inputs.shape[1], np.float32)
    return Prior(np.empty((0, 0), np.float32), scales, _leading_axes(inputs) if _is_wide(scales, inputs) else None)


def _draw_centres(
    rows: Examples, scales: np.ndarray, loo_error: np.ndarray, n_centres: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws from normal fits to small neighbourhoods in one stratum, more of them where the outcome is hard.

    Each mixes a dozen people at random and adds noise, so no one can be read from it. A stratum with fewer rows
    borrows neighbours from the others.
    """
    n_rows, n_inputs = rows.inputs.shape
    stratum = rows.stratum
    stratum_total = np.bincount(stratum, loo_error + 1e-9)
    probability = (loo_error + 1e-9) / stratum_total[stratum] * np.sqrt(np.bincount(stratum))[stratum]
    anchors = rng.choice(n_rows, n_centres, p=probability / probability.sum())

    scaled = rows.inputs * scales
    nearness = matern(scaled[anchors], scaled) + (stratum[anchors, None] == stratum)
    neighbours = _nearest_people(nearness, People.of(rows.cluster))
    n_neighbours = neighbours.shape[1]
    departures = rng.standard_normal(neighbours.shape, np.float32) / np.float32(np.sqrt(n_neighbours))
    mixture = departures - departures.mean(axis=1, keepdims=True) + 1 / n_neighbours

    centres = CENTRE_NOISE * scales * rng.standard_normal((n_centres, n_inputs), np.float32)
    for neighbour, share in zip(neighbours.T, mixture.T, strict=True):
        centres += share[:, None] * scaled[neighbour]
    return centres


def _nearest_people(nearness: np.ndarray, people: People) -> np.ndarray:
    """One row of each of the people nearest each anchor, from `nearness` of the shape (n_anchors, n_rows)."""
    n_neighbours = min(CENTRE_NEIGHBOURS, people.n_people)
    if not people.are_grouped:
        return np.argpartition(-nearness, n_neighbours - 1, axis=1)[:, :n_neighbours]
    nearest_first = np.argsort(-nearness, axis=1)
    return np.array([rows[~pd.Index(people.person[rows]).duplicated()][:n_neighbours] for rows in nearest_first])


def _is_wide(scales: np.ndarray, inputs: np.ndarray) -> bool:
    """Whether fewer axes would save more than it costs to find them."""
    return len(scales) > 1.5 * min(len(inputs), MOST_ADDITIVE_AXES)


def _leading_axes(features: np.ndarray) -> np.ndarray:
    """Orthonormal directions that hold all of the rows' features, or the leading part of them."""
    if len(features) > MOST_ADDITIVE_AXES:
        probes = np.random.default_rng(0).standard_normal((features.shape[1], MOST_ADDITIVE_AXES), np.float32)
        features = (features @ probes).T @ features
    return qr(features.T, mode="economic", check_finite=False)[0]
