"""The frozen result of a CC, WCC or DR fit."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from drkm4mc.advice import Advice, option
from drkm4mc.learners.default.rate_spread import RateSpread
from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.default.spread import Spread
from drkm4mc.learners.estimands import choose
from drkm4mc.learners.paper.rule import FixedKernelRule
from drkm4mc.missing.imputation.drawing import draw_given
from drkm4mc.missing.imputation.population import Population
from drkm4mc.model.case_mix import CaseMix
from drkm4mc.model.decision import DecisionModel
from drkm4mc.model.summary import Summary, leading_columns
from drkm4mc.options import Estimand, FutureGaps
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.handful import least_rows
from drkm4mc.tables.people import People
from drkm4mc.tables.ranges import Ranges

_PROPENSITY_BINS = 20


@dataclass(frozen=True)
class Propensities:
    """The fitted P(complete), before the floor, of the training rows that have one.

    Attributes
    ----------
    counts : ndarray of shape (n_strata, n_bins)
        A histogram from 0 to 1.
    values, rows : ndarray of shape (n_known,) or None
        Each propensity and its row's position. A saved model leaves them out.
    """

    counts: np.ndarray
    values: np.ndarray | None = None
    rows: np.ndarray | None = None

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray, stratum: np.ndarray, n_strata: int) -> "Propensities":
        counts = [np.histogram(values[stratum == own], _PROPENSITY_BINS, (0, 1))[0] for own in range(n_strata)]
        return cls(np.array(counts), values, rows)

    def by_people(self, stratum: np.ndarray, people: People) -> "Propensities":
        """Without the bins of a handful of `people`, which a saved histogram could no longer tell from the others."""
        assert self.values is not None
        n_bins = self.counts.shape[1]
        cell = stratum * n_bins + np.minimum(self.values * n_bins, n_bins - 1).astype(int)
        is_rare = people.are_few_by_code(cell, self.counts.size).reshape(self.counts.shape)
        return replace(self, counts=self._merged(is_rare))

    def without_rows(self) -> "Propensities":
        """The histogram alone, without the bins of a handful of rows."""
        return Propensities(self._merged(self.counts < least_rows(self.counts.sum())))

    def _merged(self, is_rare: np.ndarray) -> np.ndarray:
        """The counts, with each rare bin's in the nearest bin that is neither rare nor empty."""
        bins = np.arange(self.counts.shape[1])
        merged = np.zeros_like(self.counts)
        for stratum, counts in enumerate(self.counts):
            filled = np.flatnonzero(~is_rare[stratum] & (counts > 0))
            if len(filled):
                nearest = filled[np.abs(bins[:, None] - filled).argmin(axis=1)]
                merged[stratum] = np.bincount(nearest, counts, len(bins))
        return merged


