"""Each row's chance of staying uncensored, by whose inverse the rows that did stand in for those that did not."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.linear_model import PoissonRegressor

from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.baseline_hazard import StepFunction, hazard_steps
from drkm4mc.tables.warping import Warping

CENSORING_EVIDENCE = 10.0  # a χ² beyond twice the log of the terms, from which it is modelled: bias against noise
CENSORING_TERMS = 30  # the most telling, that the model takes: the same
CENSORING_RIDGE = 3.0  # tame weights against bias
LEAST_UNCENSORED = 0.02  # the floor under that chance: the same
_PASSES = 4
_LEAST_CENSORED_ROWS = 20


@dataclass(frozen=True)
class Censoring:
    """A row stays uncensored with the `baseline` chance to the power of its `ratio`, shape (n_subjects,).

    That is Kaplan and Meier's curve of the censoring, unless a score test finds that it depends on the columns. Then
    it is Cox's model of their scores, squares and gaps.
    """

    baseline: StepFunction
    ratio: np.ndarray

    @classmethod
    def fit(cls, subjects: Subjects) -> Self:
        y, weight = subjects.y, subjects.weight / subjects.weight.mean()
        ratio = np.ones(len(y))
        design = _telling_terms(subjects, weight, _exposure(y, weight, ratio))
        for _ in range(_PASSES if design.shape[1] else 0):
            exposure = np.maximum(_exposure(y, weight, ratio), 1e-9)
            model = PoissonRegressor(alpha=CENSORING_RIDGE / (weight @ exposure), solver="newton-cholesky")
            ratio = model.fit(design, ~y["event"] / exposure, weight * exposure).predict(design)
        times, hazards = _hazards(y, weight, ratio)
        staying = np.exp(-np.cumsum(hazards)) if design.shape[1] else np.cumprod(1 - hazards.clip(0, 1))
        return cls(StepFunction(times, staying, 1.0), ratio)

    @property
    def depends_on_columns(self) -> bool:
        return bool(np.ptp(self.ratio) > 0)


def inverse_chance(staying: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """The weight of a row of this `ratio`, where the baseline's chance is `staying`."""
    return 1 / np.maximum(staying**ratio, LEAST_UNCENSORED)


def _hazards(y: np.ndarray, weight: np.ndarray, ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Breslow's. A row with the event leaves before those that are censored at the same time."""
    leaves = np.where(y["event"], np.nextafter(y["time"], -np.inf), y["time"])
    times, hazards = hazard_steps(leaves, ~y["event"], weight, weight * ratio)
    return times[hazards > 0], hazards[hazards > 0]


def _exposure(y: np.ndarray, weight: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    times, hazards = _hazards(y, weight, ratio)
    cumulative = StepFunction(times, np.cumsum(hazards), 0.0)
    return np.where(y["event"], cumulative.just_before(y["time"]), cumulative.at(y["time"]))


def _telling_terms(subjects: Subjects, weight: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Shape (n_rows, n_terms). There are none unless one of them clearly goes with the censoring."""
    is_censored = ~subjects.y["event"]
    if is_censored.sum() < _LEAST_CENSORED_ROWS:
        return np.empty((len(weight), 0))
    warping = Warping.fit(subjects.X)
    scores = np.nan_to_num(warping(subjects.X))
    gaps = np.isnan(subjects.X)
    terms = np.hstack([scores, scores[:, warping.is_graded] ** 2 / 2, gaps[:, gaps.any(axis=0)]])
    terms -= np.average(terms, axis=0, weights=weight * exposure)
    residuals = weight * (is_censored - exposure)
    variance = np.maximum(
        residuals**2 @ terms**2, (weight**2 * exposure) @ terms**2 * residuals.var() / exposure.mean()
    )
    evidence = (residuals @ terms) ** 2 / np.maximum(variance, 1e-12)
    if evidence.max() < CENSORING_EVIDENCE + 2 * np.log(terms.shape[1]):
        return terms[:, :0]
    return terms[:, np.argsort(-evidence)[:CENSORING_TERMS]]
