"""The rule of a machine with a learnt kernel: calibrated log odds, for the one question that the model answers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from drkm4mc.learners.default.inputs.filling import Filling
from drkm4mc.learners.default.kernel.basis import BASIS_BLOCKS_PER_TASK, LearntFunction
from drkm4mc.missing.imputation.population import Completion, average_over_gaps
from drkm4mc.options import Estimand
from drkm4mc.outcomes.one_vs_rest import class_probabilities, log_odds_of
from drkm4mc.parallel import blocks, in_threads


@dataclass(frozen=True)
class LearntKernelRule:
    """Two functions of a row's inputs, of which `future_gaps` chooses one for every row.

    Attributes
    ----------
    as_given : LearntFunction
        Gives P(y | what is observed, and which cells are), for "same".
    if_complete : LearntFunction
        Gives P(y | x) had every row been complete, for "random".
    relevance_by_estimand : dict
        For each question that the rule can answer, each of the user's columns' share of the kernel.
    class_shift : ndarray of shape (n_functions,)
        The class weights, as log odds.
    """

    filling: Filling
    as_given: LearntFunction
    if_complete: LearntFunction
    future_gaps: Estimand
    relevance_by_estimand: dict[Estimand, np.ndarray]
    completion: Completion
    class_shift: np.ndarray
    n_jobs: int | None = 1
    verbose: bool = False

    has_probabilities: ClassVar[bool] = True
    holds_rows: ClassVar[bool] = False
    far_values: ClassVar[str] = "Such a value counts as the edge of that range."

    @property
    def relevance(self) -> np.ndarray:
        return self.relevance_by_estimand[self.future_gaps]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        gaps = np.isnan(X)
        averaged = gaps if self.future_gaps == "random" else self.filling.flags.unfamiliar(gaps)
        needs_average = averaged.any(axis=1)
        if not needs_average.any():
            return self._in_threads(X) + self.class_shift
        log_odds = np.empty((len(X), len(self.class_shift)))
        log_odds[~needs_average] = self._in_threads(X[~needs_average])
        probabilities = average_over_gaps(
            lambda points: class_probabilities(self._directly(points)),
            X[needs_average],
            self.completion,
            self.n_jobs,
            label=self._label,
            averaged=averaged[needs_average],
        )
        log_odds[needs_average] = log_odds_of(probabilities)
        return log_odds + self.class_shift

    def as_they_stand(self, X: np.ndarray) -> np.ndarray:
        """The answer "same" for training rows, whose gaps are taken to be familiar."""
        return self.as_given(self.filling(X)) + self.class_shift

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return class_probabilities(values)

    def check_shapes(self, width: int, n_functions: int) -> None:
        """NumPy would broadcast some wrong shapes into wrong values."""
        flags = self.filling.flags
        n_inputs = len(self.filling.used) + len(flags.rate)
        by_column = (flags.flag_of, flags.familiar, flags.raises_flag)
        is_whole = all(array.shape == (width,) for array in by_column) and self.class_shift.shape == (n_functions,)
        for function in (self.as_given, self.if_complete):
            basis = function.basis
            is_whole &= (function.coef.shape, basis.scales.shape) == ((len(basis), n_functions), (n_inputs,))
            is_whole &= bool(np.isin(basis.steps.source, np.arange(n_inputs)).all())
        if not is_whole or self.future_gaps not in self.relevance_by_estimand:
            raise ValueError("The functions' arrays do not fit together.")

    @property
    def _label(self) -> str | None:
        return "predicting" if self.verbose else None

    def _in_threads(self, X: np.ndarray) -> np.ndarray:
        tasks = blocks(len(X), self.as_given.basis.block_rows * BASIS_BLOCKS_PER_TASK)
        if len(tasks) < 2:
            return self._directly(X)
        return np.concatenate(list(in_threads(lambda task: self._directly(X[task]), tasks, self.n_jobs, self._label)))

    def _directly(self, X: np.ndarray) -> np.ndarray:
        """Log odds with any gaps filled and flagged, shape (n_rows, n_functions)."""
        function = self.as_given if self.future_gaps == "same" else self.if_complete
        return function(self.filling(X))
