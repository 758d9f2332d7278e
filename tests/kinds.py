"""Every kind of outcome under every condition, for the tests of the six laws. A new kind joins by a line in `KINDS`.

Only the public interface is used, so that the laws can be put to any version.
"""

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import drkm4mc as km

HORIZON = 365.0
VISITS = 4


def _times(signal, noise, rng, competing_share=0.0, delay=0):
    """No event comes before the `delay`, within which the rows enter, so that they stand for the whole cohort."""
    time, end = delay + 900 * -np.log(noise) * np.exp(-signal), 400 + 2000 * rng.random(len(signal))
    status = np.where(time < end, np.where(1000 * noise % 1 < competing_share, "transplant", "dead"), "alive")
    entry = np.floor(delay * (777 * noise % 1)) if delay else None
    time, status = pd.Series(np.minimum(time, end), name="outcome"), pd.Series(status, name="status")
    return km.surv(time, status, event_value="dead", entry=entry)


def censored_at(y, closing):
    """The same outcome in a registry that closes then, though not before a row has entered."""
    closed = y.copy()
    closing = np.maximum(closing, y["entry"] + 1) if "entry" in y.dtype.names else closing
    closed["time"] = np.minimum(y["time"], closing)
    for name in {"event", "cause"} & set(y.dtype.names):
        closed[name] = y[name] * (y["time"] <= closing)
    return closed


def _logistic(signal, noise):
    return 1.5 * signal + np.log(noise / (1 - noise))


class Kind(NamedTuple):
    """`draw` makes outcomes from a signal, uniform noise and a generator. `amount` is what a total is a sum of.

    `expected` is a fitted model's prediction of the amount, and `loss` names the measure of its squared error.
    """

    outcome: str
    draw: Callable
    amount: Callable[[Any], np.ndarray]
    expected: Callable
    loss: str
    exposure: str | None = None


def _classes(outcome, draw, label):
    def risk(fit, X):
        return fit.predict_proba(X)[:, list(fit.classes_).index(label)]

    return Kind(outcome, draw, lambda y: np.asarray(y == label, float), risk, "brier")


def _numbers(outcome, draw):
    return Kind(outcome, draw, lambda y: np.asarray(y, float), lambda fit, X: fit.predict(X), "rmse")


def _time(draw):
    """No row is censored before the horizon, so each one's state then is known."""
    return Kind(
        "auto",
        draw,
        lambda y: 1.0 * y["event"] * (y["time"] <= HORIZON),
        lambda fit, X: fit.predict_risk(X, HORIZON),
        "brier",
    )


KINDS = {
    "two classes": _classes("classes", lambda s, u, _: np.where(_logistic(s, u) > 1, "yes", "no"), "yes"),
    "three classes": _classes(
        "classes", lambda s, u, _: np.array(list("abc"))[np.digitize(_logistic(s, u), [-1, 1])], "c"
    ),
    "ordinal": _classes("ordinal", lambda s, u, _: np.digitize(_logistic(s, u), [-2, 0, 1.5]), 3),
    "continuous": _numbers("continuous", lambda s, u, _: 50 + 10 * _logistic(s, u)),
    "cost": _numbers("continuous", lambda s, u, _: 100 * np.exp(s / 2) / (1 - u) ** 0.45),
    "sparse claims": _numbers("continuous", lambda s, u, _: 1000 * np.maximum(_logistic(s, u) - 3.5, 0) ** 2),
    "count": _numbers("count", lambda s, u, _: np.floor(-np.log1p(-u) * np.exp(s / 2 - 1))),
    "rate": _numbers("count", lambda s, u, _: np.floor(-np.log1p(-u) * np.exp(s / 2)))._replace(exposure="years"),
    "time": _time(_times),
    "competing risks": _time(partial(_times, competing_share=0.35)),
    "delayed entry": _time(partial(_times, delay=100)),
}


class Condition(NamedTuple):
    """`is_saved` says that the model is used after saving and loading it."""

    has_weights: bool
    has_groups: bool
    has_gaps: bool
    is_saved: bool


# Any two of the four meet in all four ways.
CONDITIONS = {
    "plain": Condition(False, False, False, False),
    "weights, groups, gaps": Condition(True, True, True, False),
    "groups, gaps, saved": Condition(False, True, True, True),
    "weights, gaps, saved": Condition(True, False, True, True),
    "weights, groups, saved": Condition(True, True, False, True),
}


@dataclass(frozen=True)
class Cohort:
    """`full` is X without its gaps. `weight` and `person` are None where the condition has no such thing."""

    X: pd.DataFrame
    full: pd.DataFrame
    y: Any
    weight: np.ndarray | None
    person: np.ndarray | None

    @property
    def by_row(self):
        return {"sample_weight": self.weight, "groups": self.person}

    def mean(self, values):
        return np.average(values, weights=self.weight)


def draw(kind, condition, n_people, rng, shift=0.0, seen_by_outcome=0.0):
    """With groups, a person has several visits that share all but the marker, and the luck of the outcome.

    `seen_by_outcome` is the log odds ratio of the marker being measured, from the least outcome to the greatest.
    """
    person = np.arange(n_people).repeat(VISITS if condition.has_groups else 1)
    full = pd.DataFrame(rng.normal(size=(n_people, 3))[person], columns=["age", "height", "pressure"])
    full["marker"] = rng.normal(size=len(person))
    signal = (full["age"] / 2 + full["marker"] + shift).to_numpy()
    if KINDS[kind].exposure:
        full["years"] = rng.uniform(0.3, 4, n_people)[person]
        signal = signal + 2 * np.log(full["years"].to_numpy())
    y = KINDS[kind].draw(signal, rng.random(n_people)[person], rng)
    y = y if y.dtype.names else pd.Series(y, name="outcome")
    rank = pd.Series(KINDS[kind].amount(y)).rank(pct=True)
    is_seen = rng.random(len(person)) < expit(seen_by_outcome * (rank - 0.5) + (not seen_by_outcome))
    X = full.assign(marker=full["marker"].where(is_seen)) if condition.has_gaps else full
    weight = rng.uniform(1, 3, n_people)[person] if condition.has_weights else None
    return Cohort(X, full, y, weight, person if condition.has_groups else None)


def fit_to(cohort, kind, condition, **options):
    options = {"outcome": KINDS[kind].outcome, "cv": 3, "n_components": 60, "n_jobs": 1, "random_state": 0} | options
    options |= {"exposure": KINDS[kind].exposure}
    with warnings.catch_warnings(action="ignore", category=km.GapsMatterWarning):
        fit = km.dr(cohort.X, cohort.y, **cohort.by_row | options)
    return saved_and_loaded(fit) if condition.is_saved else fit


def saved_and_loaded(fit):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder) / "model.npz")
        return km.load(Path(folder) / "model.npz")


@cache
def fitted(kind, condition):
    """A model, and the cohort that it was trained on."""
    cohort = draw(kind, condition, 250 if condition.has_groups else 600, np.random.default_rng(0))
    return fit_to(cohort, kind, condition), cohort


def at_horizon(kind):
    """The options that judge a model on the kind's `amount`."""
    return {"horizon": HORIZON} if KINDS[kind].outcome == "auto" else {}
