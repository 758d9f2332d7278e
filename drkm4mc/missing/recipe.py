"""The steps between a table with gaps and the points that a machine is trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from drkm4mc.constants import FEW_COMPLETE_ROWS
from drkm4mc.missing.imputers import Drawer, check_imputer
from drkm4mc.missing.methods import Method
from drkm4mc.missing.nuisance import Nuisance, most_points
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.propensity import check_propensity
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.missing.scaling import Scaling
from drkm4mc.options import check_count


@dataclass(frozen=True)
class Recipe:
    method: Method
    propensity: Any = "logit"
    imputer: Any = "normal"
    m: int = 5
    standardize: bool = True
    unskew: bool = True

    def __post_init__(self) -> None:
        check_propensity(self.propensity)
        check_imputer(self.imputer)
        check_count("n_imputations", self.m)

    def check(self, subjects: Subjects, classes: np.ndarray) -> None:
        """Refuse a table that this method cannot learn from."""
        complete = np.bincount(subjects.y[subjects.patterns.complete], minlength=len(classes))
        if not self.method.uses_imputer and not complete.all():
            rows = np.bincount(subjects.y)
            counts = "; ".join(f"{c!r}: {k} of {n}" for c, k, n in zip(classes.tolist(), complete, rows, strict=True))
            raise ValueError(
                f"{self.method.name.upper()} learns from complete rows only, and a class has no complete row "
                f"({counts}). Use the doubly robust method, dr(), or drop the columns with most gaps."
            )
        if self.method.uses_imputer and subjects.propensity is not None and len(subjects.patterns.masks) > 1:
            raise ValueError(
                f"Known propensities describe one pattern of gaps, but X has {len(subjects.patterns.masks)}. "
                "Leave propensity out to have them estimated, or use wcc()."
            )

    def lacks_complete_rows(self, subjects: Subjects) -> bool:
        return self.method.uses_imputer and subjects.patterns.complete.sum() < FEW_COMPLETE_ROWS

    def points(self, subjects: Subjects) -> int:
        return most_points(subjects, self.m if self.method.uses_imputer else 0)

    def memory(self, subjects: Subjects) -> float:
        """Bytes taken by the table, its sample and their weights."""
        p = subjects.X.shape[1]
        return 8.0 * (len(subjects) * (p + 6) + self.points(subjects) * (p + 12))

    def nuisance(self, subjects: Subjects, rng: np.random.Generator, fitted: Drawer | None = None) -> Nuisance:
        """Fit both models on these subjects, or only the propensity model if an imputer is already `fitted`."""
        return Nuisance(self.method, subjects, self.propensity, self.imputer, self.m, rng, fitted)

    def scaling(self, subjects: Subjects) -> Scaling:
        if not self.standardize:
            return Scaling.linear(np.zeros(subjects.X.shape[1]), np.ones(subjects.X.shape[1]))
        if not self.method.uses_propensity:
            subjects = subjects.take(subjects.patterns.complete)
        return Scaling.fit(subjects.X, subjects.weight, subjects.groups, self.unskew)


def scaled_sample(
    nuisance: Nuisance,
    scaling: Scaling,
    subjects: Subjects,
    floors: Sequence[float],
    rng: np.random.Generator,
    label: str | None = None,
) -> WeightedSample:
    sample = nuisance.sample(subjects, floors, rng, label)
    scaling(sample.X, out=sample.X)
    return sample


def streams(random_state: Any) -> list[np.random.Generator]:
    """Separate random streams for the final sample and for the search, so that neither moves the other."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state).spawn(2)
