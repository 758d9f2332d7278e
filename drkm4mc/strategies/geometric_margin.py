"""The geometric margin of Chechik et al. (2007)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from drkm4mc.learners.paper.machine.kernels import Kernel
from drkm4mc.learners.paper.machine.losses import make_loss
from drkm4mc.learners.paper.machine.paths import fit_paths, warn_if_unconverged
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.learners.tuning.folds import Folds
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import Candidates, Seed, check_count, check_positive
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.strategies.tuned import Path, TunedStrategy
from drkm4mc.tables.scaling import Scaling

LEAST_MARGIN_SCALE = 0.05  # the geometric margin's floor: a row with little observed against an exploding margin


def _scales(Z: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The share of ‖w‖ that lies in each row's observed columns."""
    squares = slopes**2 + 1e-300
    observed_share = np.tensordot(~np.isnan(Z), squares / squares.sum(axis=0), 1)
    return np.maximum(np.sqrt(observed_share), LEAST_MARGIN_SCALE)


@dataclass(frozen=True)
class _Path:
    """`coef` has shape (n_columns + 1, n_lams, n_functions), with the intercept last."""

    scaling: Scaling
    coef: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        Z = self.scaling(X)
        slopes = self.coef[:-1]
        return np.tensordot(np.nan_to_num(Z), slopes, 1) / _scales(Z, slopes) + self.coef[-1]


@dataclass(eq=False, repr=False)
class GeometricMarginClassifier(TunedStrategy):
    """A linear hinge machine that measures each row's margin in the space of its observed columns.

    Gaps count as zero after standardising.

    Parameters
    ----------
    lam, cv, random_state
        As in `drkm4mc.dr`, for standardised columns.
    n_iter : int, default=3
        Rounds. Each trains on the rows divided by their scales, then recomputes the scales from the new slopes.
    tol : float, default=1e-4
        The relative duality gap at which to stop.

    References
    ----------
    Chechik et al. (2007), as surveyed by Stewart, Zeng and Wu (2018).
    """

    lam: Candidates = None
    _: KW_ONLY
    n_iter: int = 3
    cv: Folds = 5
    tol: float = 1e-4
    random_state: Seed = None

    def _path(self, subjects: Subjects, lams: Sequence[float], kernel: Kernel) -> Path:
        settings = Settings(kernel, make_loss("hinge"), tol=check_positive("tol", self.tol))
        scaling = Scaling.fit(subjects.X)
        Z = scaling(subjects.X)
        shares = np.full((1, len(Z)), 1 / len(Z))

        def solve(y: np.ndarray, lam: float) -> np.ndarray:
            scales = np.ones((len(Z), 1))
            for _ in range(check_count("n_iter", self.n_iter)):
                fits = fit_paths(np.nan_to_num(Z) / scales, y[None], shares, [lam], None, settings)
                warn_if_unconverged(fits.gap, settings.tol)
                scales = _scales(Z, fits.functions.coef)
            return np.append(fits.functions.coef, fits.functions.intercept)

        coef = np.array([[solve(y, lam) for lam in lams] for y in classes_of(subjects).signs(subjects.y)])
        return _Path(scaling, coef.T)
