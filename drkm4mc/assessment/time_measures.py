"""The measures of a survival model, under signed weights and with the censored rows made up for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drkm4mc.assessment.censoring import Censoring, inverse_chance
from drkm4mc.assessment.concordance import tally_pairs
from drkm4mc.assessment.measures import MEASURES, Worth, trials_of_an_area
from drkm4mc.assessment.points import Measure, Measured, Points, Scorers, ratio_of_sums, weighted_mean
from drkm4mc.assessment.predictions import ClassPoints

CONCORDANCE_REACH = 0.1  # the chance of staying uncensored, below which events are left out: noise against late times
CENSORING_GROUPS = 8  # into which rows are put by their censoring, for the pairs' weights: time against their precision


@dataclass(frozen=True)
class TimePoints(Points):
    """The forecasts are the risk score and, if the model gives them, the risks by each of `times`.

    The last of the `times` is the horizon.
    """

    times: np.ndarray
    censoring: Censoring

    @cached_property
    def _ratio(self) -> np.ndarray:
        return self.censoring.ratio[self.subject]

    @cached_property
    def _staying_until_the_end(self) -> np.ndarray:
        return self.censoring.baseline.just_before(self.y["time"])

    def status_at(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """Whether each point has had the event, and its censoring weight, which is 0 if that is not known."""
        has_ended = self.y["time"] <= time
        staying = np.where(has_ended, self._staying_until_the_end, self.censoring.baseline.at(np.array(time)))
        has_event = has_ended & self.y["event"]
        return has_event, (has_event | ~has_ended) * inverse_chance(staying, self._ratio)

    @cached_property
    def at_horizon(self) -> ClassPoints:
        """Having had the event by then, as the second of two classes. Without risks they are ranked by the score."""
        has_event, weight = self.status_at(self.times[-1])

        def two_classes(forecasts: np.ndarray) -> np.ndarray:
            return np.column_stack([1 - forecasts[:, -1], forecasts[:, -1]])

        scorers = self.scorers and Scorers(self.scorers.fold, two_classes(self.scorers.forecasts))
        predicted = (self.forecasts[:, -1] >= 0.5).astype(int)
        y = has_event.astype(int)
        return ClassPoints(y, two_classes(self.forecasts), self.weights * weight, self.subject, scorers, predicted, 1)

    def misses_at(self, place: int) -> np.ndarray:
        has_event, weight = self.status_at(self.times[place])
        return weight * (has_event - self.forecasts[:, -len(self.times) :][:, place]) ** 2

    @cached_property
    def squared_misses(self) -> np.ndarray:
        """Over the `times`, by the trapezoid rule. A model with a risk score alone has none."""
        if self.forecasts.shape[1] == 1:
            return np.zeros(len(self.y))
        shares = np.convolve(np.diff(self.times), [0.5, 0.5]) / np.ptp(self.times)
        return np.sum([share * self.misses_at(place) for place, share in enumerate(shares)], axis=0)

    def pair_weights(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Uno's, as terms of `tally_pairs`: one over the chance that both rows stay uncensored until the event."""
        staying = self._staying_until_the_end
        first = self.weights * self.y["event"] * (staying >= CONCORDANCE_REACH) * inverse_chance(staying, self._ratio)
        cuts = np.quantile(self._ratio, np.arange(1, CENSORING_GROUPS) / CENSORING_GROUPS)
        group = np.searchsorted(cuts, self._ratio)
        members = (group == own for own in np.unique(group))
        return [(first * inverse_chance(staying, self._ratio[own].mean()), self.weights * own) for own in members]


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
    bad_miss = measure.bad_miss
    return measure._replace(
        of=lambda points: measure.of(points.at_horizon),
        needs="rows with the event by the horizon, and rows followed past it, whose risks vary",
        trials=measure.trials and (lambda points, *others: trials_of_an_area(points.at_horizon, *others)),
        bad_miss=bad_miss and (lambda points: bad_miss(points.at_horizon)),
    )


TIME_MEASURES = {
    "concordance": _concordance_measure("Concordance (Uno's)", TimePoints.pair_weights),
    "harrell": _concordance_measure(
        "Concordance (Harrell's)", lambda points: [(points.weights * points.y["event"], points.weights)]
    ),
    "auc": _at_horizon("auc"),
    "brier": Measure("Brier score", lambda points: weighted_mean(points.misses_at(-1), points.weights), "loss"),
    "integrated_brier": Measure(
        "Integrated Brier score", lambda points: weighted_mean(points.squared_misses, points.weights), "loss"
    ),
    "observed_over_expected": Measure(
        "Observed over expected (1 is right)",
        lambda points: ratio_of_sums(
            points.at_horizon.weights * points.at_horizon.y, points.weights * points.forecasts[:, -1]
        ),
        "ratio",
        "positive risks",
        bad_miss=lambda points: 1 / max(points.forecasts[:, -1].mean(), 1e-9),
    ),
    "calibration_intercept": _at_horizon("calibration_intercept"),
    "calibration_slope": _at_horizon("calibration_slope"),
}
