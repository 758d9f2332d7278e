"""The default learner's rule: calibrated values, for the model's one estimand."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from drkm4mc.learners.default.inputs.filling import Filling
from drkm4mc.learners.default.kernel.basis import LearntFunction
from drkm4mc.learners.default.rate_spread import RateSpread
from drkm4mc.learners.default.small_classes import with_constant_small_classes, without_small_classes
from drkm4mc.learners.default.spread import Spread
from drkm4mc.learners.default.trees.forest import Forest
from drkm4mc.missing.imputation.population import Population, average_over_gaps
from drkm4mc.options import Estimand
from drkm4mc.outcomes.numbers import numbers_of
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.parallel import blocks, in_threads


@dataclass(frozen=True)
class MixedFunction:
    """The kernel's part of a function, and what multiplies the rule's forest in it.

    Some outcomes need `offsets` for their outputs, shape (n_outputs,), or a `spread`.
    """

    kernel: LearntFunction
    forest_weight: float
    offsets: np.ndarray | None = None
    spread: Spread | RateSpread | None = None


@dataclass(frozen=True)
class LearntKernelRule:
    """Two functions of a row's inputs, of which `future_gaps` chooses one for every row.

    Attributes
    ----------
    as_given : MixedFunction
        Gives P(y | what is observed, and which cells are), for "same".
    if_complete : MixedFunction
        Gives P(y | x) had every row been complete, for "random".
    relevance_by_estimand : dict
        For each estimand that the rule offers, each of the user's columns' share of the kernel.
    draws : ndarray of shape (n_draws, n_features, n_functions) or None
        Departures of the kernel's coefficients, as large as their error may be. Formats 1 to 3 lack them.
    """

    filling: Filling
    as_given: MixedFunction
    if_complete: MixedFunction
    forest: Forest | None
    future_gaps: Estimand
    relevance_by_estimand: dict[Estimand, np.ndarray]
    completion: Population
    outcome: Outcome
    n_jobs: int | None = 1
    verbose: bool = False
    draws: np.ndarray | None = None

    has_probabilities: ClassVar[bool] = True
    holds_rows: ClassVar[bool] = False
    far_values: ClassVar[str] = "Such a value counts as the edge of that range."

    @property
    def relevance(self) -> np.ndarray:
        return self.relevance_by_estimand[self.future_gaps]

    @property
    def function(self) -> MixedFunction:
        return self.as_given if self.future_gaps == "same" else self.if_complete

    def __call__(self, X: np.ndarray) -> np.ndarray:
        gaps = np.isnan(X)
        averaged = gaps if self.future_gaps == "random" else self.filling.flags.unfamiliar(gaps)
        needs_average = averaged.any(axis=1)
        if not needs_average.any():
            return self.outputs_in_threads(self.function, X) + self.outcome.offset
        values = np.empty((len(X), len(self.outcome.offset)))
        values[~needs_average] = self.outputs_in_threads(self.function, X[~needs_average])
        distribution = average_over_gaps(
            lambda points: self.outcome.distribution(self.outputs(self.function, points)),
            X[needs_average],
            self.completion,
            self.n_jobs,
            label=self._label,
            averaged=averaged[needs_average],
        )
        values[needs_average] = self.outcome.link(distribution)
        return values + self.outcome.offset

    def departed(self, draw: np.ndarray) -> Self:
        """With one of its `draws` added to the function that it uses."""
        function = replace(self.function, spread=None)
        function = replace(function, kernel=replace(function.kernel, coef=function.kernel.coef + draw))
        return replace(self, as_given=function, if_complete=function, verbose=False)

    def as_they_stand(self, X: np.ndarray) -> np.ndarray:
        """The values under "same" for training rows, whose gaps are taken to be familiar."""
        return self.outputs(self.as_given, X) + self.outcome.offset

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return self.outcome.distribution(values)

    def hiding_small_classes(self, is_small: np.ndarray, shares: np.ndarray) -> Self:
        is_small = self.outcome.small_classes(is_small)
        if not is_small.any():
            return self
        forest = self.forest and without_small_classes(self.forest, is_small)

        def hidden(function: MixedFunction) -> MixedFunction:
            basis = function.kernel.basis
            of_trees = function.forest_weight * forest(basis.centres / basis.scales) if forest else 0.0
            return replace(function, kernel=with_constant_small_classes(function.kernel, of_trees, is_small, shares))

        return replace(self, as_given=hidden(self.as_given), if_complete=hidden(self.if_complete), forest=forest)

    def check_shapes(self, width: int, n_functions: int) -> None:
        """NumPy would broadcast some wrong shapes into wrong values."""
        flags = self.filling.flags
        n_inputs = len(self.filling.used) + len(flags.rate)
        by_column = (flags.flag_of, flags.familiar, flags.raises_flag)
        is_whole = all(array.shape == (width,) for array in by_column)
        for mixed in (self.as_given, self.if_complete):
            function, basis = mixed.kernel, mixed.kernel.basis
            is_whole &= mixed.offsets is None or mixed.offsets.shape == self.outcome.offset.shape
            is_whole &= (function.coef.shape, basis.scales.shape) == ((len(basis), n_functions), (n_inputs,))
            is_whole &= bool(np.isin(np.append(basis.steps.source, basis.lines.source), np.arange(n_inputs)).all())
        is_whole &= self.draws is None or self.draws.shape[1:] == self.as_given.kernel.coef.shape
        is_whole &= (self.as_given.spread is None) == (self.if_complete.spread is None)
        is_whole &= self.forest is None or self.forest.base.shape == (n_functions,)
        if not is_whole or self.future_gaps not in self.relevance_by_estimand:
            raise ValueError("The functions' arrays do not fit together.")

    @property
    def _label(self) -> str | None:
        return "predicting" if self.verbose else None

    def outputs_in_threads(self, function: MixedFunction, X: np.ndarray) -> np.ndarray:
        tasks = blocks(len(X), function.kernel.basis.task_rows)
        if len(tasks) < 2:
            return self.outputs(function, X)
        by_task = in_threads(lambda task: self.outputs(function, X[task]), tasks, self.n_jobs, self._label)
        return np.concatenate(list(by_task))

    def outputs(self, function: MixedFunction, X: np.ndarray) -> np.ndarray:
        """With any gaps filled and flagged, shape (n_rows, n_outputs)."""
        kernel = function.kernel
        inputs = X if kernel.is_constant and not function.spread else self.filling(X)
        values = np.tile(kernel.coef[-1], (len(X), 1)) if kernel.is_constant else kernel(inputs)
        if self.forest is not None and function.forest_weight != 0:
            values += function.forest_weight * self.forest(self.filling.scores(X))
        outputs = self.outcome.outputs(values)
        if function.spread:
            outputs[:, -1] = function.spread.deviation(numbers_of(self), outputs[:, 0], inputs)
        return outputs if function.offsets is None else outputs + function.offsets
