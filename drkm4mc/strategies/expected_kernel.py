"""The expected kernel of Anderson & Gupta (2011)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from drkm4mc.machine.fitting import warn_if_unconverged
from drkm4mc.machine.kernels import KERNELS
from drkm4mc.machine.solvers import working_set
from drkm4mc.machine.solvers.rows import KernelRows
from drkm4mc.missing.gaussian import ClassNormals, expectations
from drkm4mc.missing.normal import fit_normals
from drkm4mc.missing.patterns import Patterns, Subjects
from drkm4mc.options import check_choice, check_positive, check_rows
from drkm4mc.parallel import blocks
from drkm4mc.strategies.searching import Path, Searching
from drkm4mc.tables.classes import signs
from drkm4mc.tuning.grid import grid_values

MAX_ROWS = 5_000
_MAX_CELLS = 10**8  # in the patterns' covariance matrices


@dataclass(frozen=True)
class Moments:
    """Standardised rows with their conditional means filled in, and a conditional covariance for each pattern."""

    mean: np.ndarray
    pattern: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, Z: np.ndarray, mean: np.ndarray, precision: np.ndarray) -> "Moments":
        patterns = Patterns.find(np.isnan(Z))
        if len(patterns.masks) * precision.size > _MAX_CELLS:
            raise ValueError(
                f"{len(patterns.masks):,} patterns in {len(mean)} columns are too many: patterns × columns² may "
                f"be at most {_MAX_CELLS:,}. Use fewer columns, or dr()."
            )
        covariance = np.zeros((len(patterns.masks) + 1, *precision.shape))
        for own, mask in zip(covariance, patterns.masks, strict=False):
            own[np.ix_(mask, mask)] = np.linalg.inv(precision[np.ix_(mask, mask)])
        return cls(expectations(Z, mean, precision)[0], patterns.index, covariance)

    def grouped(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        order = np.argsort(self.pattern, kind="stable")
        return (
            self.mean,
            self.covariance,
            order,
            np.searchsorted(self.pattern[order], np.arange(len(self.covariance) + 1)),
        )


@njit(cache=True, nogil=True, error_model="numpy")
def _expected_rbf(first: tuple, second: tuple, sigma: float) -> np.ndarray:
    """|A|^-½ exp(-σ dᵀA⁻¹d), where A = I + 2σ(S + S′) differs from I only on columns that either row lacks."""
    (X, S, rows, row_starts), (Z, T, columns, column_starts) = first, second
    out, d = np.empty((len(X), len(Z))), np.empty(X.shape[1])
    for a in range(len(S)):
        for b in range(len(T)):
            gaps = np.flatnonzero(np.diag(S[a]) + np.diag(T[b]))
            root, scale = np.eye(len(gaps)), 1.0
            for u in range(len(gaps)):
                for v in range(u + 1):
                    root[u, v] += 2 * sigma * (S[a, gaps[u], gaps[v]] + T[b, gaps[u], gaps[v]])
                    for w in range(v):
                        root[u, v] -= root[u, w] * root[v, w]
                    root[u, v] = np.sqrt(max(root[u, u], 1.0)) if u == v else root[u, v] / root[v, v]
                scale /= root[u, u]
            for i in rows[row_starts[a] : row_starts[a + 1]]:
                for j in columns[column_starts[b] : column_starts[b + 1]]:
                    for k in range(len(d)):
                        d[k] = X[i, k] - Z[j, k]
                    for u in range(len(gaps)):
                        for v in range(u):
                            d[gaps[u]] -= root[u, v] * d[gaps[v]]
                        d[gaps[u]] /= root[u, u]
                    distance = 0.0
                    for k in range(len(d)):
                        distance += d[k] * d[k]
                    out[i, j] = scale * np.exp(-sigma * distance)
    return out


def expected_kernel(first: Moments, second: Moments, sigma: float | None) -> np.ndarray:
    """The kernel's mean over independent normal draws of both rows' gaps; linear if σ is None."""
    return first.mean @ second.mean.T if sigma is None else _expected_rbf(first.grouped(), second.grouped(), sigma)


def _moments(normals: ClassNormals, X: np.ndarray) -> Moments:
    return Moments.of(normals.scaling(X), normals.mean[0], normals.precision[0])


@dataclass(frozen=True)
class _Function:
    normals: ClassNormals
    train: Moments
    sigma: float | None
    coef: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        parts = (
            expected_kernel(_moments(self.normals, X[part]), self.train, self.sigma) for part in blocks(len(X), 1000)
        )
        return np.concatenate([np.tensordot(part + 1, self.coef, 1) for part in parts])


class ExpectedKernelClassifier(Searching):
    """A hinge machine on the kernel's expectation under a normal model of the columns, fitted without labels.

    `lam` and `sigma` are each a number, a list to search, or None for the default grid.
    """

    def __init__(
        self,
        lam: Any = None,
        sigma: Any = None,
        *,
        kernel: str = "rbf",
        cv: Any = 5,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.lam = lam
        self.sigma = sigma
        self.kernel = kernel
        self.cv = cv
        self.tol = tol
        self.random_state = random_state

    def _sigmas(self, p: int) -> Sequence[float | None]:
        check_choice("kernel", self.kernel, KERNELS)
        given = np.array([0.1, 0.5, 2.5]) / p if self.sigma is None else self.sigma
        return [None] if self.kernel == "linear" else grid_values("sigma", given, check_positive, False)

    def _fit(self, subjects: Subjects, rng: np.random.Generator) -> None:
        check_rows(self, len(subjects), MAX_ROWS)
        super()._fit(subjects, rng)

    def _path(self, subjects: Subjects, lams: Sequence[float], sigma: float | None) -> Path:
        n, tol = len(subjects), check_positive("tol", self.tol)
        normals = fit_normals(subjects.X, np.zeros(n, int), 1, flexible=False)
        train = _moments(normals, subjects.X)
        rows = KernelRows.from_matrix(expected_kernel(train, train, sigma) + 1)
        paths = [
            list(working_set.path(rows, y, np.full(n, 1 / n), lams, tol)) for y in signs(subjects.y, subjects.n_classes)
        ]
        warn_if_unconverged(max(solution.gap for path in paths for solution in path), tol)
        return _Function(normals, train, sigma, np.array([[solution.coef for solution in path] for path in paths]).T)
