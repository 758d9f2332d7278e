"""What a user asks of a model of a time to an event, with the times checked."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.outcomes.times.baseline_hazard import as_plain_times
from drkm4mc.outcomes.times.durations import Spans
from drkm4mc.outcomes.times.survival import TimeToEvent
from drkm4mc.parallel import SAMPLE_BLOCK_CELLS, blocks
from drkm4mc.tables.ranges import FarValueWarning


@dataclass(frozen=True)
class Prognosis:
    """Some rows' outputs, their names, and the time that each is known to have reached free of every cause."""

    outcome: TimeToEvent
    outputs: np.ndarray
    index: pd.Index
    given: np.ndarray

    @classmethod
    def of(cls, outcome: TimeToEvent, outputs: np.ndarray, index: pd.Index, given: ArrayLike | None = None) -> Self:
        if given is None:
            return cls(outcome, outputs, index, np.zeros(len(outputs)))
        if outcome.coding.start_column and getattr(given, "name", None) == outcome.coding.start_column:
            raise ValueError(
                f"This model's times already run from each visit, and {outcome.coding.start_column!r} is one of its "
                "columns. Leave out given, and ask for the time after the visit."
            )
        reached = _for_each_row("given", given, index)
        _refuse(
            reached > outcome.hazard.follow_up, index, f"given is beyond the follow-up, {outcome.hazard.follow_up:g},"
        )
        if (is_early := reached < outcome.hazard.origin).any():
            warnings.warn(
                f"given is before {outcome.hazard.origin:g} in {is_early.sum():,} rows, first in row "
                f"{index[is_early.argmax()]}. Hardly a training row had entered by then, so their risks leave out any "
                "event before that time.",
                FarValueWarning,
                stacklevel=4,
            )
        return cls(outcome, outputs, index, reached)

    def states(self, times: ArrayLike) -> np.ndarray:
        """Survival and then each cause's incidence, shape (n_rows, 1 + n_causes, n_times)."""
        distinct, place = np.unique(self.outcome.hazard.checked(times), return_inverse=True)
        self._horizons(distinct[-1])
        return self.outcome.states(self.outputs, distinct, self.given)[:, :, place]

    def risks(self, horizon: ArrayLike) -> np.ndarray:
        """Each cause's incidence by one horizon, or by each row's own. Shape (n_rows, n_causes)."""
        return self.outcome.states(self.outputs, self._horizons(horizon)[:, None], self.given)[:, 1:, 0]

    def restricted_mean(self, horizon: ArrayLike) -> np.ndarray:
        return self._of_spans(Spans.restricted_mean, self._horizons(horizon))

    def median(self) -> np.ndarray:
        return self._of_spans(Spans.median, np.full(len(self.given), self.outcome.hazard.follow_up))

    def _horizons(self, horizon: ArrayLike) -> np.ndarray:
        horizons = _for_each_row("horizon", horizon, self.index)
        self.outcome.hazard.checked(horizons.max())
        self.outcome.hazard.checked(horizons.min())
        remedy = "Both are on the scale of the training times: for the next ten years, ask for given + 10."
        _refuse(horizons < self.given, self.index, "The time asked for is before the one that is given", remedy)
        return horizons

    def _of_spans(self, figure: Callable[[Spans], np.ndarray], horizons: np.ndarray) -> np.ndarray:
        hazard, edges = self.outcome.hazard, self.outcome.edges
        given = np.where(self.given > 0, self.given, -np.inf)

        def of_block(rows: slice) -> np.ndarray:
            return figure(Spans.of(hazard, edges, self.outcome.ratios(self.outputs[rows]), given[rows], horizons[rows]))

        return np.concatenate(list(map(of_block, blocks(len(given), SAMPLE_BLOCK_CELLS // hazard.shares.size))))


def _for_each_row(name: str, times: ArrayLike, index: pd.Index) -> np.ndarray:
    values = as_plain_times(times)
    if values.shape not in ((), (len(index),)):
        raise ValueError(
            f"{name} has the shape {values.shape}. Give one time, or one for each of the {len(index)} rows."
        )
    values = np.broadcast_to(values, len(index))
    _refuse(~(values >= 0), index, f"{name} is missing or negative", "Give times from 0.")
    return values


def _refuse(is_wrong: np.ndarray, index: pd.Index, cause: str, remedy: str = "Give an earlier time.") -> None:
    if is_wrong.any():
        raise ValueError(f"{cause} in {is_wrong.sum():,} rows, first in row {index[is_wrong.argmax()]}. {remedy}")
