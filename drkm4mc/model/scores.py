"""A fit's own cross-validated figures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scores:
    """`low` and `high` bound the error, roughly, with 95% confidence. `auc` is None if one class was never held out."""

    error: float
    low: float
    high: float
    auc: float | None
    brier: float

    def __str__(self) -> str:
        auc = "" if self.auc is None else f", AUC {self.auc:.3f}"
        return f"error {self.error:.1%} ({self.low:.1%} to {self.high:.1%}){auc}, Brier score {self.brier:.3f}"
