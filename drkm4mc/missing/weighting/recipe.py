"""The steps between a table with gaps and the points that a machine is trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from drkm4mc.advice import Advice
from drkm4mc.missing.imputation.drawing import Drawer
from drkm4mc.missing.imputation.imputers import Imputer, check_imputer
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.methods import Method
from drkm4mc.missing.weighting.nuisance import CopyCounts, Nuisance, most_points
from drkm4mc.missing.weighting.propensity import SteppedPropensity, check_propensity
from drkm4mc.options import ImputerName, UnsuitableTableError, check_count

FEW_COMPLETE_ROWS = 10  # with fewer, the doubly robust correction is all noise, and is off unless asked for
SEARCH_COMPLETE_SHARE = 0.75  # of a search by CC or WCC is kept for complete rows; the rest only serve the propensities
ADAPTIVE_PROPENSITY_PRODUCTS = 80  # of a column and the outcome. An adaptive recipe fits many such models: time
IMPUTED_POINTS = 400_000  # fewer copies are drawn, down to one, once they would pass this: time against their noise


@dataclass(frozen=True)
class Recipe:
    """A method with its nuisance models, unfitted.

    A `adaptive` one leaves out copies and terms that add little. It spends them on steps in the propensity, and on a
    model for the pool of rare patterns.
    """

    method: Method
    propensity: Any = "logit"
    imputer: ImputerName | Imputer = "normal"
    n_imputations: int = 5
    adaptive: bool = False
    most_imputed: int = IMPUTED_POINTS
    least_complete_rows: int = FEW_COMPLETE_ROWS
    working_memory: float = np.inf

    def __post_init__(self) -> None:
        check_propensity(self.propensity)
        check_imputer(self.imputer)
        check_count("n_imputations", self.n_imputations)
        if not self.method.uses_imputer and (self.imputer, self.n_imputations) != (
            Recipe.imputer,
            Recipe.n_imputations,
        ):
            raise ValueError(
                f"{self.method.name.upper()} imputes nothing. Leave out imputer and n_imputations, or use DR."
            )
        if not self.method.uses_propensity and self.propensity != Recipe.propensity:
            raise ValueError("CC has no propensity model. Leave out propensity, or use WCC or DR.")

    def check(self, subjects: Subjects) -> None:
        """Refuse a table that this method cannot learn from."""
        if not self.method.uses_imputer:
            self._check_complete_rows(subjects)
        elif subjects.propensity is not None and len(subjects.patterns.masks) > 1:
            raise ValueError(
                f"Known propensities describe one pattern of gaps, but X has {len(subjects.patterns.masks)}. "
                "Leave propensity out to have them estimated, or use wcc()."
            )
        if subjects.propensity is not None and not self.method.uses_propensity:
            raise ValueError("CC does not use propensities. Leave them out, or use wcc() or dr().")

    def _check_complete_rows(self, subjects: Subjects) -> None:
        shortage = subjects.outcome.shortage(subjects.y, subjects.patterns.complete)
        if shortage is None:
            return
        cause = f"{self.method.name.upper()} learns from complete rows only, and {shortage}."
        use_dr = Advice("dr()", for_command="--method dr")
        remedy = Advice(" Use the doubly robust method, ", use_dr, ", or drop the columns with most gaps.")
        raise UnsuitableTableError(Advice(cause, remedy))

    def needs_propensity(self, subjects: Subjects) -> bool:
        return self.method.uses_propensity and not subjects.patterns.complete.all()

    def lacks_complete_rows(self, subjects: Subjects) -> bool:
        """Whether too few rows are complete to support the doubly robust correction."""
        return self.method.uses_imputer and subjects.patterns.complete.sum() < self.least_complete_rows

    def learning_rows(self, subjects: Subjects) -> int:
        """The number of rows that give a point to the sample."""
        return len(subjects) if self.method.uses_imputer else int(subjects.patterns.complete.sum())

    def rows_to_search(self, subjects: Subjects, size: int, rng: np.random.Generator) -> Subjects:
        """At most `size` rows. A method that learns from complete rows alone gets as many of those as it can."""
        return subjects.at_most(size, rng, 0.0 if self.method.uses_imputer else SEARCH_COMPLETE_SHARE)

    def copies(self, subjects: Subjects) -> CopyCounts:
        if not self.method.uses_imputer:
            return CopyCounts(0, 0)
        if not self.adaptive:
            return CopyCounts(self.n_imputations, self.n_imputations)
        n_complete = int(subjects.patterns.complete.sum())
        n_incomplete = max(1, len(subjects) - n_complete)
        imputed = int(np.clip(self.most_imputed // n_incomplete, 1, self.n_imputations))
        # The corrections move as much weight as the incomplete rows have, so they need no more copies in all.
        return CopyCounts(imputed, int(np.clip(np.ceil(imputed * n_incomplete / max(1, n_complete)), 1, imputed)))

    def points(self, subjects: Subjects) -> int:
        """The most points that the sample can have."""
        return most_points(subjects, self.copies(subjects))

    def memory(self, subjects: Subjects) -> float:
        """Bytes taken by the table, its sample and their weights."""
        n_columns = subjects.X.shape[1]
        return 8.0 * (len(subjects) * (n_columns + 6) + self.points(subjects) * (n_columns + 12))

    def nuisance(self, subjects: Subjects, rng: np.random.Generator, drawer: Drawer | None = None) -> Nuisance:
        """Fit both models on these subjects, or only the propensity model if a `drawer` fills the gaps."""
        propensity = self.propensity
        if self.adaptive and isinstance(propensity, str):
            propensity = SteppedPropensity(propensity, ADAPTIVE_PROPENSITY_PRODUCTS)
        copies = self.copies(subjects)
        return Nuisance(
            self.method, subjects, propensity, self.imputer, copies, rng, drawer, self.working_memory, self.adaptive
        )
