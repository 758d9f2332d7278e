"""The options of a kernel machine, checked once and then passed around as one value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

from drkm4mc.learners.paper.machine.kernels import Kernel, make_kernel
from drkm4mc.learners.paper.machine.losses import HINGE, MarginLoss, make_loss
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
        The most Nyström features. None leaves the choice to `plan_route`.
    memory : float
        The budget, in bytes.
    label : str or None
        The title of a progress bar. None shows no bar.
    """

    kernel: Kernel
    loss: MarginLoss
    intercept: bool = True
    solver: str = "auto"
    tol: float = 1e-4
    rank: int | None = None
    memory: float = 3e9
    n_jobs: int | None = 1
    label: str | None = None

    @classmethod
    def checked(cls, options: Mapping[str, Any]) -> "Settings":
        """From an estimator's options, refusing any that is wrong."""
        solver, n_components = options["solver"], options["n_components"]
        check_choice("solver", solver, SOLVERS)
        loss = make_loss(options["loss"], options["lum_gamma"])
        if solver == "quadprog" and loss.kind != HINGE:
            raise ValueError("solver='quadprog' solves the hinge loss only. Pass loss='hinge' or solver='auto'.")
        return cls(
            kernel=make_kernel(options["kernel"]),
            loss=loss,
            intercept=check_flag("fit_intercept", options["fit_intercept"]),
            solver=solver,
            tol=check_positive("tol", options["tol"]),
            rank=None if n_components is None else check_count("n_components", n_components),
            memory=check_memory(options["max_memory"]),
            n_jobs=options["n_jobs"],
            label="fitting" if options["verbose"] else None,
        )
