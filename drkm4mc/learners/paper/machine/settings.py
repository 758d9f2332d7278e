"""The options of a kernel machine, checked once and then passed around as one value."""

from dataclasses import dataclass
from typing import get_args

from drkm4mc.learners.paper.machine.kernels import Kernel, make_kernel
from drkm4mc.learners.paper.machine.losses import HINGE, Loss, make_loss
from drkm4mc.options import SolverName, check_choice, check_count, check_flag, check_memory, check_positive

SOLVERS = get_args(SolverName)


@dataclass(frozen=True)
class Settings:
    """Everything about a kernel machine but λ and σ.

    Attributes
    ----------
    solver : str
        One of `SOLVERS`.
    tol : float
        The relative duality gap at which to stop.
    rank : int or None
        The most Nyström features. None leaves the choice to `routes.plan`.
    memory : float
        The budget, in bytes.
    label : str or None
        The title of a progress bar. None shows no bar.
    """

    kernel: Kernel
    loss: Loss
    intercept: bool = True
    solver: str = "auto"
    tol: float = 1e-4
    rank: int | None = None
    memory: float = 3e9
    n_jobs: int | None = 1
    label: str | None = None

    @classmethod
    def checked(
        cls,
        *,
        kernel: str,
        loss: str,
        lum_gamma: float,
        fit_intercept: bool,
        solver: str,
        tol: float,
        n_components: int | None,
        max_memory: str | float,
        n_jobs: int | None,
        verbose: bool,
    ) -> "Settings":
        """From a user's options, refusing any that is wrong."""
        check_choice("solver", solver, SOLVERS)
        margin_loss = make_loss(loss, lum_gamma)
        if solver == "quadprog" and margin_loss.kind != HINGE:
            raise ValueError("solver='quadprog' solves the hinge loss only. Pass loss='hinge' or solver='auto'.")
        return cls(
            kernel=make_kernel(kernel),
            loss=margin_loss,
            intercept=check_flag("fit_intercept", fit_intercept),
            solver=solver,
            tol=check_positive("tol", tol),
            rank=None if n_components is None else check_count("n_components", n_components),
            memory=check_memory(max_memory),
            n_jobs=n_jobs,
            label="fitting" if verbose else None,
        )
