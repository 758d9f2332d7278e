"""The values that options may take, and checks whose errors say what is allowed."""

import re
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from drkm4mc.advice import Advice

MethodName = Literal["dr", "wcc", "cc"]
KernelName = Literal["rbf", "linear"]  # the paper's fixed kernels
KernelOption = Literal["auto", "learnt", KernelName]
Estimand = Literal["same", "random"]  # how the rows to be predicted get their gaps
FutureGaps = Literal["auto", Estimand]
OutcomeOption = Literal["auto", "classes", "ordinal", "continuous", "count"]
OutcomeKind = Literal["classes", "ordinal", "continuous", "count", "survival"]
WeightKind = Literal["counts", "survey"]
LossName = Literal["hinge", "quadratic", "logistic", "exponential", "lum"]
LinkName = Literal["logit", "probit"]
ImputerName = Literal["mixed", "normal", "regression", "donors", "em"]
CriterionName = Literal["brier", "error", "hinge", "log_loss", "roc_auc"]
MetricName = Literal[
    "error",
    "auc",
    "brier",
    "log_loss",
    "rmse",
    "mae",
    "r2",
    "concordance",
    "integrated_brier",
    "observed_error",
    "observed_auc",
    "observed_brier",
    "observed_log_loss",
    "observed_rmse",
    "observed_mae",
    "observed_r2",
    "observed_concordance",
    "observed_integrated_brier",
]
SolverName = Literal["auto", "dense", "cached", "nystroem", "quadprog"]
StrategyName = Literal[
    "dr",
    "wcc",
    "cc",
    "mean",
    "knn",
    "multiple",
    "expected_kernel",
    "exponential_family",
    "probability_constraint",
    "geometric_margin",
    "pattern_mixture",
]
DatasetName = Literal["transfusion", "liver", "vertebral"]
ProtocolName = Literal["authors", "corrected"]

Candidates = float | Sequence[float] | np.ndarray | None  # a number fixes a setting, and a list is a grid
Seed = int | Sequence[int] | np.random.Generator | np.random.RandomState | None

_UNITS = {"KB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}


class UnsuitableTableError(ValueError):
    """One method cannot learn from a table that is otherwise in order. Another method may."""


def check_choice(name: str, value: Any, allowed: Collection[Any], also: str = "") -> None:
    """Refuse a value that is not in `allowed`; `also` describes any other kind that is accepted."""
    if not isinstance(value, str | Integral) or value not in allowed:
        listed = ", ".join(repr(choice) for choice in allowed)
        raise ValueError(f"Unknown {name} {value!r}. Use one of {listed}{', or ' + also if also else ''}.")


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_positive(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def check_fraction(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}.")
    return float(value)


def check_memory(value: Any) -> float:
    """Bytes, from a number of bytes or from text such as '500MB'."""
    if not isinstance(value, str):
        return check_positive("max_memory", value)
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([KMGT]B)\s*", value.upper())
    if match is None:
        raise ValueError(f"max_memory must be a number of bytes or text such as '500MB' or '4GB', not {value!r}.")
    return check_positive("max_memory", float(match[1]) * _UNITS[match[2]])


def check_budget(what: str, needed: float, budget: float, remedy: str) -> None:
    """Refuse work that would need more memory than is left of `max_memory`."""
    if needed > budget:
        name = Advice("max_memory", for_command="--max-memory")
        left = f" leaves {max(budget, 0) / 1e6:,.1f} MB. Raise "
        raise MemoryError(Advice(f"{what} needs {needed / 1e6:,.1f} MB, but ", name, left, name, f", or {remedy}."))


def check_rows(who: str, rows: int, limit: int) -> None:
    if rows > limit:
        raise UnsuitableTableError(f"{who} takes at most {limit:,} rows, not {rows:,}. Use a sample, or dr().")


def make_rng(random_state: Seed) -> np.random.Generator:
    """As in scikit-learn, None draws from NumPy's global state, so that `np.random.seed` repeats a result."""
    if random_state is None:
        random_state = np.random.randint(2**31, size=4).tolist()
    elif isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def random_streams(random_state: Seed, count: int = 2) -> list[np.random.Generator]:
    """Separate random streams for the final sample, the search and so on, so that none moves another."""
    return make_rng(random_state).spawn(count)
