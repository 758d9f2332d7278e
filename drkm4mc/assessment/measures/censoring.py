"""Inverse probability of censoring weights (IPCW), by the Kaplan–Meier estimate of the censoring within strata.

Within a stratum these weights sum to its size, unless its follow-up ends while some are still at risk. That part of
the population is then lost, and positivity has failed. So the strata are, of these, the first that lose next to no one:

1. One stratum, if a score test finds no column that goes with the censoring.
2. Strata of the censoring score. This assumes that censoring is independent of the event given the columns.
3. Strata of the prognostic score. This also assumes that rows of one prognosis fare alike, however
   long they could be followed, as when the date of entry fixes that.

A model's predictions may go with the censoring within a stratum, as when it uses the year of entry. Rows that were
followed then cannot stand in for the others' predictions. So with several strata the weights are augmented (AIPCW):
each row keeps its own prediction and its whole weight, shared between the two states.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.linear_model import PoissonRegressor

from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.times.baseline_hazard import StepFunction, hazard_steps, kaplan_meier
from drkm4mc.tables.warping import Warping

CENSORING_EVIDENCE = 10.0  # a χ² beyond twice the log of the terms, from which it is modelled: bias against noise
SCORE_TERMS = 30  # the most telling, that a score takes: the same
SCORE_RIDGE = 3.0  # on their coefficients: the same
MOST_STRATA = 12  # confounding within them against the time for pairs of rows
FOLLOWED_PER_STRATUM = 10  # rows, on average, for strata of the prognostic score: empty strata against confounding
PROGNOSTIC_EVIDENCE = 3.84  # the χ² that a term of that score needs, or a useless year would sort rows into cohorts
SAME_PROGNOSIS = 0.2  # the log hazard ratio up to which its strata may be merged: withheld figures against bias
MOST_LOST_SHARE = 0.01  # of the population, for which no row may stand: withheld figures against biased ones
_LEAST_CENSORED_ROWS = 20
_PASSES = 4

Conditioning = Literal["nothing", "columns", "prognosis"]


@dataclass(frozen=True)
class Censoring:
    """Each subject's `stratum`, and each stratum's `curves` of staying uncensored, G, and of `survival`, S."""

    conditioning: Conditioning
    stratum: np.ndarray
    curves: list[StepFunction]
    survival: list[StepFunction]

    @classmethod
    def within(cls, stratum: np.ndarray, conditioning: Conditioning, subjects: Subjects) -> Self:
        curves, survival = [], []
        for own in range(stratum.max() + 1):
            y, weight = subjects.y[stratum == own], subjects.weight[stratum == own]
            times, hazards = hazard_steps(_exit_times(y), ~y["event"], weight, weight)
            curves.append(StepFunction(times[hazards > 0], np.cumprod(1 - hazards[hazards > 0].clip(0, 1)), 1.0))
            survival.append(kaplan_meier(y, weight))
        return cls(conditioning, stratum, curves, survival)

    def inverse_chance(self, times: np.ndarray, stratum: np.ndarray) -> np.ndarray:
        """One over each point's chance of staying uncensored until its time, or 0 if it has none. Shape (n_points,)."""
        chance = np.empty(len(times))
        for own in np.flatnonzero(np.bincount(stratum)):
            chance[stratum == own] = self.curves[own].just_before(times[stratum == own])
        return _inverse(chance)

    def weights(self, y: np.ndarray, subject: np.ndarray, time: float) -> np.ndarray:
        """0 for a point whose state at this `time` is unknown. One that is censored then was seen free of the event."""
        is_known = y["event"] | (y["time"] >= time)
        return is_known * self.inverse_chance(np.minimum(y["time"], time), self.stratum[subject])

    def states(self, y: np.ndarray, subject: np.ndarray, time: float) -> np.ndarray:
        """Each point's weights for being free of the event at this time, and for having had it: (2, n_points)."""
        if self.conditioning == "nothing":
            has_event = y["event"] & (y["time"] <= time)
            return self.weights(y, subject, time) * np.array([~has_event, has_event])
        stratum = self.stratum[subject]
        free = np.empty(len(y))
        for own in np.flatnonzero(np.bincount(stratum)):
            free[stratum == own] = _pseudo_values(y[stratum == own], self.curves[own], self.survival[own], time)
        return np.array([free, 1 - free])


