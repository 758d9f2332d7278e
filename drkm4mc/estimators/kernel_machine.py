"""The kernel machine on its own, for complete data as given."""

from typing import Any, Self

import numpy as np

from drkm4mc.estimators.base import DecisionClassifier, require_complete
from drkm4mc.machine.fitting import fit_paths, warn_if_unconverged
from drkm4mc.machine.settings import Settings
from drkm4mc.options import check_positive
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.classes import signs
from drkm4mc.tables.labelled import read_training


class KernelMachine(DecisionClassifier):
    """Minimise λ‖f‖² + Σ w φ(y f(x)) / Σ w on complete data, without scaling or tuning.

    Parameters
    ----------
    lam : float
        The penalty λ.
    sigma : float or None
        σ in exp(-σ‖x - x′‖²). None takes one over the sum of the columns' variances.
    kernel : {"rbf", "linear"}
    loss : {"hinge", "quadratic", "logistic", "exponential", "lum"}
    lum_gamma : float
        From 0 to 1, for the LUM loss; 1 is the hinge.
    fit_intercept : bool
        Add 1 to the kernel, which gives f an intercept that is penalised with the rest.
    solver : {"auto", "dense", "cached", "nystroem", "quadprog"}
    tol : float
        The duality gap, relative to the objective, at which to stop.
    n_components : int or None
        The most Nyström features. Setting it selects the low-rank route.
    max_memory : str or float
        The budget for the solver's arrays.
    n_jobs : int or None
    verbose : bool
        Show progress.

    Attributes
    ----------
    function_ : Expansion
        The fitted f.
    sigma_, gap_, route_
        The σ used, the relative duality gap reached and the name of the route taken.
    """

    _takes_gaps = False

    def __init__(
        self,
        lam: float = 0.01,
        sigma: float | None = None,
        *,
        kernel: str = "rbf",
        loss: str = "hinge",
        lum_gamma: float = 0.5,
        fit_intercept: bool = True,
        solver: str = "auto",
        tol: float = 1e-4,
        n_components: int | None = None,
        max_memory: str | float = "3GB",
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.lam = lam
        self.sigma = sigma
        self.kernel = kernel
        self.loss = loss
        self.lum_gamma = lum_gamma
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.n_components = n_components
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        settings, lam = (
            Settings.checked(
                **{name: getattr(self, name) for name in Settings.checked.__annotations__ if name != "return"}
            ),
            check_positive("lam", self.lam),
        )
        rows, schema, classes, _ = read_training(X, y, sample_weight, estimator=self)
        require_complete(rows.X, schema, "KernelMachine")
        share = rows.weight / len(rows)
        if self.sigma is None:
            self.sigma_ = 1 / (float(np.sum(share @ (rows.X - share @ rows.X) ** 2)) or 1.0)
        else:
            self.sigma_ = check_positive("sigma", self.sigma)
        with single_threaded_blas():
            fits = fit_paths(rows.X, signs(rows.y, len(classes)), share[None], [lam], self.sigma_, settings)
        warn_if_unconverged(fits.gap, settings.tol)
        self.function_, self.gap_, self.route_ = fits.functions, fits.gap, fits.route.name
        self.schema_, self.classes_ = schema, classes
        return self

    def _values(self, X: np.ndarray) -> np.ndarray:
        require_complete(X, self.schema_, "KernelMachine")
        return self.function_(X, self.n_jobs)
