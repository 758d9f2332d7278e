"""The two estimands that a table with gaps offers, and the rule that chooses one for the whole model.

The paper's, "random", is about future rows that are complete or lose values by accident. A clinic's, "same", is about
future rows with gaps like the training rows', where even having no gap can say something of the label.
"""

from dataclasses import dataclass
from typing import get_args

from drkm4mc.advice import Advice, option
from drkm4mc.options import Estimand, FutureGaps, check_choice

MEANING: dict[Estimand, str] = {
    "same": "for rows that get their gaps as these did: which cells are missing is evidence",
    "random": "for rows that are complete, or lose values by accident: a gap says nothing",
}
OTHER: dict[Estimand, Estimand] = {"same": "random", "random": "same"}


class GapsMatterWarning(UserWarning):
    """Gaps depend on the label, so the right prediction depends on how future rows will get theirs."""


@dataclass(frozen=True)
class EstimandContrast:
    """How the fits for the two estimands compare.

    Attributes
    ----------
    distance : float
        The mean difference between their predictions for a complete row, in an additive model.
    differ : bool
        Whether that is large enough to matter.
    known_propensities : bool
        Whether the user gave them, as for a study in which values were left out by design.
    moved : str
        What the distance is of, in words with a place for it.
    comparison : str
        The cross-validated scores of both in words, if they differ.
    """

    distance: float
    differ: bool
    known_propensities: bool
    moved: str
    comparison: str = ""

    @property
    def automatic(self) -> Estimand:
        """Where the two agree on complete rows, gaps may as well be evidence. Otherwise it is the paper's."""
        return "random" if self.differ or self.known_propensities else "same"

    @property
    def moved_in_words(self) -> str:
        return self.moved.replace("{:.2f}", f"{self.distance:.2f}")

    def note(self, taken: Estimand) -> str:
        return Advice(
            "In this table, being complete says something of the label: it moves a complete row's "
            f"{self.moved_in_words} on average. With ",
            option("future_gaps", taken),
            f", the model predicts {MEANING[taken]}. The other choice, ",
            option("future_gaps", OTHER[taken]),
            f", predicts {MEANING[OTHER[taken]]}. It needs no new fit. {self.comparison}",
        )


def choose(future_gaps: FutureGaps, contrast: EstimandContrast | None) -> Estimand:
    """The estimand to take. `contrast` is None where gaps cannot be evidence, as in a table without any."""
    check_choice("future_gaps", future_gaps, get_args(FutureGaps))
    if future_gaps == "auto":
        return contrast.automatic if contrast else "random"
    return future_gaps
