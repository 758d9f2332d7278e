"""The expected kernel of Anderson & Gupta (2011)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.learners.paper.machine.kernels import Kernel
from drkm4mc.learners.paper.machine.paths import warn_if_unconverged
from drkm4mc.learners.paper.solvers import working_set
from drkm4mc.learners.paper.solvers.rows import KernelRows
from drkm4mc.learners.tuning.folds import Folds
from drkm4mc.missing.imputation.dense_normals import DenseNormals
from drkm4mc.missing.imputation.normal import fit_normals
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import Candidates, Seed, check_positive
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.parallel import blocks
from drkm4mc.strategies.moments import Moments
from drkm4mc.strategies.tuned import Path, TunedStrategy

MAX_ROWS = 5_000


@compiled(nogil=True, error_model="numpy")
def _widening(first: np.ndarray, second: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray, float]:
    """For A = I + 2σ(S + S′): the columns on which it differs from I, its Cholesky factor there, and |A|^-½."""
    gaps = np.flatnonzero(np.diag(first) + np.diag(second))
    root = np.eye(len(gaps))
    scale = 1.0
    for u in range(len(gaps)):
        for v in range(u + 1):
            root[u, v] += 2 * sigma * (first[gaps[u], gaps[v]] + second[gaps[u], gaps[v]])
            for w in range(v):
                root[u, v] -= root[u, w] * root[v, w]
            root[u, v] = np.sqrt(max(root[u, u], 1.0)) if u == v else root[u, v] / root[v, v]
        scale /= root[u, u]
    return gaps, root, scale


@compiled(nogil=True, error_model="numpy")
def _expected_rbf(first: tuple, second: tuple, sigma: float) -> np.ndarray:
    """|A|^-½ exp(-σ dᵀA⁻¹d), where d is the difference of two rows' means and A depends only on their patterns."""
    row_means, row_covariances, rows, row_starts = first
    column_means, column_covariances, columns, column_starts = second
    matrix = np.empty((len(row_means), len(column_means)))
    difference = np.empty(row_means.shape[1])
    for a in range(len(row_covariances)):
        for b in range(len(column_covariances)):
            gaps, root, scale = _widening(row_covariances[a], column_covariances[b], sigma)
            for i in rows[row_starts[a] : row_starts[a + 1]]:
                for j in columns[column_starts[b] : column_starts[b + 1]]:
                    for k in range(len(difference)):
                        difference[k] = row_means[i, k] - column_means[j, k]
                    for u in range(len(gaps)):  # forward substitution
                        for v in range(u):
                            difference[gaps[u]] -= root[u, v] * difference[gaps[v]]
                        difference[gaps[u]] /= root[u, u]
                    distance = 0.0
                    for k in range(len(difference)):
                        distance += difference[k] * difference[k]
                    matrix[i, j] = scale * np.exp(-sigma * distance)
    return matrix


def expected_kernel(first: Moments, second: Moments, sigma: float | None) -> np.ndarray:
    """The kernel's mean over independent normal draws of both rows' gaps; linear if σ is None."""
    if sigma is None:
        return first.mean @ second.mean.T
    return _expected_rbf(first.by_pattern(), second.by_pattern(), sigma)


def _moments(normals: DenseNormals, X: np.ndarray) -> Moments:
    return Moments.of(normals.scaling(X), normals.mean[0], normals.precision[0])


@dataclass(frozen=True)
class _Path:
    """`coef` has shape (n_training_rows, n_lams, n_functions)."""

    normals: DenseNormals
    train: Moments
    sigma: float | None
    coef: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        values = []
        for block in blocks(len(X), 1000):
            matrix = expected_kernel(_moments(self.normals, X[block]), self.train, self.sigma)
            values.append(np.tensordot(matrix + 1, self.coef, 1))
        return np.concatenate(values)


@dataclass(eq=False, repr=False)
class ExpectedKernelClassifier(TunedStrategy):
    """A hinge machine on the kernel's expectation under a normal model of the columns, fitted without labels.

    It takes at most 5,000 rows.

    Parameters
    ----------
    lam, sigma, cv, random_state
        As in `drkm4mc.dr`, for standardised columns.
    kernel : {"rbf", "linear"}, default="rbf"
    tol : float, default=1e-4
        The relative duality gap at which to stop.

    References
    ----------
    Anderson and Gupta (2011), as surveyed by Stewart, Zeng and Wu (2018).
    """

    lam: Candidates = None
    sigma: Candidates = None
    _: KW_ONLY
    kernel: Literal["rbf", "linear"] = "rbf"
    cv: Folds = 5
    tol: float = 1e-4
    random_state: Seed = None

    _most_rows = MAX_ROWS

    def _path(self, subjects: Subjects, lams: Sequence[float], kernel: Kernel) -> Path:
        tol = check_positive("tol", self.tol)
        n_rows = len(subjects)
        normals = fit_normals(subjects.X, np.zeros(n_rows, int), 1, flexible=False)
        train = _moments(normals, subjects.X)
        matrix = KernelRows.from_matrix(expected_kernel(train, train, kernel.sigma) + 1)
        shares = np.full(n_rows, 1 / n_rows)
        paths = [list(working_set.path(matrix, y, shares, lams, tol)) for y in classes_of(subjects).signs(subjects.y)]
        warn_if_unconverged(max(solution.gap for path in paths for solution in path), tol)
        coef = np.array([[solution.coef for solution in path] for path in paths]).T
        return _Path(normals, train, kernel.sigma, coef)
