"""Drawing from any imputer, and making its draws valid."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from drkm4mc.missing.subjects import beside_outcome
from drkm4mc.outcomes.outcome import Outcome


class Drawer(Protocol):
    """Whatever can fill gaps given the stratum: a fitted imputer, or a fitted model's own description of the rows."""

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Completed copies of each row, shape (n_rows, m, n_columns). See `Imputer.draw`."""


def draw_given(
    imputer: Drawer,
    X: np.ndarray,
    outcome: Outcome,
    y: np.ndarray,
    m: int,
    categories: Sequence[slice],
    rng: np.random.Generator,
) -> np.ndarray:
    """`draw_valid` for rows whose outcomes are known."""
    return draw_valid(imputer, beside_outcome(X, outcome, y), outcome.strata(y), m, categories, rng)[..., : X.shape[1]]


def draw_valid(
    imputer: Drawer, X: np.ndarray, y: np.ndarray, m: int, categories: Sequence[slice], rng: np.random.Generator
) -> np.ndarray:
    """An imputer's draws, checked, with observed cells untouched and categories valid; shape (n_rows, m, n_columns)."""
    drawn = np.asarray(imputer.draw(X.copy(), y, m, rng), dtype=float)
    name = type(imputer).__name__
    shape = (len(X), m, X.shape[1])
    if drawn.shape != shape:
        raise ValueError(f"{name}.draw returned shape {drawn.shape}. It must return (rows, m, columns) = {shape}.")
    drawn = np.where(np.isnan(X)[:, None], drawn, X[:, None])
    if not np.isfinite(drawn).all():
        raise ValueError(f"{name}.draw left NaN or infinite values. It must fill every gap with a number.")
    return to_valid_levels(drawn, categories)


def to_valid_levels(drawn: np.ndarray, categories: Sequence[slice]) -> np.ndarray:
    """Round each category's indicators to the nearest level, in place. `drawn` has shape (..., n_columns)."""
    for span in categories:
        indicators = drawn[..., span]
        n_indicators = indicators.shape[-1]
        if n_indicators == 1:
            indicators[:] = indicators > 0.5
        else:
            level = indicators.argmax(axis=-1)
            indicators[:] = level[..., None] == np.arange(n_indicators)
    return drawn


def systematic_choices(weights: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
    """m of each row's places, shape (n_rows, m), in proportion to its `weights`: even steps from a random start."""
    cumulative = np.cumsum(weights, axis=1)
    positions = (np.arange(m) + rng.random((len(weights), 1))) / m * cumulative[:, -1:]
    return (positions[:, :, None] >= cumulative[:, None, :-1]).sum(axis=2)
