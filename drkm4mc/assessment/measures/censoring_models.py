"""Choosing the strata of the censoring weights.

Within a stratum those weights sum to its size, unless its follow-up ends while some are still at risk. That part of
the population is then lost, and positivity has failed. So the strata are, of these, the first that lose next to no one:

1. One stratum, if a score test finds no column that goes with the censoring.
2. Strata of the censoring score. This assumes that censoring is independent of the event given the columns.
3. Strata of the prognostic score. This also assumes that rows of one prognosis fare alike, however
   long they could be followed, as when the date of entry fixes that.

If a column goes with the time of entry, the third are taken at once.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.stats import rankdata

from drkm4mc.assessment.measures.censoring import Censoring, Conditioning, exit_times, size_at_the_origin
from drkm4mc.assessment.measures.hazard_regression import HazardRegression
from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.times.baseline_hazard import since
from drkm4mc.tables.warping import Warping

CENSORING_EVIDENCE = 10.0  # a χ² beyond twice the log of the terms, from which it is modelled: bias against noise
MOST_STRATA = 12  # confounding within them against the time for pairs of rows
FOLLOWED_PER_STRATUM = 10  # rows, on average, for strata of the prognostic score: empty strata against confounding
PROGNOSTIC_EVIDENCE = 3.84  # the χ² that a term of that score needs, or a useless year would sort rows into cohorts
SAME_PROGNOSIS = 0.2  # the log hazard ratio up to which its strata may be merged: withheld figures against bias
MOST_LOST_SHARE = 0.01  # of the population, for which no row may stand: withheld figures against biased ones
_LEAST_CENSORED_ROWS = 20


@dataclass(frozen=True)
class CensoringModels:
    """Those that some subjects offer. Which is right depends on how far ahead the weights must reach.

    With delayed entry, the subjects' follow-up is that since the `origin`.
    """

    subjects: Subjects
    origin: float | None

    @classmethod
    def of(cls, subjects: Subjects, origin: float) -> Self:
        if not (origin or (subjects.y["entry"] > 0).any()):
            return cls(subjects, None)
        return cls(replace(subjects, y=since(subjects.y, origin) if origin else subjects.y), origin)

    def until(self, time: float) -> Censoring:
        """The first that stands for everyone until this time, or else the last."""
        if not self._entry_goes_with_a_column:
            if self._censoring_strata is None:
                return self.marginal
            given_columns = self._within(self._censoring_strata, "columns", time)
            if self.stands_for_everyone(given_columns, time):
                return given_columns
        n_followed = self.is_at_risk(time).sum()
        n_strata = int(np.clip(n_followed // FOLLOWED_PER_STRATUM, 2, self._n_strata))
        censoring = self._within(_strata(self._prognostic_score, n_strata), "prognosis", time)
        while not self.stands_for_everyone(censoring, time) and (merged := self._merged(censoring, time)):
            censoring = merged
        return censoring

    def is_at_risk(self, time: float) -> np.ndarray:
        return (self.subjects.y["entry"] < time) & (self.subjects.y["time"] >= time)

    def _within(self, stratum: np.ndarray, conditioning: Conditioning, until: float) -> Censoring:
        return Censoring.within(stratum, conditioning, self.subjects, self.origin, until)

    def _merged(self, censoring: Censoring, time: float) -> Censoring | None:
        """With a stratum that loses rows joined to the next of nearly the same prognosis, if there is one."""
        stratum = censoring.stratum
        loses = self._lost_by_stratum(censoring, time) > 1e-9
        steps = np.diff(np.bincount(stratum, self._prognostic_score) / np.bincount(stratum))
        steps[~(loses[:-1] | loses[1:])] = np.inf
        if steps.min(initial=np.inf) > SAME_PROGNOSIS:
            return None
        return self._within(stratum - (stratum > steps.argmin()), "prognosis", time)

    def lost_share(self, censoring: Censoring, time: float) -> float:
        return float(self._lost_by_stratum(censoring, time).sum())

    def _lost_by_stratum(self, censoring: Censoring, time: float) -> np.ndarray:
        """The share of all the rows for which none stands: after a stratum's follow-up ends, or before it begins."""
        y, weight, stratum = self.subjects.y, self.subjects.weight, censoring.stratum
        standing = np.bincount(stratum, weight * censoring.weights(y, np.arange(len(y)), time)) / weight.sum()
        if self.origin is None:
            return np.bincount(stratum, weight) / weight.sum() - standing
        by_stratum = [
            (y[stratum == own], weight[stratum == own], curve) for own, curve in enumerate(censoring.survival)
        ]
        sizes = np.array([size_at_the_origin(*own, time) for own in by_stratum])
        first_entries = np.array([rows["entry"].min() for rows, _, _ in by_stratum])
        unobserved = 1 - self.marginal.survival[0].at(first_entries)
        return sizes / sizes.sum() * (1 + unobserved) - standing

    def effective_share(self, censoring: Censoring, time: float) -> float:
        """Kish's effective number of the rows followed until this time, over the number that they stand for.

        With one stratum it is the chance of staying uncensored until then.
        """
        followed = np.flatnonzero(self.is_at_risk(time))
        weights = censoring.weights(self.subjects.y[followed], followed, time)
        standing_for = self.subjects.weight[followed] * weights
        return float(standing_for.sum() / (standing_for @ weights or 1))

    def stands_for_everyone(self, censoring: Censoring, time: float) -> bool:
        return self.lost_share(censoring, time) <= MOST_LOST_SHARE

    @cached_property
    def marginal(self) -> Censoring:
        return self._within(np.zeros(len(self.subjects), int), "nothing", np.inf)

    @property
    def _n_strata(self) -> int:
        return int(np.clip(np.cbrt(len(self.subjects)), 2, MOST_STRATA))

    @cached_property
    def _censoring_strata(self) -> np.ndarray | None:
        """None unless a column clearly goes with the censoring."""
        y = self.subjects.y
        regression = self._if_clear(y["entry"], exit_times(y), (y["cause"] == 0) & (y["entry"] < y["time"]))
        return _strata(regression.score(), self._n_strata) if regression else None

    @cached_property
    def _entry_goes_with_a_column(self) -> bool:
        """With time reversed, a row's entry is its exit (Kalbfleisch and Lawless, 1991)."""
        entry, time = np.maximum(self.subjects.y["entry"], 0), self.subjects.y["time"]
        return self._if_clear(-time, -entry, entry > entry.min()) is not None

    def _if_clear(self, entry: np.ndarray, exit: np.ndarray, ends: np.ndarray) -> HazardRegression | None:
        if ends.sum() < _LEAST_CENSORED_ROWS:
            return None
        regression = HazardRegression(self._terms, entry, exit, ends, self.subjects.weight)
        is_clear = regression.evidence.max() >= CENSORING_EVIDENCE + 2 * np.log(self._terms.shape[1])
        return regression if is_clear else None

    @cached_property
    def _prognostic_score(self) -> np.ndarray:
        y = self.subjects.y
        regression = HazardRegression(self._terms, y["entry"], exit_times(y), y["event"], self.subjects.weight)
        return regression.score(PROGNOSTIC_EVIDENCE)

    @cached_property
    def _terms(self) -> np.ndarray:
        """The columns' scores, their squares and their gaps, shape (n_subjects, n_terms)."""
        X = self.subjects.X
        warping = Warping.fit(X)
        scores, gaps = np.nan_to_num(warping(X)), np.isnan(X)
        return np.hstack([scores, scores[:, warping.is_graded] ** 2 / 2, gaps[:, gaps.any(axis=0)]])


def _strata(score: np.ndarray, n_strata: int) -> np.ndarray:
    """Of about equal size, numbered from 0. Rows of one score are in one."""
    return np.unique(n_strata * (rankdata(score) - 0.5) // len(score), return_inverse=True)[1]
