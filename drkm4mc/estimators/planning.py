"""From an estimator's options to the plan of its fit, which says which learner it takes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from drkm4mc.advice import Advice, option
from drkm4mc.criteria.scores import for_log_odds, make_criterion
from drkm4mc.learners.default.plan import DefaultPlan
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.learners.paper.plan import PaperPlan
from drkm4mc.learners.plan import FitPlan
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.options import (
    Candidates,
    FutureGaps,
    KernelName,
    KernelOption,
    LossName,
    check_choice,
    check_count,
    check_flag,
    check_memory,
    check_positive,
)

_NEEDS_THE_PAPERS = {
    "sigma": "it has a weight for each column, and no one width",
    "loss": "it has the logistic loss alone",
    "standardize": "it always makes robust scores of the columns",
    "unskew": "it always makes robust scores of the columns",
    "fit_intercept": "it always has an intercept",
    "cv": "it learns its kernel in the folds",
    "solver": "it has one solver",
}


def options_for_classes(options: Mapping[str, Any]) -> list[Advice]:
    """Those that are given, and that only unordered classes can take."""
    names = _options_of_the_paper(options)
    names += ["kernel"] if options["kernel"] in get_args(KernelName) else []
    names += ["criterion"] if options["criterion"] != "brier" else []
    return [option(name, options[name]) for name in names]


def make_plan(options: Mapping[str, Any], recipe: Recipe, floor: Candidates) -> FitPlan:
    kernel, notes = _choose_kernel(options)
    future_gaps = options.get("future_gaps", "auto")
    check_choice("future_gaps", future_gaps, get_args(FutureGaps))
    check_positive("tol", options["tol"])
    criterion = make_criterion(options["criterion"])
    n_components = options["n_components"]
    common = {
        "recipe": replace(recipe, adaptive=kernel == "learnt"),
        "chooses_imputer": options.get("imputer") == "auto",
        "floor": floor,
        "future_gaps": future_gaps,
        "n_components": None if n_components is None else check_count("n_components", n_components),
        "memory": check_memory(options["max_memory"]),
        **{name: options[name] for name in ("lam", "class_weight", "n_jobs", "verbose", "random_state")},
    }
    standardize, unskew, _ = (check_flag(name, options[name]) for name in ("standardize", "unskew", "fit_intercept"))
    if kernel == "learnt":
        return DefaultPlan(**common, criterion=for_log_odds(criterion), is_stacked=options["kernel"] == "auto")
    loss: LossName = "quadratic" if options["loss"] == "auto" else options["loss"]
    machine = Settings.checked({**options, "kernel": kernel, "loss": loss})
    return PaperPlan(
        **common,
        criterion=criterion,
        machine=machine,
        loss_name=loss,
        sigma=options["sigma"],
        standardize=standardize,
        unskew=unskew,
        notes=notes,
    )


def _choose_kernel(options: Mapping[str, Any]) -> tuple[KernelOption, list[str]]:
    """An option that only the paper's learner has selects it, and a note then says so."""
    kernel = options["kernel"]
    check_choice("kernel", kernel, get_args(KernelOption))
    names = _options_of_the_paper(options) if kernel in ("auto", "learnt") else []
    if kernel in ("auto", "learnt") and not names:
        return "learnt", []
    cause = option(names[0], options[names[0]]) if names else option("kernel", kernel)
    if kernel == "learnt":
        remedy = Advice(". Leave that out, or pass ", option("kernel", "rbf"), ".")
        raise ValueError(Advice("The learnt kernel does not take ", cause, remedy))
    if options.get("future_gaps") == "same":
        conflict = Advice(option("future_gaps", "same"), " needs the learnt kernel, and ", cause)
        raise ValueError(Advice(conflict, " selects the paper's. Leave one out."))
    return ("rbf", [_why_the_papers(names, options)]) if names else (kernel, [])


def _why_the_papers(names: list[str], options: Mapping[str, Any]) -> str:
    reasons = [f"{option(name, options[name])}, since {_NEEDS_THE_PAPERS[name]}" for name in names]
    return f"This is the paper's machine with the RBF kernel. The default learner cannot take {'; nor '.join(reasons)}."


def _options_of_the_paper(options: Mapping[str, Any]) -> list[str]:
    is_given = {
        "sigma": options["sigma"] is not None,
        "loss": options["loss"] not in ("auto", "logistic"),
        "standardize": not options["standardize"],
        "unskew": not options["unskew"],
        "fit_intercept": not options["fit_intercept"],
        "cv": options["cv"] is None,
        "solver": options["solver"] != "auto",
    }
    return [name for name, given in is_given.items() if given]
