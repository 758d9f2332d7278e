"""The measures of a survival model, under signed weights and inverse probability of censoring weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drkm4mc.assessment.censoring import Censoring
from drkm4mc.assessment.concordance import tally_pairs
from drkm4mc.assessment.measures import MEASURES, Worth, trials_of_an_area
from drkm4mc.assessment.points import Measure, Measured, Points, Scorers, ratio_of_sums, weighted_mean
from drkm4mc.assessment.predictions import ClassPoints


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

    def status_at(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """Whether each point has had the event, and its censoring weight, which is 0 if that is not known.

        The weights are scaled to keep each stratum's total, also where its follow-up ends a little too soon.
        """
        weight, stratum = self.censoring.weights(self.y, self.subject, time), self.censoring.stratum[self.subject]
        totals, kept = np.bincount(stratum, self.weights), np.bincount(stratum, self.weights * weight)
        scale = np.divide(totals, kept, out=np.ones(len(kept)), where=kept > 0)
        return self.y["event"] & (self.y["time"] <= time), weight * scale[stratum]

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
