"""The kernel machine on its own, for complete data as given."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.estimators.base import DecisionClassifier, require_complete
from drkm4mc.learners.paper.machine.kernels import Expansion
from drkm4mc.learners.paper.machine.paths import Fits, fit_paths, warn_if_unconverged
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.decision import DecisionModel
from drkm4mc.options import KernelName, LossName, SolverName, check_positive
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.weights import SampleWeight, survey_weights, weight_values


@dataclass(frozen=True)
class _CompleteRowsRule:
    fits: Fits
    sigma: float
    schema: Schema
    n_jobs: int | None

    def __call__(self, X: np.ndarray) -> np.ndarray:
        require_complete(X, self.schema, "KernelMachine")
        return self.fits.functions(X, self.n_jobs)


@dataclass(eq=False, repr=False)
class KernelMachine(DecisionClassifier[DecisionModel[_CompleteRowsRule]]):
    """Minimise λ‖f‖² + Σ w φ(y f(x)) / Σ w on complete data, without scaling or tuning.

    Parameters
    ----------
    lam : float, default=0.01
        The penalty λ.
    sigma : float, optional
        σ in exp(-σ‖x - x′‖²). By default, one over the sum of the columns' variances.
    kernel : {"rbf", "linear"}, default="rbf"
    loss : {"hinge", "quadratic", "logistic", "exponential", "lum"}, default="hinge"
    tol : float, default=1e-4
        The duality gap, relative to the objective, at which to stop.
    lum_gamma, fit_intercept, solver, n_components, max_memory, n_jobs, verbose
        As in `dr`.

    Examples
    --------
    >>> import drkm4mc as km
    >>> machine = km.KernelMachine(kernel="linear").fit([[-1.0], [1.0]], ["low", "high"])
    >>> machine.predict([[0.7]]).tolist()
    ['high']
    """

    lam: float = 0.01
    sigma: float | None = None
    _: KW_ONLY
    kernel: KernelName = "rbf"
    loss: LossName = "hinge"
    lum_gamma: float = 0.5
    fit_intercept: bool = True
    solver: SolverName = "auto"
    tol: float = 1e-4
    n_components: int | None = None
    max_memory: str | float = "3GB"
    n_jobs: int | None = -1
    verbose: bool = False

    _takes_gaps = False

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: SampleWeight = None) -> Self:
        """Train on complete rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            The weights w, none negative.

        Returns
        -------
        self
        """
        lam = check_positive("lam", self.lam)
        settings = Settings.checked(self.get_params())
        rows = read_labelled(X, y, survey_weights(weight_values(sample_weight)), memory=settings.memory)
        require_complete(rows.X, rows.schema, "KernelMachine")
        shares = Subjects.from_rows(rows).weight / len(rows.y)
        sigma = _default_sigma(rows.X, shares) if self.sigma is None else check_positive("sigma", self.sigma)
        with single_threaded_blas():
            fits = fit_paths(rows.X, classes_of(rows).signs(rows.y), shares[None], [lam], sigma, settings)
        warn_if_unconverged(fits.gap, settings.tol)
        self.model_ = DecisionModel(rows.schema, rows.outcome, _CompleteRowsRule(fits, sigma, rows.schema, self.n_jobs))
        return self

    @property
    def function_(self) -> Expansion:
        """The fitted f, with its `centres`, `coef` and `intercept`."""
        return self._model().rule.fits.functions

    @property
    def sigma_(self) -> float:
        """The σ that was used."""
        return self._model().rule.sigma

    @property
    def route_(self) -> str:
        """The name of the route that was taken."""
        return self._model().rule.fits.route.name


def _default_sigma(X: np.ndarray, shares: np.ndarray) -> float:
    total_variance = float(np.sum(shares @ (X - shares @ X) ** 2))
    return 1 / (total_variance or 1.0)
