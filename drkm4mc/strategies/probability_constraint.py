"""The probability constraint of Shivaswamy, Bhattacharyya & Smola (2006)."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from drkm4mc.learners.paper.machine.kernels import Kernel
from drkm4mc.learners.tuning.folds import Folds
from drkm4mc.missing.imputation.dense_normals import DenseNormals
from drkm4mc.missing.imputation.normal import fit_normals
from drkm4mc.missing.imputation.population import NormalPopulation, average_over_gaps
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import Candidates, Seed, check_fraction, check_positive
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.strategies.moments import Moments
from drkm4mc.strategies.tuned import Path, TunedStrategy

MAX_ROWS = 10_000


def class_moments(Z: np.ndarray, y: np.ndarray) -> Moments:
    """Each row's conditional moments under a normal model of its own class."""
    mean = np.empty_like(Z)
    pattern = np.empty(len(Z), int)
    covariances: list[np.ndarray] = []
    for label in np.unique(y):
        rows = y == label
        normals = fit_normals(Z[rows], np.zeros(rows.sum(), int), 1, flexible=False)
        spread = normals.scaling.spread
        centre = normals.scaling.undo(normals.mean[0])
        of_class = Moments.of(Z[rows], centre, normals.precision[0] / np.outer(spread, spread))
        mean[rows] = of_class.mean
        pattern[rows] = of_class.pattern + len(covariances)
        covariances.extend(of_class.covariance)
    return Moments(mean, pattern, np.array(covariances))


def _cone_rows(covariance: np.ndarray) -> np.ndarray:
    """S^½ as rows that act on (w, b), below an empty row for the cone's bound."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > 1e-12
    root = (vectors[:, kept] * np.sqrt(values[kept])).T * (covariance.diagonal() > 0)
    return np.pad(root, ((1, 0), (0, 1)))


def _constraints(moments: Moments, y: np.ndarray, kappa: float, cone_rows: list[np.ndarray]) -> sparse.csc_array:
    """The margins, then ξ ≥ 0, then each pattern's cone. The variables are (w, b), ξ and the patterns' bounds."""
    n_rows = len(y)
    n_patterns = len(cone_rows)
    margins = sparse.coo_array(y[:, None] * np.column_stack([moments.mean, np.ones(n_rows)]))
    slack = sparse.eye_array(n_rows)
    bound_of_row = sparse.coo_array(
        (np.full(n_rows, -kappa), (np.arange(n_rows), moments.pattern)), (n_rows, n_patterns)
    )
    starts = np.cumsum([0, *map(len, cone_rows)])
    bound_of_cone = sparse.coo_array(
        (np.ones(n_patterns), (starts[:-1], np.arange(n_patterns))), (starts[-1], n_patterns)
    )
    roots = sparse.coo_array(np.vstack(cone_rows))
    return sparse.block_array(
        [[margins, slack, bound_of_row], [None, slack, None], [roots, None, bound_of_cone]]
    ).tocsc()


def solve_cone_program(moments: Moments, y: np.ndarray, costs: Sequence[float], kappa: float) -> list[np.ndarray]:
    """For each cost C, the (w, b) that minimises ½‖w‖² + CΣξ with y(wᵀm + b) ≥ 1 - ξ + κ‖S^½ w‖ and ξ ≥ 0.

    The rows of a pattern share one bound on ‖S^½ w‖.
    """
    import clarabel

    n_rows, n_columns = moments.mean.shape
    n_patterns = len(moments.covariance)
    cone_rows = [_cone_rows(covariance) for covariance in moments.covariance]
    constraints = _constraints(moments, y, kappa, cone_rows)
    offset = np.repeat([-1.0, 0.0], [n_rows, constraints.shape[0] - n_rows])
    cones = [clarabel.NonnegativeConeT(2 * n_rows)]
    cones += [clarabel.SecondOrderConeT(len(rows)) if len(rows) > 1 else clarabel.ZeroConeT(1) for rows in cone_rows]
    quadratic = sparse.diags_array(np.repeat([1.0, 0.0], [n_columns, 1 + n_rows + n_patterns])).tocsc()
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    solutions = []
    for cost in costs:
        linear = np.repeat([0.0, cost, 0.0], [n_columns + 1, n_rows, n_patterns])
        result = clarabel.DefaultSolver(quadratic, linear, -constraints, offset, cones, settings).solve()
        if str(result.status) not in ("Solved", "AlmostSolved"):
            warnings.warn(f"Clarabel stopped with status {result.status}. Raise lam.", ConvergenceWarning, stacklevel=2)
        solutions.append(np.array(result.x[: n_columns + 1]))
    return solutions


@dataclass(frozen=True)
class _Path:
    """`coef` has shape (n_columns + 1, n_lams, n_functions), with the intercept last."""

    normals: DenseNormals
    coef: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        filled = average_over_gaps(self.normals.scaling, X, NormalPopulation(self.normals))
        return np.tensordot(filled, self.coef[:-1], 1) + self.coef[-1]


@dataclass(eq=False, repr=False)
class ProbabilityConstraintClassifier(TunedStrategy):
    """A linear hinge machine in which a row with gaps must meet its margin with probability 1 - `nu`.

    The bound holds for any distribution with the conditional moments of the row's class. The intercept is
    not penalised. A new row's gaps get their conditional means. It takes at most 10,000 rows.

    Parameters
    ----------
    lam, cv, random_state
        As in `drkm4mc.dr`, for standardised columns. `lam` corresponds to the cost C = 1/(2 n lam).
    nu : float, default=0.5
        Above 0 and at most 1.

    References
    ----------
    Shivaswamy, Bhattacharyya and Smola (2006), as surveyed by Stewart, Zeng and Wu (2018).
    """

    lam: Candidates = None
    _: KW_ONLY
    nu: float = 0.5
    cv: Folds = 5
    random_state: Seed = None

    _most_rows = MAX_ROWS

    def _path(self, subjects: Subjects, lams: Sequence[float], kernel: Kernel) -> Path:
        nu = check_fraction("nu", check_positive("nu", self.nu))
        kappa = np.sqrt(1 / nu - 1)
        normals = fit_normals(subjects.X, subjects.y, subjects.outcome.n_strata, flexible=False)
        moments = class_moments(normals.scaling(subjects.X), subjects.y)
        costs = [1 / (2 * len(subjects) * lam) for lam in lams]
        rules = [solve_cone_program(moments, y, costs, kappa) for y in classes_of(subjects).signs(subjects.y)]
        return _Path(normals, np.array(rules).T)
