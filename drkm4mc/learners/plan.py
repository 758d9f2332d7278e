"""A user's options, checked: all that a fit needs besides the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, get_args

from drkm4mc.criteria import Criterion
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.learners.tuning.folds import Folding
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.options import Candidates, FutureGaps, KernelOption, LossName, Seed, check_choice

ClassWeight = dict[object, float] | Literal["balanced"] | None

PAPER: Mapping[str, Any] = MappingProxyType(
    {
        "kernel": "rbf",
        "loss": "hinge",
        "lam": (0.001, 0.01, 0.1, 1.0, 10.0),
        "sigma": (0.01, 0.1, 1.0, 10.0),
        "imputer": "regression",
        "min_propensity": 0.0,
        "standardize": False,
        "fit_intercept": False,
    }
)
"""The options that make `dr` the paper's estimator, tuned on the paper's grid: `dr(X, y, **PAPER)`."""


@dataclass(frozen=True)
class FitPlan:
    """With `learnt`, the kernel and the loss of `settings` are not used. `chooses_imputer` leaves that to the table."""

    recipe: Recipe
    chooses_imputer: bool
    learnt: bool
    settings: Settings
    loss_name: LossName
    lam: Candidates
    sigma: Candidates
    floor: Candidates
    future_gaps: FutureGaps
    standardize: bool
    unskew: bool
    class_weight: ClassWeight
    folding: Folding | None
    criterion: Criterion
    random_state: Seed

    @property
    def holds_rows(self) -> bool:
        """Whether the model will be made of its training rows, as one with the RBF kernel is."""
        return not (self.learnt or self.settings.kernel.is_linear)

    def progress(self, stage: str) -> str | None:
        """The label of a stage's progress bar, or None for no bar."""
        return self.settings.label and stage


def choose_kernel(options: Mapping[str, Any]) -> KernelOption:
    """The kernel that an estimator's options ask for. One that only the paper's machine has selects that."""
    kernel = options["kernel"]
    check_choice("kernel", kernel, get_args(KernelOption))
    is_of_the_paper = {
        "sigma": options["sigma"] is not None,
        "loss": options["loss"] not in ("auto", "logistic"),
        "standardize": not options["standardize"],
        "unskew": not options["unskew"],
        "fit_intercept": not options["fit_intercept"],
        "cv": options["cv"] is None,
        "solver": options["solver"] != "auto",
    }
    given = [f"{name}={options[name]!r}" for name, is_given in is_of_the_paper.items() if is_given]
    if kernel == "learnt" and given:
        raise ValueError(f"The learnt kernel does not take {given[0]}. Leave that out, or pass kernel='rbf'.")
    if kernel == "auto":
        kernel = "rbf" if given else "learnt"
    if kernel != "learnt" and options.get("future_gaps") == "same":
        cause = given[0] if options["kernel"] == "auto" else f"kernel={kernel!r}"
        raise ValueError(f"future_gaps='same' needs the learnt kernel, and {cause} selects the paper's. Leave one out.")
    return kernel
