"""An outcome of unordered classes, under the logistic link."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_class_weight

from drkm4mc.advice import Advice, option
from drkm4mc.outcomes.log_odds import (
    class_probabilities,
    log_odds_of,
    material_risk,
)
from drkm4mc.outcomes.losses.logistic import LogLoss
from drkm4mc.outcomes.losses.loss import Loss
from drkm4mc.outcomes.one_vs_rest import class_columns, signs, winners
from drkm4mc.outcomes.outcome import Outcome, StrayOutcomeError
from drkm4mc.tables.levels import case_twins, match_levels

MAX_CLASSES = 50
_MOST_OFFSET_PASSES = 500

ClassWeight = dict[object, float] | Literal["balanced"] | None


@dataclass(frozen=True, eq=False)
class Classes(Outcome):
    """`y` is a place in `labels`. Values and outputs are log odds, and a distribution is each class's probability.

    Attributes
    ----------
    labels : ndarray of shape (n_classes,)
        Sorted.
    order : ndarray of shape (n_classes,)
        Their places in the order in which they are shown. Of two, the last is the positive one.
    weight : ndarray of shape (n_classes,)
        The user's class weights.
    """

    labels: np.ndarray
    order: np.ndarray
    weight: np.ndarray

    def __post_init__(self) -> None:
        if not self.labels.shape == self.order.shape == self.weight.shape == (len(set(self.levels)),):
            raise ValueError("Each class must have one label, one place and one weight.")

    @classmethod
    def of(cls, labels: np.ndarray) -> Self:
        """Of equal weight, and shown as they are sorted."""
        return cls(labels, np.arange(len(labels)), np.ones(len(labels)))

    @classmethod
    def find(cls, labels: np.ndarray, dtype: Any = None, may_be_fractions: bool = False) -> tuple[Self, np.ndarray]:
        """The classes of some rows, and those rows' `y`. The `dtype` of an ordered category gives the order."""
        distinct, y = _sorted_classes(labels, may_be_fractions)
        if not getattr(dtype, "ordered", False):
            return cls.of(distinct), y
        return replace(cls.of(distinct), order=np.argsort(dtype.categories.get_indexer(distinct))), y

    def weighted(self, class_weight: ClassWeight, y: np.ndarray, weight: np.ndarray) -> Self:
        by_class = compute_class_weight(class_weight, classes=self.labels, y=self.labels[y], sample_weight=weight)
        if not (np.isfinite(by_class) & (by_class > 0)).all():
            raise ValueError(f"class_weight is {class_weight}. Give every class a positive weight.")
        return replace(self, weight=by_class)

    @property
    def kind(self) -> str:
        return "classes"

    @cached_property
    def loss(self) -> Loss:
        return LogLoss(len(self))

    def describe(self, y: np.ndarray, weight: np.ndarray) -> str:
        counts, shares = np.bincount(y, minlength=len(self)), np.bincount(y, weight, len(self)) / weight.sum()
        return ", ".join(f"{self.labels[code]}: {counts[code]:,} ({shares[code]:.1%})" for code in self.order)

    @property
    def levels(self) -> list[Any]:
        return list(self.labels) if self.labels.dtype.kind in "mM" else self.labels.tolist()

    def rows_by_level(self, y: np.ndarray) -> dict[str, int]:
        return self.by_name(np.bincount(y))

    @property
    def weight_by_level(self) -> dict[str, float] | None:
        return self.by_name(self.weight) if np.ptp(self.weight) else None

    @property
    def notes(self) -> list[str]:
        if len(self) > 2 and self.labels.dtype.kind in "iuf":
            return ["The outcome's numbers are taken as classes without an order. The option outcome has other kinds."]
        return []

    def shortage(self, y: np.ndarray, is_complete: np.ndarray) -> str | None:
        n_complete = np.bincount(y[is_complete], minlength=len(self))
        if n_complete.all():
            return None
        by_class = zip(self.levels, n_complete, np.bincount(y), strict=True)
        counts = "; ".join(f"{label!r}: {some} of {rows}" for label, some, rows in by_class)
        return f"a class has no complete row ({counts})"

    def __len__(self) -> int:
        return len(self.labels)

    def by_name(self, by_class: np.ndarray) -> dict[str, Any]:
        """In the order in which the classes are shown."""
        return dict(zip(map(str, self.labels[self.order]), by_class[self.order].tolist(), strict=True))

    def signs(self, y: np.ndarray) -> np.ndarray:
        """The ±1 labels of each decision function, shape (n_functions, n_rows)."""
        return signs(y, len(self))

    def encode(self, labels: np.ndarray) -> np.ndarray:
        y = match_levels(pd.Series(labels), self.labels.tolist())
        if (y < 0).any():
            stranger = labels[y < 0].tolist()[0]
            raise StrayOutcomeError(
                f"The label {stranger!r} is not one of the model's classes, {self.labels.tolist()}.", y.argmin()
            )
        return y

    def decode(self, y: np.ndarray) -> pd.Series:
        labels = pd.Series(self.labels[y])
        if (np.diff(self.order) > 0).all():
            return labels
        return labels.astype(pd.CategoricalDtype(self.labels[self.order], ordered=True))

    @property
    def n_strata(self) -> int:
        return len(self)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y

    @property
    def stratum_names(self) -> list[str]:
        return [f"class {label}" for label in self.labels]

    def small_classes(self, is_small_stratum: np.ndarray) -> np.ndarray:
        return is_small_stratum

    def as_predictors(self, y: np.ndarray) -> np.ndarray:
        return class_columns(y, len(self))

    @cached_property
    def offset(self) -> np.ndarray:
        return log_odds_of(self.weight[None] / self.weight.sum())[0]

    def distribution(self, outputs: np.ndarray) -> np.ndarray:
        return class_probabilities(outputs)

    def link(self, distribution: np.ndarray) -> np.ndarray:
        return log_odds_of(distribution)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return self.labels[winners(outputs)]

    def baseline_error(self, y: np.ndarray, weight: np.ndarray) -> float:
        return float(1 - np.bincount(y, weight).max() / weight.sum())

    def distance(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """In total variation: with two classes, the difference of the risks."""
        return np.abs(class_probabilities(values) - class_probabilities(others)).sum(axis=1) / 2

    def material_distance(self, y: np.ndarray, weight: np.ndarray) -> float:
        return material_risk(self.baseline_error(y, weight))

    def fit_offsets(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """By proportional fitting. A class without a row counts as half of one."""
        observed = np.maximum(np.bincount(y, weight, len(self)), 0.5)
        offsets = np.zeros(outputs.shape[1])
        for _ in range(_MOST_OFFSET_PASSES):
            ratios = observed / np.maximum(weight @ class_probabilities(outputs + offsets), 1e-300)
            step = log_odds_of(ratios[None])[0]
            offsets += step
            if np.abs(step).max() < 1e-6:
                break
        return offsets


def classes_of(holder: Any, who: str = "This") -> Classes:
    """The outcome of some rows or a model, for what takes classes alone, such as the paper's learner."""
    if not isinstance(holder.outcome, Classes):
        raise ValueError(f"{who} is for classes alone, and this outcome's kind is {holder.outcome.kind!r}.")
    return holder.outcome


def _sorted_classes(y: np.ndarray, may_be_fractions: bool) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's place among them."""
    try:
        classes, codes = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError("The labels mix numbers and text. Write them all the same way.") from error
    if classes.dtype == object and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise StrayOutcomeError(
            "A label is infinity. Correct it or remove its row.", np.isfinite(classes)[codes].argmin()
        )
    if len(classes) < 2:
        raise ValueError(f"y holds one class only, {classes.tolist()[0]!r}. Supply rows of at least two classes.")
    if len(classes) > 2 and classes.dtype.kind == "f" and (classes % 1).any() and not may_be_fractions:
        cause = "Unknown label type: y is continuous, and this takes classes. Use a regressor, or pass "
        raise ValueError(Advice(cause, option("outcome", "continuous"), " with the default kernel."))
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y holds {len(classes)} classes; the limit is {MAX_CLASSES}. Merge rare classes.")
    if twins := case_twins([str(label) for label in classes]):
        rarer = min((y.astype(str) == twin for twin in twins), key=np.count_nonzero)
        raise StrayOutcomeError(
            f"The labels include both {twins[0]!r} and {twins[1]!r}. Spell each class one way.", rarer.argmax()
        )
    return classes, codes
