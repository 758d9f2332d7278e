"""How far some subjects' follow-up lets a model of a time to an event be judged."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from drkm4mc.assessment.measures.censoring import Censoring
from drkm4mc.assessment.measures.censoring_models import MOST_LOST_SHARE, CensoringModels
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.summary import round_outwards
from drkm4mc.outcomes.times.baseline_hazard import BaselineHazard, origin_of
from drkm4mc.outcomes.times.risk_sets import weight_at_risk

CONCORDANCE_REACH = 0.1  # the weights' effective share, below which events are left out: noise against late times
_EARLIER = 0.8


class ShortFollowUpError(ValueError):
    """Some rows cannot be judged at a horizon."""


class FollowUp(NamedTuple):
    """Risks are judged from the `origin` to the `horizon`. The next three are as in `TimePoints`.

    `shortfall` says what the measures at the horizon need, if the weights cannot stand for everyone until then.
    """

    origin: float
    horizon: float
    censoring: Censoring
    pair_times: tuple[float, float]
    pair_censoring: Censoring
    shortfall: str | None

    @classmethod
    def of(cls, subjects: Subjects, hazard: BaselineHazard, horizon: float | None, origin: float | None) -> Self:
        """Without an `origin` it is that of the model's baseline `hazard`, unless these rows enter clearly later."""
        if origin is None:
            is_later = _risk_between(hazard, hazard.origin, subjects.y["entry"].min()) > MOST_LOST_SHARE
            origin = origin_of(subjects.y, subjects.people) if is_later else hazard.origin
        models = CensoringModels.of(subjects, origin)
        if horizon is not None:
            _check_some_are_followed(models, horizon)
        horizon = horizon or _usual_horizon(models, hazard.follow_up)
        censoring = models.until(horizon)

        shortfall = None
        if _risk_between(hazard, origin, subjects.y["entry"].min()) > MOST_LOST_SHARE:
            shortfall = f"rows that had entered by {origin:g}, from when the risks run"
        elif not models.stands_for_everyone(censoring, horizon):
            shortfall = _about_the_lost(models, models.lost_share(censoring, horizon))
        pair_times = _pair_times(models)
        return cls(origin, horizon, censoring, pair_times, models.until(pair_times[1]), shortfall)


def _risk_between(hazard: BaselineHazard, start: float, stop: float) -> float:
    return float(-np.expm1(-np.diff(hazard.before_entry(np.array([start, stop]))).item()))


def _about_the_lost(models: CensoringModels, lost: float) -> str:
    if models.origin is None:
        return (
            f"an earlier horizon, since the follow-up of some prognoses ends before it, with {lost:.0%} of all the "
            "rows still at risk"
        )
    return f"rows of every prognosis at risk all the way from the origin to the horizon. {lost:.0%} have no such rows"


def _usual_horizon(models: CensoringModels, follow_up: float) -> float:
    """The events' median time, rounded down, or as much earlier as the follow-up demands."""
    y, people, origin = models.subjects.y, models.subjects.people, models.origin or 0.0
    handful = max(1, people.least)
    reach = min(np.sort(people.largest(y["time"]))[-handful - 1 :][0], follow_up) - origin
    middle = np.median(y["time"][y["event"]]) - origin if y["event"].any() else np.inf
    wanted = origin + (round_outwards(min(middle, 0.9 * reach), 1)[0] or 0.9 * reach)
    horizon = _this_or_earlier(wanted, origin, lambda time: models.stands_for_everyone(models.until(time), time))
    return next(time for time in (horizon, wanted, follow_up) if time > origin or time == follow_up)


def _pair_times(models: CensoringModels) -> tuple[float, float]:
    """Those between which Uno's concordance counts events: as early and as late as the weights are fit for use."""
    y, weight = models.subjects.y, models.subjects.weight
    exits = np.unique(y["time"])
    share_at_risk = weight_at_risk(exits, y["entry"], y["time"], weight) / weight.sum()
    least = CONCORDANCE_REACH * share_at_risk.max()

    def is_within_reach(time: float) -> bool:
        censoring = models.until(time)
        return models.effective_share(censoring, time) >= least - 1e-9 and models.stands_for_everyone(censoring, time)

    observed = models.marginal.curves[0]
    earliest = exits[np.argmax(share_at_risk >= least)]
    is_beyond = (observed.values < least) & (observed.times >= exits[share_at_risk.argmax()])
    latest = observed.times[is_beyond].min(initial=exits[-1])
    return earliest, _this_or_earlier(latest, models.origin or 0.0, is_within_reach)


def _this_or_earlier(time: float, origin: float, will_do: Callable[[float], bool]) -> float:
    """This time if it will do, or else a round earlier one that will, or the origin if there is none."""
    shortest = 1e-6 * (time - origin)
    while time > origin and not will_do(time):
        time = origin + round_outwards(_EARLIER * (time - origin), 1)[0] * (time - origin > shortest)
    return time


def _check_some_are_followed(models: CensoringModels, horizon: float) -> None:
    """They must stand for the rows that were censored before the horizon, if there are any."""
    people, is_followed = models.subjects.people, models.is_at_risk(horizon)
    are_all_known = (is_followed | (models.subjects.y["cause"] > 0)).all() and models.origin is None
    if people.count(is_followed) < max(1, people.least) and not are_all_known:
        which = "an earlier horizon" if models.origin is None else "a horizon at which more are under observation"
        raise ShortFollowUpError(
            f"Only {people.count(is_followed)} of these {people.noun} were followed to the horizon of {horizon:g}, "
            f"which is too few to tell who is still free of the event. Choose {which}."
        )
