"""The geometric margin of Chechik et al. (2007)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from drkm4mc.machine.fitting import fit_paths, warn_if_unconverged
from drkm4mc.machine.kernels import LinearKernel
from drkm4mc.machine.losses import make_loss
from drkm4mc.machine.settings import Settings
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.scaling import Scaling
from drkm4mc.options import check_count, check_positive
from drkm4mc.strategies.searching import Path, Searching
from drkm4mc.tables.classes import signs

LEAST_SCALE = 0.05


def _scales(Z: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The share of ‖w‖ that lies in each row's observed columns."""
    squares = slopes**2 + 1e-300
    return np.maximum(np.sqrt(np.tensordot(~np.isnan(Z), squares / squares.sum(axis=0), 1)), LEAST_SCALE)


@dataclass(frozen=True)
class _Function:
    """`coef` is by standardised column (the intercept last), λ and function."""

    scaling: Scaling
    coef: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        Z, slopes = self.scaling(X), self.coef[:-1]
        return np.tensordot(np.nan_to_num(Z), slopes, 1) / _scales(Z, slopes) + self.coef[-1]


class GeometricMarginClassifier(Searching):
    """A linear hinge machine that measures each row's margin in the space of its observed columns.

    Gaps count as zero after standardising. Each of `n_iter` rounds trains on the rows divided by their
    scales, then recomputes the scales from the new slopes.
    """

    def __init__(
        self, lam: Any = None, *, n_iter: int = 3, cv: Any = 5, tol: float = 1e-4, random_state: Any = None
    ) -> None:
        self.lam = lam
        self.n_iter = n_iter
        self.cv = cv
        self.tol = tol
        self.random_state = random_state

    def _path(self, subjects: Subjects, lams: Sequence[float], sigma: float | None) -> Path:
        scaling, n = Scaling.fit(subjects.X), len(subjects)
        Z, settings = (
            scaling(subjects.X),
            Settings(LinearKernel(), make_loss("hinge"), tol=check_positive("tol", self.tol)),
        )

        def solve(y: np.ndarray, lam: float) -> np.ndarray:
            scales = np.ones((n, 1))
            for _ in range(check_count("n_iter", self.n_iter)):
                fits = fit_paths(np.nan_to_num(Z) / scales, y[None], np.full((1, n), 1 / n), [lam], 1.0, settings)
                warn_if_unconverged(fits.gap, settings.tol)
                scales = _scales(Z, fits.functions.coef)
            return np.append(fits.functions.coef, fits.functions.intercept)

        return _Function(
            scaling, np.array([[solve(y, lam) for lam in lams] for y in signs(subjects.y, subjects.n_classes)]).T
        )
