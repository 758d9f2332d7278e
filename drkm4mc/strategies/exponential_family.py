"""The exponential-family machine of Smola, Vishwanathan and Hofmann.

Its model is p(y, gaps | observed) ∝ exp(y f(x) / 2) times a base density of the gaps. Integrating them out gives a
row the log odds F = log E exp(f/2) - log E exp(-f/2), which is f for a complete row.
"""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.exceptions import ConvergenceWarning

from drkm4mc.learners.paper.machine.features import Features
from drkm4mc.learners.paper.machine.kernels import Expansion, Kernel
from drkm4mc.learners.tuning.folds import Folds
from drkm4mc.missing.imputation.normal import fit_normals
from drkm4mc.missing.imputation.population import NormalPopulation
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import Candidates, KernelName, Seed, check_count, check_positive
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.parallel import blocks
from drkm4mc.strategies.tuned import Path, TunedStrategy

EXPONENTIAL_FAMILY_RANK = 100  # Nyström features: time against fine shapes
MAX_ROWS = 5_000
_OUT_OF_STEPS = 1  # L-BFGS-B's status


class _Nodes(NamedTuple):
    """Standardised points: first the complete rows, then equally many fixed draws of each other row's gaps."""

    points: np.ndarray
    is_complete: np.ndarray

    @classmethod
    def of(cls, base: NormalPopulation, X: np.ndarray) -> "_Nodes":
        is_complete = ~np.isnan(X).any(axis=1)
        draws = [completed.points.reshape(-1, X.shape[1]) for completed in base.completions(X[~is_complete])]
        return cls(base.normals.scaling(np.vstack([X[is_complete], *draws])), is_complete)

    @property
    def row(self) -> np.ndarray:
        """The row that each point came from."""
        complete, incomplete = np.flatnonzero(self.is_complete), np.flatnonzero(~self.is_complete)
        n_draws = (len(self.points) - len(complete)) // max(1, len(incomplete))
        return np.concatenate([complete, np.repeat(incomplete, n_draws)])

    def marginal(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's F, shape (n_rows,), and its derivative in f at each of the row's points, shape (n_points,)."""
        n_complete = self.is_complete.sum()
        log_odds = np.empty(len(self.is_complete))
        log_odds[self.is_complete] = f[:n_complete]
        derivative = np.ones(len(f))
        if n_complete < len(log_odds):
            halves = f[n_complete:].reshape(len(log_odds) - n_complete, -1) / 2
            highest, lowest = halves.max(axis=1), halves.min(axis=1)
            if_positive = np.exp(halves - highest[:, None])
            if_negative = np.exp(lowest[:, None] - halves)
            positive_sum, negative_sum = if_positive.sum(axis=1), if_negative.sum(axis=1)
            log_odds[~self.is_complete] = highest + lowest + np.log(positive_sum / negative_sum)
            derivative[n_complete:] = (
                if_positive / positive_sum[:, None] + if_negative / negative_sum[:, None]
            ).ravel() / 2
        return log_odds, derivative


@dataclass(frozen=True)
class _Path:
    """`functions` has the machines by λ, then by class."""

    base: NormalPopulation
    functions: Expansion
    n_lams: int

    def __call__(self, X: np.ndarray) -> np.ndarray:
        values = []
        for block in blocks(len(X), 1000):
            nodes = _Nodes.of(self.base, X[block])
            values.append(np.column_stack([nodes.marginal(f)[0] for f in self.functions(nodes.points).T]))
        return np.concatenate(values).reshape(len(X), self.n_lams, -1)


def _solve_path(features: np.ndarray, nodes: _Nodes, y: np.ndarray, lams: Sequence[float], tol: float) -> np.ndarray:
    """Minimise λ‖f‖² + mean log(1 + exp(-yF)) for falling λ. Shape (n_lams, n_features).

    The problem is not convex. Each solve starts from the smoother one before it, and so follows one minimum.
    """
    row = nodes.row
    share = 1 / (np.bincount(row)[row] * len(y))
    variances, axes = np.linalg.eigh((features.T * share) @ features)
    coef = np.zeros(features.shape[1])
    path = []
    for lam in lams:
        preconditioner = axes / np.sqrt(np.maximum(variances, 0) / 6 + 2 * lam)

        def objective(
            step: np.ndarray, lam: float, start: np.ndarray, preconditioner: np.ndarray
        ) -> tuple[float, np.ndarray]:
            moved = start + preconditioner @ step
            log_odds, derivative = nodes.marginal(features @ moved)
            pull = -y * expit(-y * log_odds) / len(y)
            gradient = (pull[row] * derivative) @ features + 2 * lam * moved
            return lam * moved @ moved - log_expit(y * log_odds).mean(), gradient @ preconditioner

        found = minimize(
            objective,
            np.zeros(len(coef)),
            (lam, coef, preconditioner),
            "L-BFGS-B",
            jac=True,
            options={"ftol": tol, "gtol": tol},
        )
        if found.status == _OUT_OF_STEPS:
            warnings.warn(
                f"L-BFGS stopped after {found.nit} steps. Raise lam or tol.", ConvergenceWarning, stacklevel=2
            )
        coef = coef + preconditioner @ found.x
        path.append(coef)
    return np.array(path)


@dataclass(eq=False, repr=False)
class ExponentialFamilyClassifier(TunedStrategy):
    """A logistic kernel machine whose likelihood integrates over each row's gaps.

    The base density is a normal model of the columns, fitted without labels, and 16 fixed draws stand in for the
    integral. Without gaps it is `KernelMachine` with the logistic loss, on standardised columns. The decision value
    is a row's log odds. It takes at most 5,000 rows.

    Parameters
    ----------
    lam, sigma, cv, random_state
        As in `drkm4mc.dr`, for standardised columns.
    kernel : {"rbf", "linear"}, default="rbf"
    n_components : int, default=100
        The most Nyström features of the RBF kernel. With as many as there are points, it is exact.
    tol : float, default=1e-6
        The gain in the objective at which to stop.

    References
    ----------
    Smola, Vishwanathan and Hofmann (2005), as surveyed by Stewart, Zeng and Wu (2018). They solve it by the
    concave-convex procedure; here a quasi-Newton method minimises the same kind of objective.
    """

    lam: Candidates = None
    sigma: Candidates = None
    _: KW_ONLY
    kernel: KernelName = "rbf"
    cv: Folds = 5
    n_components: int = EXPONENTIAL_FAMILY_RANK
    tol: float = 1e-6
    random_state: Seed = None

    _most_rows = MAX_ROWS

    def _path(self, subjects: Subjects, lams: Sequence[float], kernel: Kernel) -> Path:
        tol = check_positive("tol", self.tol)
        rank = check_count("n_components", self.n_components)
        normals = fit_normals(subjects.X, np.zeros(len(subjects), int), 1, flexible=False)
        base = NormalPopulation(normals, subjects.categories)
        nodes = _Nodes.of(base, subjects.X)
        space = Features(nodes.points, 1 / np.bincount(nodes.row)[nodes.row], kernel, True, rank, keep=True)
        assert space.stored is not None
        features = space.stored @ space.whiten
        by_class = [_solve_path(features, nodes, y, lams, tol) for y in classes_of(subjects).signs(subjects.y)]
        coef = np.stack(by_class, axis=1).reshape(-1, space.n_features)
        return _Path(base, space.expansion(coef.T), len(lams))
