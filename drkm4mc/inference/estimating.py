"""The coefficients of one model on one weighted sample: the augmented inverse probability weighted (AIPW) estimator."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from drkm4mc.inference.models.model import ByPoint, RegressionModel
from drkm4mc.inference.solving import NoSolutionError, collinear_columns, solve
from drkm4mc.inference.variance import MOST_LEVERAGE, Leverage, imputers_influence, imputers_sway, leverage, totals
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import Nuisance
from drkm4mc.missing.weighting.sample import WeightedSample

FLOOR_GROWTH = 3.0  # the propensity floor is raised by this, for as long as negative weights leave no solution
MANY_UNITS = 30  # a coefficient of complete rows that rests on so many gets a normal interval, as other software gives


class Coefficients(NamedTuple):
    """`units` is as in `Leverage`, `degrees_of_freedom` may be infinite, and `sway` is that of `imputers_sway`."""

    estimate: np.ndarray
    covariance: np.ndarray
    units: np.ndarray
    degrees_of_freedom: np.ndarray
    sway: np.ndarray | float = 0.0


@dataclass(frozen=True)
class Estimation:
    """A model on a standardised design, and the `mean` and `scale` of the user's, whose slopes have these `names`."""

    model: RegressionModel
    mean: np.ndarray
    scale: np.ndarray
    names: list[str]

    @classmethod
    def of(cls, model: RegressionModel, names: list[str]) -> Self:
        mean, scale = model.design.mean(axis=0), model.design.std(axis=0)
        scale = np.where(scale > 1e-12 * np.abs(mean), scale, np.inf)
        return cls(replace(model, design=(model.design - mean) / scale), mean, scale, names)

    def at(self, points: np.ndarray) -> Self:
        model = self.model
        return replace(
            self, model=replace(model, design=model.design[points], y=model.y[points], subject=model.subject[points])
        )

    def of_slopes(self, is_kept: np.ndarray) -> Self:
        model = replace(self.model, design=self.model.design[:, is_kept])
        return type(self)(model, self.mean[is_kept], self.scale[is_kept], list(compress(self.names, is_kept)))

    @cached_property
    def n_intercepts(self) -> int:
        return len(self.model.intercept_names)

    def _to_users(self, n_intercepts: int) -> np.ndarray:
        """The map from coefficients of the standardised design."""
        return np.block(
            [
                [np.eye(n_intercepts), np.tile(-self.mean / self.scale, (n_intercepts, 1))],
                [np.zeros((len(self.scale), n_intercepts)), np.diag(1 / self.scale)],
            ]
        )

    def _listed(self, is_marked: np.ndarray) -> str:
        return ", ".join(np.array(self.names, object)[is_marked][:10])

    def check_not_collinear(self, row: str = "row") -> None:
        is_collinear = collinear_columns(self.model.design)
        if is_collinear.sum() == 1:
            raise ValueError(
                f"The term {self._listed(is_collinear)} is the same in every {row}. Leave it out, or merge levels."
            )
        if is_collinear.any():
            raise ValueError(
                f"The terms {self._listed(is_collinear)} are collinear: in every {row}, one "
                "follows from the others. Leave one out."
            )

    def separation(self, drifting: np.ndarray) -> ValueError:
        slopes = self._listed(drifting[self.n_intercepts :]) or "the terms"
        return ValueError(
            f"There is separation in {slopes}: some values go with one outcome alone, or with no event, so a "
            "coefficient is infinite. Merge those levels, or leave the term out."
        )

    def _leverage(self, by_point: ByPoint, weight: np.ndarray, unit: np.ndarray) -> Leverage:
        found = leverage(self.model.design, self._to_users(1), by_point, weight, unit)
        coefficient = np.append(np.zeros(self.n_intercepts, int), 1 + np.arange(len(self.scale)))
        return Leverage(found.of_unit, found.units[coefficient], found.weighted_units[coefficient])

    def of_complete_rows(self, weight: np.ndarray, cluster: np.ndarray) -> Coefficients:
        """Maximum likelihood with the plain sandwich variance, HC0, or with Stata's factor for clusters."""
        coefficients = solve(self.model, weight)
        by_point = self.model.by_point(coefficients, weight)
        unit = np.unique(cluster, return_inverse=True)[1]
        n_units, n_rows = unit.max() + 1, len(unit)
        factor = (
            1.0
            if n_units == n_rows
            else n_units / max(n_units - 1, 1) * (n_rows - 1) / max(n_rows - len(coefficients), 1)
        )
        _, units, weighted_units = self._leverage(by_point, weight, unit)
        degrees_of_freedom = np.where(weighted_units >= MANY_UNITS, np.inf, np.maximum(weighted_units - 1, 1))
        influence = factor**0.5 * totals(by_point.scores, weight, unit, n_units)
        bread = self._bread(coefficients, weight)
        covariance = bread @ (influence.T @ influence) @ bread.T
        return Coefficients(self._to_users(self.n_intercepts) @ coefficients, covariance, units, degrees_of_freedom)

    def doubly_robust(
        self, subjects: Subjects, nuisance: Nuisance, sample: WeightedSample, floor: float
    ) -> tuple[Coefficients, float]:
        """Also the floor that was used. The units' influences are raised by their leverage, as in HC3."""
        while True:
            weight = sample.weights(floor) * sample.row_weight
            try:
                coefficients = solve(self.model, weight)
                break
            except NoSolutionError:
                if floor == 1:
                    raise
                floor = min(1.0, FLOOR_GROWTH * floor)

        by_point = self.model.by_point(coefficients, weight)
        by_subject = totals(by_point.scores, weight, sample.subject, len(subjects))
        gaps = np.isnan(subjects.X).any(axis=0)
        unchecked = nuisance.unchecked(subjects, floor)
        by_subject += imputers_influence(sample, by_point.scores, gaps, unchecked)
        of_unit, units, weighted_units = self._leverage(
            by_point, np.maximum(weight, 0), subjects.cluster[sample.subject]
        )
        influence = totals(by_subject, np.ones(len(subjects)), subjects.cluster, len(of_unit))
        influence /= 1 - np.minimum(of_unit, MOST_LEVERAGE)[:, None]

        bread = self._bread(coefficients, weight)
        covariance = bread @ (influence.T @ influence) @ bread.T
        sway = imputers_sway(sample, by_point.scores @ bread.T, unchecked) if unchecked.any() else 0.0
        estimate = self._to_users(self.n_intercepts) @ coefficients
        return Coefficients(estimate, covariance, units, np.maximum(weighted_units, 2), sway), floor

    def _bread(self, coefficients: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The map from a change in the score to one in the user's coefficients."""
        return self._to_users(self.n_intercepts) @ np.linalg.inv(self.model.equations(coefficients, weight).information)
