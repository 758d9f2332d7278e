"""The candidates for λ, σ and the propensity floor, and how the default ones are weighed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drkm4mc.machine.losses import QUADRATIC
from drkm4mc.machine.settings import Settings
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.recipe import Recipe
from drkm4mc.options import check_fraction, check_positive

FLOORS = (1.0, 0.3, 0.1, 0.02)
_LAM_STEPS = 10 ** np.arange(1.5, -1.6, -0.5)
_SIGMA_STEPS = 10 ** np.arange(-1.0, 1.1, 0.5)


def grid_values(name: str, given: Any, check: Callable[[str, Any], float], falling: bool) -> tuple[float, ...]:
    values = {check(name, value) for value in (given if np.ndim(given) else [given])}
    if not values:
        raise ValueError(f"{name} is an empty list. Give a number, a list of numbers, or None for the default grid.")
    return tuple(sorted(values, reverse=falling))


def judging_floor(recipe: Recipe, subjects: Subjects, rows: int) -> float:
    """The floor of held-out weights. It trades bias for noise like any other, so it falls as the rows grow."""
    return 1.0 if recipe.lacks_complete_rows(subjects) else min(0.2, max(0.04, 4 / rows**0.5))


@dataclass(frozen=True)
class Grid:
    """Candidates, smoothest first. A default grid has a `usual` value; a user's grid has None."""

    lams: tuple[float, ...]
    sigmas: tuple[float, ...]
    floors: tuple[float, ...]
    judging_floor: float
    rows: int
    usual_lam: float | None
    usual_sigma: float | None
    usual_floor: float | None

    @classmethod
    def build(
        cls,
        lam: Any,
        sigma: Any,
        floor: Any,
        subjects: Subjects,
        recipe: Recipe,
        settings: Settings,
        variance: float,
    ) -> "Grid":
        """`variance` is the sum of the columns' variances as the kernel sees them."""
        rows = len(subjects) if recipe.method.uses_imputer else int(subjects.patterns.complete.sum())
        usual_lam = usual_sigma = usual_floor = None
        if lam is None:
            usual_lam = (2 if settings.loss.kind == QUADRATIC else 0.7) / rows
            usual_lam *= variance if settings.kernel.is_linear else 1
            lam = usual_lam * _LAM_STEPS
        if sigma is None:
            usual_sigma = 0.6 / variance
            sigma = usual_sigma * _SIGMA_STEPS
        if floor is None:
            usual_floor, floor = 1.0, 1.0 if recipe.lacks_complete_rows(subjects) else FLOORS
        sigmas, floors = (
            grid_values("sigma", sigma, check_positive, False),
            grid_values("min_propensity", floor, check_fraction, True),
        )
        if settings.kernel.is_linear:
            usual_sigma, sigmas = None, (1.0,)
        if not recipe.method.uses_propensity or subjects.patterns.complete.all():
            usual_floor, floors = None, (0.0,)
        elif not subjects.patterns.complete.any():
            floors = (1.0,)
        lams = grid_values("lam", lam, check_positive, True)
        return cls(
            lams, sigmas, floors, judging_floor(recipe, subjects, rows), rows, usual_lam, usual_sigma, usual_floor
        )

    @property
    def size(self) -> int:
        return len(self.lams) * len(self.sigmas) * len(self.floors)

    def for_share(self, share: float) -> "Grid":
        """The grid for a search on this share of the rows."""
        if self.usual_lam is None:
            return replace(self, rows=max(1, round(self.rows * share)))
        lams = tuple(lam / share for lam in self.lams)
        return replace(self, rows=max(1, round(self.rows * share)), lams=lams, usual_lam=self.usual_lam / share)

    def carry_over(self, lam: float, share: float) -> float:
        """λ for all the rows, from the best on a share of them. A value from a user's grid is kept."""
        return lam if self.usual_lam is None else lam * share**0.5

    def penalty(self, lam: np.ndarray, sigma: np.ndarray, floor: np.ndarray) -> np.ndarray:
        """The lead that a candidate needs to be chosen over the usual values.

        On few rows, the best of 140 noisy scores is mostly the luckiest. The penalty falls as 1/n, faster
        than the noise, so with enough rows the scores alone decide.
        """
        total = np.zeros(len(lam))
        if self.usual_lam is not None:
            total += np.log10(lam / self.usual_lam) ** 2
        if self.usual_sigma is not None:
            total += np.log10(sigma / self.usual_sigma) ** 2
        if self.usual_floor is not None:
            total += 2 * np.log10(self.usual_floor / floor)
        return 2 * total / max(self.rows, 50)
