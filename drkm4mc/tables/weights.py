"""The two things that a row's weight may mean, and telling them apart.

A *count* says that the row stands for so many people, and is read as that many copies of it. A *survey weight* says
only how much the row counts beside the others.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import binom

from drkm4mc.advice import Advice
from drkm4mc.options import WeightKind
from drkm4mc.tables.alignment import per_row
from drkm4mc.tables.clusters import equal_pairs
from drkm4mc.tables.levels import distinct

COUNTS_CERTAIN = 1e-3  # the chance that different people's equal rows would disagree so: false counts against asking
COUNTS_POSSIBLE = 1e-2  # below this, the user is asked: a needless question against a missed table of counts
FEW_CELLS = 200  # and so with fewer rows of discrete columns, which are too few to show what they are
TELLING_COUNT = 5  # unless the mean weight is below this, so that either reading gives much the same
MAX_COUNTED_ROWS = 200_000
_AS_COUNTS = Advice("km.counts(weights)", for_command="--weight-kind counts")
_AS_SURVEY = Advice("km.survey_weights(weights)", for_command="--weight-kind survey")


@dataclass(frozen=True)
class Weights:
    """Weights whose kind the user has named."""

    values: ArrayLike
    kind: WeightKind


SampleWeight = ArrayLike | Weights | None


def counts(values: ArrayLike) -> Weights:
    """Mark weights as counts, for `sample_weight`: each row stands for that many people.

    Every result is then that of the table with its rows repeated. Beyond 200,000 people, the rows are repeated in
    proportion, so the intervals are those of about that many.

    Parameters
    ----------
    values : array-like of shape (n_rows,)
        Whole numbers.

    Returns
    -------
    Weights

    Examples
    --------
    >>> import drkm4mc as km
    >>> X, y = [[0], [0], [1], [1]], ["ill", "well", "ill", "well"]
    >>> km.dr(X, y, sample_weight=km.counts([100, 900, 600, 400]), random_state=0).predict_proba([[1]]).round(1)
    array([[0.6, 0.4]])
    """
    return Weights(values, "counts")


def survey_weights(values: ArrayLike) -> Weights:
    """Mark weights as survey or case-control weights, for `sample_weight`: only their ratios matter.

    Each row is one person, however large its weight.

    Parameters
    ----------
    values : array-like of shape (n_rows,)

    Returns
    -------
    Weights

    Examples
    --------
    >>> import drkm4mc as km
    >>> X, y = km.load_vertebral()
    >>> km.dr(X, y, sample_weight=km.survey_weights(y.map({1: 100, -1: 1000})), random_state=0).summary().rows
    310
    """
    return Weights(values, "survey")


@dataclass(frozen=True)
class Weighting:
    """What a table's weights were taken to mean. `rows` is the number of positive ones, and `people` their count."""

    kind: WeightKind
    rows: int
    people: int = 0

    def __str__(self) -> str:
        if self.kind == "survey":
            return "survey weights, of which only the ratios matter. Every figure is weighted, but for counts of rows"
        thinned = f", and in proportion for {MAX_COUNTED_ROWS:,} or so" if self.people > MAX_COUNTED_ROWS else ""
        return f"counts: {self.rows:,} rows stand for {self.people:,} people{thinned}"


class WeightedRows(NamedTuple):
    """The place in the user's table of each row to be used, and its weight. `weighting` is None if all are alike."""

    source: np.ndarray
    weight: np.ndarray
    weighting: Weighting | None


def are_counts(weighting: Weighting | None) -> bool:
    return weighting is not None and weighting.kind == "counts"


def weight_values(sample_weight: SampleWeight) -> Any:
    return sample_weight.values if isinstance(sample_weight, Weights) else sample_weight


def weigh_rows(sample_weight: SampleWeight, frame: pd.DataFrame, labels: np.ndarray) -> WeightedRows:
    """Leave out the rows of weight 0, and repeat those that are counted."""
    weight = _checked(weight_values(sample_weight), len(frame))
    source = np.flatnonzero(weight)
    weight = weight[source]
    is_named = isinstance(sample_weight, Weights)
    kind = sample_weight.kind if isinstance(sample_weight, Weights) else "survey"
    if not is_named and np.ptp(weight) > 0 and _are_whole(weight):
        kind = _kind_of_whole_numbers(frame.iloc[source], labels[source], weight)
    if kind == "counts":
        return _repeated(source, weight)
    _, exponent = np.frexp(weight.max())
    ratios = np.ldexp(weight, -exponent)  # sums of these cannot overflow
    return WeightedRows(source, ratios, Weighting(kind, len(source)) if np.ptp(weight) else None)


def _checked(values: Any, n: int) -> np.ndarray:
    if values is None:
        return np.ones(n)
    weight = per_row("sample_weight", np.full(n, values) if np.isscalar(values) else values, n)
    is_wrong = ~(np.isfinite(weight) & (weight >= 0))
    if is_wrong.any():
        row = values.index[is_wrong.argmax()] if isinstance(values, pd.Series) else is_wrong.argmax()
        raise ValueError(f"The weight of row {row} is negative, infinite or missing. Give weights of 0 or more.")
    if not weight.any():
        raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
    return weight


def _are_whole(weight: np.ndarray) -> bool:
    return not (weight % 1).any() and weight.max() < 2**53  # beyond that, every float is


def _repeated(source: np.ndarray, count: np.ndarray) -> WeightedRows:
    if not _are_whole(count):
        raise ValueError(Advice("Counts must be whole numbers. If these are survey weights, pass ", _AS_SURVEY, "."))
    total = count.sum()
    copies = np.ceil(count * min(1, MAX_COUNTED_ROWS / total)).astype(int)
    weighting = Weighting("counts", len(source), int(total))
    return WeightedRows(source.repeat(copies), (count / copies).repeat(copies), weighting)


def _kind_of_whole_numbers(frame: pd.DataFrame, labels: np.ndarray, weight: np.ndarray) -> WeightKind:
    """A table of counts lists a cell once for each label, so its equal rows disagree more often than people would."""
    codes = np.column_stack([_codes(column) for _, column in frame.items()])
    cell = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(codes), index=False))[0]
    label = pd.factorize(labels)[0]
    agreement = np.sum((np.bincount(label) / len(label)) ** 2)
    agreeing_pairs = equal_pairs(cell * (label.max() + 1) + label)
    p_value = binom.cdf(agreeing_pairs, equal_pairs(cell), agreement)
    if p_value < COUNTS_CERTAIN:
        return "counts"

    has_few_cells = len(frame) < FEW_CELLS and codes.max() < len(frame) / 2
    is_in_doubt = has_few_cells or p_value < COUNTS_POSSIBLE
    if is_in_doubt and weight.mean() >= TELLING_COUNT:
        readings = f"counts of {weight.sum():,.0f} people or the survey weights of {len(weight):,}"
        cause = f"The weights are whole numbers, and may be {readings}. The results would differ."
        raise ValueError(Advice(cause, " Pass ", _AS_COUNTS, " or ", _AS_SURVEY, "."))
    return "survey"


def _codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(column)[0] if pd.api.types.is_numeric_dtype(column) else distinct(column)[0]
