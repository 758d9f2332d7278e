"""Simulated follow-up with a known truth. The hazards are constant: exp(x₀/2 + x₁)/2, and exp(−x₁ + x₂/2)."""

import numpy as np
import pandas as pd

import drkm4mc as km


def hazards(X):
    """Shape (n_rows, 2)."""
    return np.exp(np.asarray(X) @ [[0.5, 0], [1, -1], [0, 0.5]]) * [0.5, 1]


def incidence(X, time, n_causes=2):
    """Shape (n_rows, n_causes)."""
    rates = hazards(X)[:, :n_causes]
    total = rates.sum(axis=1, keepdims=True)
    return rates / total * -np.expm1(-total * np.reshape(time, (-1, 1)))


def cohort(n, rng, n_causes=2, censoring=lambda X: 2.0, entry=None):
    """`entry` gives the rows' times of entry from X and a generator. Those with an event by then are not seen."""
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["age", "marker", "frailty"])
    times = rng.exponential(1 / hazards(X)[:, :n_causes])
    start = entry(X, rng) if entry else np.zeros(n)
    end = start + censoring(X) * rng.exponential(size=n)
    state = np.where(times.min(axis=1) < end, 1 + times.argmin(axis=1), 0)
    time = np.minimum(times.min(axis=1), end)
    seen = np.asarray(time > start)
    y = km.surv(time[seen], state[seen], event_value=1, entry=np.asarray(start)[seen] if entry else None)
    return X[seen].reset_index(drop=True), y


def late_entry(X, rng):
    """A fifth enter at once."""
    return np.maximum(rng.uniform(-0.25, 1, len(X)), 0)
