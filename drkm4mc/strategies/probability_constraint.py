"""The probability constraint of Shivaswamy, Bhattacharyya & Smola (2006)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import clarabel
import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from drkm4mc.missing.completion import NormalCompletion, average_over_gaps
from drkm4mc.missing.gaussian import ClassNormals
from drkm4mc.missing.normal import fit_normals
from drkm4mc.missing.patterns import Subjects
from drkm4mc.options import check_fraction, check_positive, check_rows
from drkm4mc.strategies.expected_kernel import Moments
from drkm4mc.strategies.searching import Path, Searching
from drkm4mc.tables.classes import signs

MAX_ROWS = 10_000


def class_moments(Z: np.ndarray, y: np.ndarray) -> Moments:
    """Each row's conditional moments under a normal model of its own class."""
    mean, pattern, covariances = np.empty_like(Z), np.empty(len(Z), int), [np.empty((0, Z.shape[1], Z.shape[1]))]
    for label in np.unique(y):
        rows = y == label
        normals = fit_normals(Z[rows], np.zeros(rows.sum(), int), 1, flexible=False)
        spread = normals.scaling.spread
        own = Moments.of(
            Z[rows], normals.scaling.undo(normals.mean[0]), normals.precision[0] / np.outer(spread, spread)
        )
        mean[rows], pattern[rows] = own.mean, own.pattern + sum(map(len, covariances))
        covariances.append(own.covariance)
    return Moments(mean, pattern, np.concatenate(covariances))


def solve_cone_program(moments: Moments, y: np.ndarray, costs: Sequence[float], kappa: float) -> list[np.ndarray]:
    """For each cost C, the (w, b) that minimises ½‖w‖² + CΣξ with y(wᵀm + b) ≥ 1 - ξ + κ‖S^½ w‖ and ξ ≥ 0.

    The variables are w, b, ξ, and a bound t on ‖S^½ w‖ that the rows of a pattern share.
    """
    (n, p), k = moments.mean.shape, len(moments.covariance)
    slack, own_bound = (
        sparse.eye_array(n),
        sparse.coo_array((np.full(n, -kappa), (np.arange(n), moments.pattern)), (n, k)),
    )
    margins = sparse.coo_array(y[:, None] * np.column_stack([moments.mean, np.ones(n)]))
    roots, cones = [], [clarabel.NonnegativeConeT(2 * n)]
    for covariance in moments.covariance:
        values, vectors = np.linalg.eigh(covariance)
        kept = values > 1e-12
        roots.append(
            np.pad((vectors[:, kept] * np.sqrt(values[kept])).T * (covariance.diagonal() > 0), ((1, 0), (0, 1)))
        )
        cones.append(clarabel.SecondOrderConeT(len(roots[-1])) if kept.any() else clarabel.ZeroConeT(1))
    starts = np.cumsum([0, *map(len, roots)])
    heads = sparse.coo_array((np.ones(k), (starts[:-1], np.arange(k))), (starts[-1], k))
    inside = sparse.block_array(
        [[margins, slack, own_bound], [None, slack, None], [sparse.coo_array(np.vstack(roots)), None, heads]]
    )
    offset = np.concatenate([-np.ones(n), np.zeros(n + starts[-1])])
    penalty = sparse.diags_array(np.repeat([1.0, 0.0], [p, 1 + n + k])).tocsc()
    settings, solutions = clarabel.DefaultSettings(), []
    settings.verbose = False
    for cost in costs:
        linear = np.repeat([0.0, cost, 0.0], [p + 1, n, k])
        result = clarabel.DefaultSolver(penalty, linear, (-inside).tocsc(), offset, cones, settings).solve()
        if str(result.status) not in ("Solved", "AlmostSolved"):
            warnings.warn(f"Clarabel stopped with status {result.status}. Raise lam.", ConvergenceWarning, stacklevel=2)
        solutions.append(np.array(result.x[: p + 1]))
    return solutions


@dataclass(frozen=True)
class _Function:
    """`coef` is by standardised column (the intercept last), λ and function."""

    normals: ClassNormals
    coef: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return (
            np.tensordot(average_over_gaps(self.normals.scaling, X, NormalCompletion(self.normals)), self.coef[:-1], 1)
            + self.coef[-1]
        )


class ProbabilityConstraintClassifier(Searching):
    """A linear hinge machine in which a row with gaps must meet its margin with probability 1 - `nu`.

    The bound holds for any distribution with the conditional moments of the row's class. The intercept is
    not penalised, and `lam` corresponds to the cost C = 1/(2 n lam). A new row's gaps get their
    conditional means.
    """

    def __init__(self, lam: Any = None, *, nu: float = 0.5, cv: Any = 5, random_state: Any = None) -> None:
        self.lam = lam
        self.nu = nu
        self.cv = cv
        self.random_state = random_state

    def _fit(self, subjects: Subjects, rng: np.random.Generator) -> None:
        check_rows(self, len(subjects), MAX_ROWS)
        super()._fit(subjects, rng)

    def _path(self, subjects: Subjects, lams: Sequence[float], sigma: float | None) -> Path:
        nu = check_fraction("nu", check_positive("nu", self.nu))
        normals = fit_normals(subjects.X, subjects.y, subjects.n_classes, flexible=False)
        moments, costs = (
            class_moments(normals.scaling(subjects.X), subjects.y),
            [1 / (2 * len(subjects) * lam) for lam in lams],
        )
        rules = [
            solve_cone_program(moments, y, costs, np.sqrt(1 / nu - 1)) for y in signs(subjects.y, subjects.n_classes)
        ]
        return _Function(normals, np.array(rules).T)
