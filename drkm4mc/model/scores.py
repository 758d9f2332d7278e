"""A fit's own cross-validated figures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scores:
    """`low` and `high` bound the error with 95% confidence. `auc` is None if no fold held out two classes.

    A model saved in format 1 has the error alone.
    """

    error: float
    low: float | None
    high: float | None
    auc: float | None
    brier: float | None

    def __str__(self) -> str:
        if self.brier is None:
            return f"error {self.error:.1%}"
        auc = "" if self.auc is None else f", AUC {self.auc:.3f}"
        return f"error {self.error:.1%} ({self.low:.1%} to {self.high:.1%}){auc}, Brier score {self.brier:.3f}"


@dataclass(frozen=True)
class Figures:
    """The scores under one choice of `future_gaps`.

    Attributes
    ----------
    as_given : Scores or None
        For the rows as they stand. None if this choice was not tried on them.
    if_complete : Scores or None
        Had they been complete. None if the rows cannot show it, and then `withheld` says why.
    """

    as_given: Scores | None
    if_complete: Scores | None
    withheld: str | None = None
