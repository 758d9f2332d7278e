"""Averaging a function over what a row's gaps might hold, without knowing its class."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.special import ndtri

from drkm4mc.missing.gaussian import ClassNormals
from drkm4mc.missing.imputers import to_valid_levels
from drkm4mc.parallel import blocks, in_threads

NODES = 16  # per class
_NEGLIGIBLE = 1e-4  # a class less likely than this for a row is not visited
_BLOCK_CELLS = 2**19


@cache
def _nodes(k: int) -> np.ndarray:
    """Fixed stand-ins for standard normal draws: row j serves a row's j-th gap.

    They come in mirrored pairs, and start as normal quantiles with signs from a Hadamard matrix. Each
    eight rows are then made exactly uncorrelated, so the average is exact for a cubic in up to eight gaps.
    """
    half = NODES // 2
    sizes, pair = ndtri((half + np.arange(half) + 0.5) / NODES), np.arange(half)
    signs = (-1.0) ** np.bitwise_count(pair[:, None] & pair)
    eights = [np.roll(signs, b, axis=0) * sizes[(pair * (1 + 2 * b) + 3 * pair[:, None]) % half] for b in range(4)]
    nodes = np.resize(np.vstack([np.linalg.qr(rows.T)[0].T for rows in eights]), (k, half)) * np.sqrt(half)
    return np.hstack([nodes, -nodes])


def average_over_gaps(
    function: Callable[[np.ndarray], np.ndarray],
    X: np.ndarray,
    normals: ClassNormals,
    groups: Sequence[slice],
    n_jobs: int | None = 1,
    block_rows: int = 4096,
    label: str | None = None,
) -> np.ndarray:
    """`function` of each complete row, and its conditional mean for each row with gaps.

    Nothing is random and no row affects another, so a row gets the same value in any batch.
    """

    def evaluate(block: slice) -> np.ndarray:
        rows = X[block]
        incomplete = np.isnan(rows).any(axis=1)
        direct = function(rows[~incomplete])
        out = np.zeros((len(rows), direct.shape[1]))
        out[~incomplete] = direct
        if incomplete.any():
            chances = np.zeros((len(rows), len(normals.prior)))
            chances[incomplete] = normals.posterior(rows[incomplete])
            chances[chances < _NEGLIGIBLE] = 0
            for code in np.flatnonzero(chances.any(axis=0)):
                some = np.flatnonzero(chances[:, code])
                gaps = np.isnan(rows[some])
                noise = _nodes(X.shape[1])[(np.cumsum(gaps, axis=1) - 1)[gaps]]
                points = to_valid_levels(normals.complete(rows[some], code, noise), groups)
                values = function(points.reshape(-1, X.shape[1])).reshape(len(some), NODES, -1)
                out[some] += (chances[some, code] / chances[some].sum(axis=1))[:, None] * values.mean(axis=1)
        return out

    size = min(block_rows, _BLOCK_CELLS // X.shape[1])
    return np.concatenate(list(in_threads(evaluate, blocks(len(X), size), n_jobs, label)))