def _pseudo_values(y: np.ndarray, staying: StepFunction, survival: StepFunction, horizon: float) -> np.ndarray:
    """The augmented estimate of being free of the event at the horizon h, for each row. Their mean is S(h).

    With u the earlier of a row's time and h, and q(t) = S(h)/S(t), it is 1{no event by u}·q(u)/G(u-) less the sum, over
    the times c before u at which a row was censored, of q(c) times the step of 1/G there.
    """
    at_horizon = survival.at(np.array(horizon))
    last_seen = np.minimum(y["time"], horizon)
    is_free = ~(y["event"] & (y["time"] <= horizon))
    own_term = is_free * at_horizon * _inverse(survival.at(last_seen) * staying.just_before(last_seen))
    steps = np.diff(_inverse(staying.values), prepend=1) * at_horizon * _inverse(survival.at(staying.times))
    return own_term - StepFunction(staying.times, np.cumsum(steps), 0.0).just_before(last_seen)


def _inverse(chance: np.ndarray) -> np.ndarray:
    return np.divide(1, chance, out=np.zeros(len(chance)), where=chance > 1e-12)


@dataclass(frozen=True)
class CensoringModels:
    """Those that some subjects offer. Which is right depends on how far ahead the weights must reach."""

    subjects: Subjects

    def until(self, time: float) -> Censoring:
        """The first that stands for everyone until this time, or else the last."""
        if self._given_columns is None:
            return self.marginal
        if self.stands_for_everyone(self._given_columns, time):
            return self._given_columns
        n_followed = np.sum(self.subjects.y["time"] >= time)
        n_strata = int(np.clip(n_followed // FOLLOWED_PER_STRATUM, 2, self._n_strata))
        censoring = Censoring.within(_strata(self._prognostic_score, n_strata), "prognosis", self.subjects)
        while not self.stands_for_everyone(censoring, time) and (merged := self._merged(censoring, time)):
            censoring = merged
        return censoring

    def _merged(self, censoring: Censoring, time: float) -> Censoring | None:
        """With a stratum that loses rows joined to the next of nearly the same prognosis, if there is one."""
        stratum = censoring.stratum
        weights = censoring.weights(self.subjects.y, np.arange(len(stratum)), time)
        loses = np.bincount(stratum, self.subjects.weight * (1 - weights)) > 1e-9 * self.subjects.weight.sum()
        steps = np.diff(np.bincount(stratum, self._prognostic_score) / np.bincount(stratum))
        steps[~(loses[:-1] | loses[1:])] = np.inf
        if steps.min(initial=np.inf) > SAME_PROGNOSIS:
            return None
        return Censoring.within(stratum - (stratum > steps.argmin()), "prognosis", self.subjects)

    def lost_share(self, censoring: Censoring, time: float) -> float:
        weights = censoring.weights(self.subjects.y, np.arange(len(self.subjects)), time)
        return float(1 - np.average(weights, weights=self.subjects.weight))

    def effective_share(self, censoring: Censoring, time: float) -> float:
        """Kish's effective number of the rows followed until this time, over the number that they stand for.

        With one stratum it is the chance of staying uncensored until then.
        """
        followed = np.flatnonzero(self.subjects.y["time"] >= time)
        weights = censoring.weights(self.subjects.y[followed], followed, time)
        return float(1 / np.average(weights, weights=self.subjects.weight[followed] * weights))

    def stands_for_everyone(self, censoring: Censoring, time: float) -> bool:
        return self.lost_share(censoring, time) <= MOST_LOST_SHARE

    @cached_property
    def marginal(self) -> Censoring:
        return Censoring.within(np.zeros(len(self.subjects), int), "nothing", self.subjects)

    @property
    def _n_strata(self) -> int:
        return int(np.clip(np.cbrt(len(self.subjects)), 2, MOST_STRATA))

    @cached_property
    def _given_columns(self) -> Censoring | None:
        """None unless a column clearly goes with the censoring."""
        is_censored = ~self.subjects.y["event"]
        if is_censored.sum() < _LEAST_CENSORED_ROWS:
            return None
        regression = _HazardRegression(self._terms, is_censored, self.subjects)
        if regression.evidence.max() < CENSORING_EVIDENCE + 2 * np.log(self._terms.shape[1]):
            return None
        return Censoring.within(_strata(regression.score(), self._n_strata), "columns", self.subjects)

    @cached_property
    def _prognostic_score(self) -> np.ndarray:
        return _HazardRegression(self._terms, self.subjects.y["event"], self.subjects).score(PROGNOSTIC_EVIDENCE)

    @cached_property
    def _terms(self) -> np.ndarray:
        """The columns' scores, their squares and their gaps, shape (n_subjects, n_terms)."""
        X = self.subjects.X
        warping = Warping.fit(X)
        scores, gaps = np.nan_to_num(warping(X)), np.isnan(X)
        return np.hstack([scores, scores[:, warping.is_graded] ** 2 / 2, gaps[:, gaps.any(axis=0)]])


class _HazardRegression:
    """A Cox model for the rows that `ends` marks, as Poisson regressions on Breslow's cumulative hazard."""

    def __init__(self, terms: np.ndarray, ends: np.ndarray, subjects: Subjects) -> None:
        self.ends = ends
        self.exit_times = _exit_times(subjects.y)
        self.weight = subjects.weight / subjects.weight.mean()
        self.exposure = self._baseline_exposure(np.zeros(len(ends)))
        self.terms = terms - np.average(terms, axis=0, weights=self.weight * self.exposure)

    def _baseline_exposure(self, score: np.ndarray) -> np.ndarray:
        times, hazards = hazard_steps(self.exit_times, self.ends, self.weight, self.weight * np.exp(score))
        return np.maximum(StepFunction(times, np.cumsum(hazards), 0.0).at(self.exit_times), 1e-9)

    @cached_property
    def evidence(self) -> np.ndarray:
        """The χ² of each term's score test, with the larger of its robust variance and the model's."""
        residuals = self.weight * (self.ends - self.exposure)
        squares = self.terms**2
        by_the_model = (self.weight**2 * self.exposure) @ squares * residuals.var() / self.exposure.mean()
        return (residuals @ self.terms) ** 2 / np.maximum(np.maximum(residuals**2 @ squares, by_the_model), 1e-12)

    def score(self, least_evidence: float = 0.0) -> np.ndarray:
        """The log hazard ratio of each row, shape (n_subjects,)."""
        n_terms = min(SCORE_TERMS, np.sum(self.evidence > least_evidence))
        design = self.terms[:, np.argsort(-self.evidence)[:n_terms]]
        score = np.zeros(len(self.ends))
        for _ in range(_PASSES if n_terms and self.ends.any() else 0):
            exposure = self._baseline_exposure(score)
            model = PoissonRegressor(alpha=SCORE_RIDGE / (self.weight @ exposure), solver="newton-cholesky")
            score = design @ model.fit(design, self.ends / exposure, self.weight * exposure).coef_
        return score


def _strata(score: np.ndarray, n_strata: int) -> np.ndarray:
    """Of about equal size, numbered from 0. Rows of one score are in one."""
    return np.unique(n_strata * (rankdata(score) - 0.5) // len(score), return_inverse=True)[1]


def _exit_times(y: np.ndarray) -> np.ndarray:
    """A row with the event leaves just before those that are censored at the same time."""
    return np.where(y["event"], np.nextafter(y["time"], -np.inf), y["time"])
