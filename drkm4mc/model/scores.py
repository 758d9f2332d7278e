"""A fit's own cross-validated figures. `low` and `high` are None where the folds' fits differ too much."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from drkm4mc.model.description import three_digits

_NO_INTERVAL = "no interval, since the folds' fits differ too much; validate gives one"


def _interval(low: float | None, high: float | None, as_text: Callable[[float], str]) -> str:
    return _NO_INTERVAL if low is None or high is None else f"{as_text(low)} to {as_text(high)}"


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

    loss_title: ClassVar[str] = "Brier score"

    @property
    def loss_as_text(self) -> str:
        return f"{self.brier:.3f}"

    @property
    def by_name(self) -> dict[str, float | None]:
        return {"error": self.error, "auc": self.auc, "brier": self.brier}

    def __str__(self) -> str:
        if self.brier is None:
            return f"error {self.error:.1%}"
        auc = "" if self.auc is None else f"AUC {self.auc:.3f}, "
        interval = _interval(self.low, self.high, "{:.1%}".format)
        return f"{auc}Brier score {self.brier:.3f}, error {self.error:.1%} ({interval})"


@dataclass(frozen=True)
class NumberScores:
    """`low` and `high` bound the root mean squared error with 95% confidence. `r2` is None for a constant outcome."""

    rmse: float
    low: float | None
    high: float | None
    mae: float
    r2: float | None

    loss_title: ClassVar[str] = "Root mean squared error"

    @property
    def error(self) -> float:
        return self.rmse

    loss = error

    @property
    def loss_as_text(self) -> str:
        return three_digits(self.rmse)

    @property
    def by_name(self) -> dict[str, float | None]:
        return {"rmse": self.rmse, "mae": self.mae, "r2": self.r2}

    def __str__(self) -> str:
        r2 = "" if self.r2 is None else f", R² {self.r2:.3f}"
        interval = _interval(self.low, self.high, three_digits)
        return f"RMSE {three_digits(self.rmse)} ({interval}), MAE {three_digits(self.mae)}{r2}"


@dataclass(frozen=True)
class TimeScores:
    """`low` and `high` bound Uno's concordance with 95% confidence. `brier` is that of the event by the `horizon`."""

    concordance: float
    low: float | None
    high: float | None
    brier: float
    horizon: float

    loss_title: ClassVar[str] = "Brier score"

    @property
    def error(self) -> float:
        """The share of pairs in the wrong order."""
        return 1 - self.concordance

    @property
    def loss_as_text(self) -> str:
        return f"{self.brier:.3f}"

    @property
    def by_name(self) -> dict[str, float | None]:
        return {"concordance": self.concordance, "brier": self.brier}

    def __str__(self) -> str:
        interval = _interval(self.low, self.high, "{:.3f}".format)
        return f"concordance {self.concordance:.3f} ({interval}), Brier score {self.brier:.3f} at time {self.horizon:g}"


AnyScores = Scores | NumberScores | TimeScores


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

    as_given: AnyScores | None
    if_complete: AnyScores | None
    withheld: str | None = None