@dataclass(frozen=True)
class FittedModel(DecisionModel[LearntKernelRule | FixedKernelRule]):
    """All that prediction, assessment, the plots and the model file need.

    Attributes
    ----------
    population : Population
        The training rows' distribution in each stratum, from which assessment draws.
    target_name : str or None
        The name of the column of outcomes, or of times.
    id_columns : tuple of str
        Columns of the training file that identify rows, which the command copies to its predictions.
    group_column, weight_column : str or None
        The columns of the training file that held each row's group and weight.
    shows_lone_rows : bool
        Whether it was fitted by a version that let some of its numbers rest on a handful of rows.
    was_loaded : bool
        Whether it came from a file, so that its user may not have seen what the fit said.
    keeps_codes : bool
        Whether codes that a file labels as no answer are read as values.
    case_mix : CaseMix or None
        Of the training rows. Formats 1 and 2 lack it.
    updates : dict
        For each estimand, the recalibration for a new site, if there has been one.
    """

    population: Population
    ranges: Ranges
    cv_results: dict[str, np.ndarray]
    propensities: Propensities
    summary: Summary
    target_name: str | None = None
    id_columns: tuple[str, ...] = ()
    group_column: str | None = None
    weight_column: str | None = None
    shows_lone_rows: bool = False
    was_loaded: bool = False
    keeps_codes: bool = False
    case_mix: CaseMix | None = None
    updates: dict[Estimand, Recalibration] = field(default_factory=dict)

    @property
    def update(self) -> Recalibration | None:
        return self.updates.get(self.rule.future_gaps)

    @property
    def spread(self) -> Spread | RateSpread:
        """Of a numeric outcome."""
        assert isinstance(self.rule, LearntKernelRule) and self.rule.function.spread
        return self.rule.function.spread

    def values(self, X: np.ndarray) -> np.ndarray:
        """The outputs at encoded rows, shape (n_rows, n_outputs)."""
        return self.outcome.updated(self.calibrated_outputs(X), self.update) if self.update else super().values(X)

    def decide(self, X: TableLike) -> np.ndarray:
        return self.at_exposure(super().decide(X), self.exposure_in(X))

    def exposure_in(self, X: TableLike) -> np.ndarray | None:
        """As `Outcome.exposure`, for a user's table."""
        if self.outcome.exposure_column is None:
            return None
        with warnings.catch_warnings(action="ignore"):  # reading the rows gives them
            return self.outcome.exposure_in(self.schema.align(X).set_axis(self.schema.names, axis=1))

    def at_exposure(self, outputs: np.ndarray, exposure: np.ndarray | None) -> np.ndarray:
        if exposure is None:
            return outputs
        assert isinstance(self.spread, RateSpread)
        return self.spread.at_exposure(outputs, exposure)

    @property
    def predictors(self) -> list[str]:
        return [name for name in self.schema.names if name != self.outcome.exposure_column]

    def calibrated_outputs(self, X: np.ndarray) -> np.ndarray:
        """Before any update. The paper's machine has decision values, which become log odds here."""
        values = super().values(X)
        return values if isinstance(self.rule, LearntKernelRule) else self.outcome.link(self.rule.probabilities(values))

    @property
    def relevance(self) -> np.ndarray | None:
        """The learnt kernel's share for each of the user's columns, shape (n_columns,)."""
        return self.rule.relevance

    def for_estimand(self, future_gaps: FutureGaps | None) -> Self:
        """The model under another choice of `future_gaps`. None keeps the present one."""
        estimand = self.rule.future_gaps if future_gaps is None else choose(future_gaps, self.summary.questions)
        if estimand == self.rule.future_gaps:
            return self
        if not isinstance(self.rule, LearntKernelRule) or estimand not in self.rule.relevance_by_estimand:
            cause = " needs a doubly robust model with the learnt kernel. This one has not learnt what gaps say."
            raise ValueError(Advice(option("future_gaps", "same"), cause, " Leave the option out, or fit again."))
        rule = replace(self.rule, future_gaps=estimand)
        leading = leading_columns(rule.relevance, self.schema.names)
        return replace(self, rule=rule, summary=replace(self.summary, future_gaps=estimand, leading_columns=leading))

    def read(self, X: TableLike) -> np.ndarray:
        encoded = super().read(X)
        self.warn_of_far_values(encoded)
        return encoded

    def warn_of_far_values(self, X: np.ndarray) -> None:
        self.ranges.warn_of_far_values(X, self.schema, self.rule.far_values)

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Valid completions of encoded rows given their outcomes, shape (n_rows, m, width)."""
        return draw_given(self.population, X, self.outcome, y, m, self.schema.categories, rng)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Class probabilities of shape (n_rows, n_classes), from decision values."""
        return self.outcome.distribution(values) if self.update else self.rule.probabilities(values)


class Fitted(Protocol):
    """A fitted CC, WCC or DR estimator."""

    model_: FittedModel


def model_of(fit: Fitted | FittedModel) -> FittedModel:
    """The model of whatever a user passes as a fit, under the estimator's present `future_gaps`."""
    model = getattr(fit, "model_", fit)
    if not isinstance(model, FittedModel):
        raise NotFittedError(
            f"This {type(fit).__name__} is not a fitted model. Pass the result of dr(), wcc() or cc()."
        )
    return model.for_estimand(getattr(fit, "future_gaps", None))


def model_in(estimator: Any) -> FittedModel | None:
    """The model of any fitted estimator that is one of ours, or a pipeline that ends in one."""
    if isinstance(estimator, Pipeline):
        return model_in(estimator[-1])
    return model_of(estimator) if isinstance(getattr(estimator, "model_", None), FittedModel) else None


def observed_shares(model: FittedModel) -> np.ndarray:
    """Of each encoded column, as far as the model tells: from its flag, or else from the commonest patterns."""
    missing_rows = dict.fromkeys(model.schema.names, 0)
    for missing, rows in model.summary.patterns:
        for name in missing:
            missing_rows[name] += rows
    missing_share = np.array(list(missing_rows.values()))[model.schema.column_of] / model.summary.rows
    if isinstance(model.rule, LearntKernelRule):
        flags = model.rule.filling.flags
        missing_share = np.maximum(missing_share, np.append(flags.rate, 0)[flags.flag_of])
    return 1 - missing_share
