"""The candidates for λ, σ and the propensity floor, and how the default ones are weighed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.options import Candidates, check_fraction

FLOORS = (1.0, 0.3, 0.1, 0.02)  # a lower floor trusts the imputer less, and gives noisier weights
PENALTY_RATE = 2.0  # times 1/n, for each squared decade from the usual values: luck against adaptation
PENALTY_PER_FLOOR_DECADE = 2.0  # in squared decades: how much a correction must show before it is used
PENALTY_LEAST_ROWS = 50  # below this the penalty stops growing, so that a clear winner can still win
JUDGING_FLOOR_RATE = 4.0  # over √n: the held-out weights' bias against their noise
JUDGING_FLOOR_RANGE = (0.04, 0.2)
AIPW_FLOOR_RATE = 1.5  # the same where the weights also calibrate or measure, so that bias counts for more


class Candidate(NamedTuple):
    lam: float
    floor: float
    sigma: float | None


@dataclass(frozen=True)
class Axis:
    """One setting's candidates, smoothest first. A default axis has a `usual` value; a user's has None."""

    values: tuple[float, ...]
    usual: float | None = None

    @classmethod
    def given(cls, name: str, given: Any, check: Callable[[str, Any], float], falling: bool) -> Self:
        values = {check(name, value) for value in (given if np.ndim(given) else [given])}
        if not values:
            raise ValueError(
                f"{name} is an empty list. Give a number, a list of numbers, or None for the default grid."
            )
        return cls(tuple(sorted(values, reverse=falling)))

    @classmethod
    def around(cls, usual: float, decades: tuple[float, ...]) -> Self:
        return cls(tuple((usual * 10 ** np.array(decades)).tolist()), usual)

    def __len__(self) -> int:
        return len(self.values)

    def decades_from_usual(self, values: np.ndarray) -> np.ndarray:
        return np.zeros(len(values)) if self.usual is None else np.abs(np.log10(values / self.usual))


NO_FLOOR = Axis((0.0,))


def floor_axis(floor: Candidates, recipe: Recipe, subjects: Subjects, usual: tuple[float, ...] = FLOORS) -> Axis:
    if floor is None:
        axis = Axis((1.0,) if recipe.lacks_complete_rows(subjects) else usual, usual=1.0)
    else:
        axis = Axis.given("min_propensity", floor, check_fraction, falling=True)
    if not recipe.needs_propensity(subjects):
        return NO_FLOOR
    if not subjects.patterns.complete.any():
        return replace(axis, values=(1.0,))
    return axis


def judging_floor(recipe: Recipe, subjects: Subjects, rows: int, rate: float = JUDGING_FLOOR_RATE) -> float:
    """The floor of held-out weights. It trades bias for noise like any other, so it falls as the rows grow."""
    if recipe.lacks_complete_rows(subjects):
        return 1.0
    return float(np.clip(rate / rows**0.5, *JUDGING_FLOOR_RANGE))


@dataclass(frozen=True)
class Grid:
    """Every combination of the axes, for a machine that learns from `rows` rows. Only a Gaussian kernel has σ."""

    lams: Axis
    floors: Axis
    rows: int
    sigmas: Axis | None = None
    penalty_rate: float = PENALTY_RATE

    @property
    def sigma_values(self) -> tuple[float | None, ...]:
        return self.sigmas.values if self.sigmas else (None,)

    @property
    def candidates(self) -> list[Candidate]:
        """By σ, then floor, then λ: the order in which they are fitted."""
        combinations = product(self.sigma_values, self.floors.values, self.lams.values)
        return [Candidate(lam, floor, sigma) for sigma, floor, lam in combinations]

    def for_share(self, share: float) -> Self:
        """The grid for a search on this share of the rows."""
        lams = self.lams
        if lams.usual is not None:
            lams = Axis(tuple(lam / share for lam in lams.values), lams.usual / share)
        return replace(self, lams=lams, rows=max(1, round(self.rows * share)))

    def carry_over(self, best: Candidate, share: float) -> Candidate:
        """The candidate for all the rows, from the best on a share of them. A λ from a user's grid is kept."""
        return best if self.lams.usual is None else best._replace(lam=best.lam * share**0.5)

    def penalties(self) -> np.ndarray:
        """The lead that each candidate needs to be chosen over the usual values.

        On few rows, the best of 140 noisy scores is mostly the luckiest. The penalty falls as 1/n, faster
        than the noise, so with enough rows the scores alone decide.
        """
        lam, floor, sigma = np.array(self.candidates, float).T
        distance = self.lams.decades_from_usual(lam) ** 2
        if self.sigmas:
            distance += self.sigmas.decades_from_usual(sigma) ** 2
        distance += PENALTY_PER_FLOOR_DECADE * self.floors.decades_from_usual(floor)
        return self.penalty_rate * distance / max(self.rows, PENALTY_LEAST_ROWS)
