"""The measures of a survival model, under signed weights and inverse probability of censoring weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from drkm4mc.assessment.measures.censoring import Censoring
from drkm4mc.assessment.measures.class_measures import MEASURES, Worth, trials_of_pairs
from drkm4mc.assessment.measures.class_points import ClassPoints
from drkm4mc.assessment.measures.concordance import pairs_at_risk, pairs_with_competing
from drkm4mc.assessment.measures.points import Measure, Measured, Points, Scorers, ratio_of_sums
from drkm4mc.tables.handful import HANDFUL

FITTED_SCORE_WIDENING = 1.2  # of standard errors under strata of the prognostic score: coverage against width

_PairTerm = tuple[Callable[..., np.ndarray], np.ndarray, np.ndarray]  # a kind of pair, and the weights of its two ends


@dataclass(frozen=True)
class TimePoints(Points):
    """The forecasts are the risk score and, if the model gives them, the risks by each of `times`.

    Attributes
    ----------
    times : ndarray of shape (n_times,)
        The last is the horizon.
    censoring : Censoring
        For the weights up to the horizon.
    pair_times, pair_censoring
        Uno's concordance counts the events between these two times, with these weights.
    threshold : float
        The risk by the horizon from which a point is called positive.
    """

    times: np.ndarray
    censoring: Censoring
    pair_times: tuple[float, float]
    pair_censoring: Censoring
    threshold: float

    def weighed_like(self, other: Self) -> Self:
        """Two models' columns may give different models of the censoring. Both then take the more cautious one."""
        chosen = min(other, self, key=lambda own: (own.censoring.conditioning == "nothing", own.pair_times[1]))
        return replace(
            self, censoring=chosen.censoring, pair_times=chosen.pair_times, pair_censoring=chosen.pair_censoring
        )

    def states_at(self, time: float) -> np.ndarray:
        """As `Censoring.states`, shape (2, n_points)."""
        return self.censoring.states(self.y, self.subject, time)

    @cached_property
    def is_known_at_horizon(self) -> np.ndarray:
        """Whether each point was seen not to have had the event by then, and to have had it. Shape (2, n_points)."""
        horizon = self.times[-1]
        has_event = self.y["event"] & (self.y["time"] <= horizon)
        is_known = ((self.y["time"] >= horizon) | (self.y["cause"] > 0)) & (self.y["entry"] < horizon)
        return np.array([~has_event & is_known, has_event])

    def standing_for(self, places: slice) -> np.ndarray:
        """The weight of the rows at the origin that each point stands for, on average over some of the `times`."""
        if self.censoring.origin is None:
            return self.weights
        return self.weights * np.mean([self.states_at(time).sum(axis=0) for time in self.times[places]], axis=0)

    @property
    def is_called(self) -> np.ndarray:
        return self.forecasts[:, -1] >= self.threshold

    @property
    def lacks_rows_of_an_outcome(self) -> bool:
        return bool(self.is_known_at_horizon.sum(axis=1).min() < HANDFUL)

    @cached_property
    def _horizon_states(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The state, the point and the weight of each of the points' states at the horizon that has a weight."""
        states = self.states_at(self.times[-1])
        state, point = np.nonzero(states)
        return state, point, states[state, point]

    @cached_property
    def at_horizon(self) -> ClassPoints:
        """Having had the event by then, as the second of two classes. Without risks they are ranked by the score."""
        state, point, weight = self._horizon_states

        def two_classes(forecasts: np.ndarray) -> np.ndarray:
            return np.column_stack([1 - forecasts[point, -1], forecasts[point, -1]])

        scorers = self.scorers and Scorers(self.scorers.fold[point], two_classes(self.scorers.forecasts))
        predicted = self.is_called[point].astype(int)
        weights = self.weights[point] * weight
        return ClassPoints(state, two_classes(self.forecasts), weights, self.subject[point], scorers, predicted, 1)

    @property
    def as_classes(self) -> ClassPoints:
        return self.at_horizon

    def measured_at_horizon(self, measure: Measure) -> Measured | None:
        """A classifier's measure, with the influence of each of these points."""
        found = measure.of(self.at_horizon) if len(self.at_horizon.y) else None
        _, point, _ = self._horizon_states
        return found and found._replace(influence=np.bincount(point, found.influence, len(self.y)))

    def misses_at(self, place: int) -> np.ndarray:
        free, has_event = self.states_at(self.times[place])
        risk = self.forecasts[:, -len(self.times) :][:, place]
        return free * risk**2 + has_event * (1 - risk) ** 2

    @cached_property
    def squared_misses(self) -> np.ndarray:
        """Over the `times`, by the trapezoid rule. A model with a risk score alone has none."""
        if self.forecasts.shape[1] == 1:
            return np.zeros(len(self.y))
        shares = np.convolve(np.diff(self.times), [0.5, 0.5]) / np.ptp(self.times)
        return np.sum([share * self.misses_at(place) for place, share in enumerate(shares)], axis=0)

    def uno_terms(self) -> list[_PairTerm]:
        """A pair weighs one over the chance that both rows are observed when their order is settled.

        With competing events this is the estimate of Wolbers and others (2014).
        """
        censoring, time = self.pair_censoring, self.y["time"]
        stratum = censoring.stratum[self.subject]
        at_own_time = self.weights * censoring.inverse_chance(time, stratum)
        first = at_own_time * (self.y["event"] & (self.pair_times[0] <= time) & (time <= self.pair_times[1]))
        terms: list[_PairTerm] = [(pairs_with_competing, first, at_own_time * (time > (censoring.origin or -1)))]
        for own in np.unique(stratum):
            with_the_other = first * censoring.inverse_chance(time, np.full(len(time), own))
            terms.append((pairs_at_risk, with_the_other, self.weights * (stratum == own)))
        return terms

    def harrell_terms(self) -> list[_PairTerm]:
        return [
            (pairs, self.weights * self.y["event"], self.weights) for pairs in (pairs_at_risk, pairs_with_competing)
        ]


def _concordance(points: TimePoints, terms: list[_PairTerm]) -> Measured | None:
    """Among pairs within a fold. Each fold has a say in proportion to its size."""
    tallies = np.zeros((2, len(points.y)))
    for fold in filter(len, points.by_fold()):
        y, risk = points.y[fold], points.ranked.forecasts[fold, 0]
        size = max(points.weights[fold].sum(), 1e-300)
        for tally, first, second in terms:
            tallies[:, fold] += tally(y, risk, first[fold], second[fold]) / size
    concordant, pairs = tallies
    if not pairs.sum() > 0:
        return None
    value = float(concordant.sum() / pairs.sum())
    return Measured(value, 2 * (concordant - value * pairs) / pairs.sum())


def _concordance_measure(title: str, terms: Callable[[TimePoints], list[_PairTerm]]) -> Measure:
    def trials(points: TimePoints, worth: Worth, has_spread: bool) -> float:
        return worth(points.y["event"]) * (6 if has_spread else 1)

    needs = "an event that another row outlives"
    return Measure(title, lambda points: _concordance(points, terms(points)), "area", needs, trials, None, True)


def _at_horizon(name: str) -> Measure:
    measure = MEASURES[name]
    return measure._replace(
        of=lambda points: points.measured_at_horizon(measure),
        needs="rows with the event by the horizon, and rows followed past it, whose risks vary",
        trials=measure.trials and _trials_at_horizon,
    )


def _trials_at_horizon(points: TimePoints, worth: Worth, has_spread: bool) -> float:
    has_event = points.is_known_at_horizon[1]
    return trials_of_pairs(worth(has_event), worth(~has_event), has_spread)


def _at_the_threshold(name: str, needs: str, among: Callable[[TimePoints], np.ndarray]) -> Measure:
    """`among` marks the points in the proportion's denominator."""

    def trials(points: TimePoints, worth: Worth, has_spread: bool) -> float:
        return worth(among(points) & points.is_known_at_horizon.any(axis=0))

    return _at_horizon(name)._replace(needs=needs, trials=trials)


def _brier(points: TimePoints) -> Measured | None:
    return ratio_of_sums(points.weights * points.misses_at(-1), points.standing_for(slice(-1, None)))


def _integrated_brier(points: TimePoints) -> Measured | None:
    return ratio_of_sums(points.weights * points.squared_misses, points.standing_for(slice(None)))


def _observed_over_expected(points: TimePoints) -> Measured | None:
    observed = points.weights * points.states_at(points.times[-1])[1]
    return ratio_of_sums(observed, points.standing_for(slice(-1, None)) * points.forecasts[:, -1])


def _allowing_for_the_score(measure: Measure) -> Measure:
    """The influence functions take the strata as given, but a prognostic score was itself fitted to these rows."""

    def of(points: TimePoints) -> Measured | None:
        found = measure.of(points)
        if found is None or points.censoring.conditioning != "prognosis":
            return found
        return found._replace(influence=FITTED_SCORE_WIDENING * found.influence)

    return measure._replace(of=of)


_CONCORDANCES = {
    "concordance": _concordance_measure("Concordance (Uno's)", TimePoints.uno_terms),
    "harrell": _concordance_measure("Concordance (Harrell's)", TimePoints.harrell_terms),
}
_UP_TO_THE_HORIZON = {
    "auc": _at_horizon("auc"),
    "brier": Measure("Brier score", _brier, "loss"),
    "integrated_brier": Measure("Integrated Brier score", _integrated_brier, "loss"),
    "observed_over_expected": Measure(
        "Observed over expected (1 is right)",
        _observed_over_expected,
        "ratio",
        "positive risks",
        bad_miss=lambda points: 1 / max(points.forecasts[:, -1].mean(), 1e-9),
    ),
    "calibration_intercept": _at_horizon("calibration_intercept"),
    "calibration_slope": _at_horizon("calibration_slope"),
}
TIME_MEASURES = _CONCORDANCES | {name: _allowing_for_the_score(own) for name, own in _UP_TO_THE_HORIZON.items()}
_AT_THE_THRESHOLD = {
    "sensitivity": ("an event by the horizon", lambda points: points.is_known_at_horizon[1]),
    "specificity": ("a row without the event by the horizon", lambda points: points.is_known_at_horizon[0]),
    "ppv": ("a risk at or above the threshold", lambda points: points.is_called),
    "npv": ("a risk below the threshold", lambda points: ~points.is_called),
}
THRESHOLD_MEASURES = {
    name: _allowing_for_the_score(_at_the_threshold(name, *own)) for name, own in _AT_THE_THRESHOLD.items()
}
