"""A table's distribution, and averaging a function over what a row's gaps might hold without knowing its outcome."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from drkm4mc.missing.imputation.dense_normals import DenseNormals, stratified_noise
from drkm4mc.missing.imputation.drawing import to_valid_levels
from drkm4mc.missing.imputation.factors import FactorNormals
from drkm4mc.parallel import blocks, in_threads

COMPLETION_BLOCK_CELLS = 2**19  # in a block of work: memory against Python's overhead
COMPLETION_BLOCK_ROWS = 4096  # the most rows completed at a time: the processor's cache against Python's overhead
COMPLETION_NODES = 16  # for each stratum: the average's accuracy against time. Part of the saved format
NEGLIGIBLE_PROBABILITY = 1e-4  # a stratum less likely than this for a row is not visited. Part of the saved format


@cache
def _nodes() -> np.ndarray:
    """Fixed stand-ins for standard normal draws, shape (n_gaps, n_nodes): row j serves a row's j-th gap.

    They come in mirrored pairs, and start as normal quantiles with signs from a Hadamard matrix. Each
    eight rows are then made exactly uncorrelated, so the average is exact for a cubic in up to eight gaps.
    """
    n_pairs = COMPLETION_NODES // 2
    pair = np.arange(n_pairs)
    quantiles = ndtri((n_pairs + pair + 0.5) / COMPLETION_NODES)
    hadamard = (-1.0) ** np.bitwise_count(pair[:, None] & pair)
    squares = []
    for variant in range(4):  # arranged differently, so that the rows repeat only after four squares
        signs = np.roll(hadamard, variant, axis=0)
        arrangement = (pair * (1 + 2 * variant) + 3 * pair[:, None]) % n_pairs
        orthonormal, _ = np.linalg.qr((signs * quantiles[arrangement]).T)
        squares.append(orthonormal.T)
    nodes = np.vstack(squares) * np.sqrt(n_pairs)
    return np.hstack([nodes, -nodes])


class Completions(NamedTuple):
    """Some rows' completions, all equally likely, and the share of each row's average that they make up.

    Attributes
    ----------
    rows : ndarray of shape (n_some,)
    share : ndarray of shape (n_some,)
    points : ndarray of shape (n_some, n_nodes, n_columns)
    """

    rows: np.ndarray
    share: np.ndarray
    points: np.ndarray


@dataclass(frozen=True)
class Population(ABC):
    """The distribution of a table's rows in each stratum. It holds no row, so a fitted model can keep it."""

    normals: DenseNormals | FactorNormals

    @abstractmethod
    def modelled(self, X: np.ndarray) -> np.ndarray:
        """Encoded rows as `normals` takes them."""

    @abstractmethod
    def complete(self, X: np.ndarray, stratum: int, noise: np.ndarray) -> np.ndarray:
        """Draws in one stratum, shape (n_rows, n_draws, n_columns). `noise` has a row for each gap in `modelled`."""

    def with_prior(self, shares: np.ndarray) -> Self:
        return replace(self, normals=replace(self.normals, prior=shares))

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Stratified draws for each row given its stratum `y`, shape (n_rows, m, n_columns)."""
        row_of_gap, _ = np.nonzero(np.isnan(self.modelled(X)))
        noise = stratified_noise(len(row_of_gap), m, rng)
        drawn = np.empty((len(X), m, X.shape[1]))
        for stratum in np.unique(y):
            rows = y == stratum
            drawn[rows] = self.complete(X[rows], int(stratum), noise[rows[row_of_gap]])
        return drawn

    def complete_at(self, X: np.ndarray, stratum: int, nodes: np.ndarray) -> np.ndarray:
        """Completions in one stratum, shape (n_rows, n_nodes, n_columns). Row j of `nodes` serves a row's j-th gap."""
        return self.complete(X, stratum, _noise_at(nodes, np.isnan(self.modelled(X))))

    def completions(self, X: np.ndarray) -> Iterator[Completions]:
        """Fixed completions of rows in each likely stratum. Each row's shares sum to 1, and no row affects another."""
        Z = self.modelled(X)
        posterior = self.normals.posterior(Z)
        posterior[posterior < NEGLIGIBLE_PROBABILITY] = 0
        for stratum in np.flatnonzero(posterior.any(axis=0)):
            rows = np.flatnonzero(posterior[:, stratum])
            points = self.complete(X[rows], int(stratum), _noise_at(_nodes(), np.isnan(Z[rows])))
            yield Completions(rows, posterior[rows, stratum] / posterior[rows].sum(axis=1), points)


def _noise_at(nodes: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """A row of `nodes` for each gap, in reading order. They start again in a row with more gaps than that."""
    place_in_row = np.cumsum(gaps, axis=1) - 1
    return nodes[place_in_row[gaps] % len(nodes)]


@dataclass(frozen=True)
class NormalPopulation(Population):
    """A normal distribution of the encoded columns, with categories rounded to the nearest level.

    So are the numeric columns in `two_valued`, which has the two values of each.
    """

    normals: DenseNormals
    categories: tuple[slice, ...] = ()
    two_valued: dict[int, tuple[float, float]] = field(default_factory=dict)

    def modelled(self, X: np.ndarray) -> np.ndarray:
        return X

    def complete(self, X: np.ndarray, stratum: int, noise: np.ndarray) -> np.ndarray:
        points = self.normals.complete(X, stratum, noise)
        for column, (low, high) in self.two_valued.items():
            rows = np.isnan(X[:, column])
            points[rows, :, column] = np.where(points[rows, :, column] > (low + high) / 2, high, low)
        return to_valid_levels(points, self.categories)


def average_over_gaps(
    function: Callable[[np.ndarray], np.ndarray],
    X: np.ndarray,
    completion: Population,
    n_jobs: int | None = 1,
    block_rows: int = COMPLETION_BLOCK_ROWS,
    label: str | None = None,
    averaged: np.ndarray | None = None,
) -> np.ndarray:
    """`function` of each complete row, and its conditional mean for each row with gaps.

    Nothing is random and no row affects another, so a row gets the same value in any batch.

    Parameters
    ----------
    function : callable
        From complete points of shape (n_points, n_columns) to values of shape (n_points, n_outputs).
    X : ndarray of shape (n_rows, n_columns)
    completion : Population
    n_jobs : int or None, default=1
        The number of threads.
    block_rows : int, optional
        The most rows in a block of work.
    label : str, optional
        Names the progress bar.
    averaged : ndarray of bool, shape (n_rows, n_columns), optional
        The gaps to average over, if not all. `function` sees the others as NaN.

    Returns
    -------
    ndarray of shape (n_rows, n_outputs)
    """
    n_columns = X.shape[1]

    def evaluate(block: slice) -> np.ndarray:
        rows = X[block]
        gaps = np.isnan(rows) if averaged is None else averaged[block]
        has_gaps = gaps.any(axis=1)
        direct = function(rows[~has_gaps])
        averages = np.zeros((len(rows), direct.shape[1]))
        averages[~has_gaps] = direct
        incomplete = np.flatnonzero(has_gaps)
        if len(incomplete):
            for some, share, points in completion.completions(rows[incomplete]):
                points = np.where(gaps[incomplete[some], None], points, rows[incomplete[some], None])
                values = function(points.reshape(-1, n_columns)).reshape(*points.shape[:2], -1)
                averages[incomplete[some]] += share[:, None] * values.mean(axis=1)
        return averages

    size = min(block_rows, COMPLETION_BLOCK_CELLS // n_columns)
    return np.concatenate(list(in_threads(evaluate, blocks(len(X), size), n_jobs, label)))
