"""The measures of a survival model, under signed weights and inverse probability of censoring weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from drkm4mc.assessment.measures.censoring import Censoring
from drkm4mc.assessment.measures.class_measures import MEASURES, Worth, trials_of_pairs
from drkm4mc.assessment.measures.class_points import ClassPoints
from drkm4mc.assessment.measures.concordance import tally_pairs
from drkm4mc.assessment.measures.points import Measure, Measured, Points, Scorers, ratio_of_sums, weighted_mean
from drkm4mc.tables.handful import HANDFUL

FITTED_SCORE_WIDENING = 1.2  # of standard errors under strata of the prognostic score: coverage against width


@dataclass(frozen=True)
class TimePoints(Points):
    """The forecasts are the risk score and, if the model gives them, the risks by each of `times`.

    Attributes
    ----------
    times : ndarray of shape (n_times,)
        The last is the horizon.
    censoring : Censoring
        For the weights up to the horizon.
    last_pair_time, pair_censoring
        Uno's concordance counts the events up to this time, with these weights.
    """

    times: np.ndarray
    censoring: Censoring
    last_pair_time: float
    pair_censoring: Censoring

    def weighed_like(self, other: Self) -> Self:
        """Two models' columns may give different models of the censoring. Both then take the more cautious one."""
        chosen = min(other, self, key=lambda own: (own.censoring.conditioning == "nothing", own.last_pair_time))
        return replace(
            self, censoring=chosen.censoring, last_pair_time=chosen.last_pair_time, pair_censoring=chosen.pair_censoring
        )

    def states_at(self, time: float) -> np.ndarray:
        """As `Censoring.states`, shape (2, n_points)."""
        return self.censoring.states(self.y, self.subject, time)

    @cached_property
    def is_known_at_horizon(self) -> np.ndarray:
        """Whether each point was seen free of the event then, and whether it had had it. Shape (2, n_points)."""
        has_event = self.y["event"] & (self.y["time"] <= self.times[-1])
        return np.array([~has_event & (self.y["time"] >= self.times[-1]), has_event])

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
        predicted = (self.forecasts[point, -1] >= 0.5).astype(int)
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

    def pair_weights(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Uno's, as terms of `tally_pairs`: one over the chance that both rows stay uncensored until the event."""
        censoring, time = self.pair_censoring, self.y["time"]
        stratum = censoring.stratum[self.subject]
        is_counted = self.y["event"] & (time <= self.last_pair_time)
        first = self.weights * is_counted * censoring.inverse_chance(time, stratum)
        return [
            (first * censoring.inverse_chance(time, np.full(len(time), own)), self.weights * (stratum == own))
            for own in np.unique(stratum)
        ]


def _concordance(points: TimePoints, terms: list[tuple[np.ndarray, np.ndarray]]) -> Measured | None:
    """Among pairs within a fold. Each fold has a say in proportion to its size."""
    tallies = np.zeros((2, len(points.y)))
    for fold in filter(len, points.by_fold()):
        y, risk = points.y[fold], points.ranked.forecasts[fold, 0]
        size = max(points.weights[fold].sum(), 1e-300)
        for first, second in terms:
            tallies[:, fold] += tally_pairs(y, risk, first[fold], second[fold]) / size
    concordant, pairs = tallies
    if not pairs.sum() > 0:
        return None
    value = float(concordant.sum() / pairs.sum())
    return Measured(value, 2 * (concordant - value * pairs) / pairs.sum())


def _concordance_measure(title: str, terms: Callable[[TimePoints], list[tuple[np.ndarray, np.ndarray]]]) -> Measure:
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


def _allowing_for_the_score(measure: Measure) -> Measure:
    """The influence functions take the strata as given, but a prognostic score was itself fitted to these rows."""

    def of(points: TimePoints) -> Measured | None:
        found = measure.of(points)
        if found is None or points.censoring.conditioning != "prognosis":
            return found
        return found._replace(influence=FITTED_SCORE_WIDENING * found.influence)

    return measure._replace(of=of)


_CONCORDANCES = {
    "concordance": _concordance_measure("Concordance (Uno's)", TimePoints.pair_weights),
    "harrell": _concordance_measure(
        "Concordance (Harrell's)", lambda points: [(points.weights * points.y["event"], points.weights)]
    ),
}
_UP_TO_THE_HORIZON = {
    "auc": _at_horizon("auc"),
    "brier": Measure("Brier score", lambda points: weighted_mean(points.misses_at(-1), points.weights), "loss"),
    "integrated_brier": Measure(
        "Integrated Brier score", lambda points: weighted_mean(points.squared_misses, points.weights), "loss"
    ),
    "observed_over_expected": Measure(
        "Observed over expected (1 is right)",
        lambda points: ratio_of_sums(
            points.weights * points.states_at(points.times[-1])[1], points.weights * points.forecasts[:, -1]
        ),
        "ratio",
        "positive risks",
        bad_miss=lambda points: 1 / max(points.forecasts[:, -1].mean(), 1e-9),
    ),
    "calibration_intercept": _at_horizon("calibration_intercept"),
    "calibration_slope": _at_horizon("calibration_slope"),
}
TIME_MEASURES = _CONCORDANCES | {name: _allowing_for_the_score(own) for name, own in _UP_TO_THE_HORIZON.items()}
