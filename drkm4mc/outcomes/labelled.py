"""Taking in labelled rows: a table, with its labels, weights and any known propensities."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

from drkm4mc.advice import Advice
from drkm4mc.options import OutcomeKind, check_budget
from drkm4mc.outcomes.kinds import dtype_of, find_outcome
from drkm4mc.outcomes.numbers import numbers_of
from drkm4mc.outcomes.outcome import Outcome, StrayOutcomeError
from drkm4mc.outcomes.rates import Rates, name_of_exposure, with_exposure
from drkm4mc.outcomes.times.censored import as_censored, as_remembered, coding_of, is_censored
from drkm4mc.outcomes.times.survival import TimeToEvent
from drkm4mc.tables.alignment import check_same_order, per_row
from drkm4mc.tables.cleaning import about_levels, clean
from drkm4mc.tables.clusters import find_clusters
from drkm4mc.tables.frames import TableLike, as_frame
from drkm4mc.tables.level_means import LevelMeans, fit_level_means
from drkm4mc.tables.people import People
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.weights import SampleWeight, Weighting, are_counts, weigh_rows, weight_values


def check_labels(y: Any, n: int) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if is_censored(y):
        return _of_length(as_censored(y), n)
    if np.shape(np.asarray(y))[1:] == (2,):
        raise ValueError(
            "y has two columns, and should be a 1d array. For a time and an event, pass km.surv(time, event)."
        )
    index = y.index if isinstance(y, pd.Series) else None
    if np.ma.is_masked(y):
        y = y.astype(object).filled(np.nan)
    # In a list, NumPy would turn a NaN among words into the word 'nan'.
    absent = pd.isna(np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)).ravel()
    if absent.any():
        row = absent.argmax() if index is None else index[absent.argmax()]
        raise ValueError(
            f"The label is missing (NaN) in {absent.sum()} rows, first in row {row}. Only features may have "
            "gaps: label those rows or remove them."
        )
    return _of_length(column_or_1d(np.asarray(y), warn=True), n)


def label_numbers(labels: np.ndarray) -> np.ndarray:
    """Equal outcomes share a number, from 0."""
    if labels.dtype.names:
        fields = {name: labels[name] for name in labels.dtype.names if labels[name].ndim == 1}
        labels = pd.util.hash_pandas_object(pd.DataFrame(fields), index=False).to_numpy()
    return pd.factorize(labels)[0]


def _of_length(y: np.ndarray, n: int) -> np.ndarray:
    if len(y) != n:
        raise ValueError(f"X has {n} rows but y has {len(y)} labels. Give one label for each row.")
    return y


def check_groups(groups: Any, n: int) -> np.ndarray:
    """Each row's group as a number."""
    given = np.asarray(groups, dtype=object)
    if given.shape not in ((n,), (n, 1)):
        raise ValueError(f"groups has shape {given.shape}, but X has {n} rows. Give one group for each row.")
    numbers = pd.factorize(given.ravel())[0]
    if (numbers < 0).any():
        raise ValueError(
            f"The group is missing in {(numbers < 0).sum()} rows, first at position {numbers.argmin()}. Give each "
            "row its group, or one of its own."
        )
    return numbers


def _check_known_propensity(propensity: np.ndarray, X: np.ndarray) -> None:
    complete = ~np.isnan(X).any(axis=1)
    wrong = ~((propensity >= 0) & (propensity <= 1)) | (complete & (propensity == 0))
    if wrong.any():
        raise ValueError(
            f"propensity is {propensity[wrong][0]} in row {wrong.argmax()}. Give each row's probability of "
            "being complete: from 0 to 1, and above 0 where the row is complete."
        )


@dataclass(frozen=True)
class LabelledRows:
    """A user's rows of positive weight, checked and encoded. One with a count is here that many times.

    Attributes
    ----------
    X : ndarray of shape (n_rows, schema.width)
        NaN marks a gap.
    y : ndarray of shape (n_rows,)
        As `outcome` encodes them.
    weight : ndarray of shape (n_rows,)
    propensity : ndarray of shape (n_rows,) or None
        Known probabilities of being complete.
    index : Index
        Each row's name in the user's table.
    source : ndarray of shape (n_rows,)
        Each row's place among the user's, of which there are `n_given`.
    cluster : ndarray of shape (n_rows,)
        The rows of one group or person, and copies of one row, share a number.
    coding : str
        The outcome's columns and the value taken as the event, in words, as far as they are known.
    notes : list of str
        What cleaning did to the table, and what it found doubtful.
    """

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    weighting: Weighting | None
    propensity: np.ndarray | None
    index: pd.Index
    source: np.ndarray
    n_given: int
    cluster: np.ndarray
    schema: Schema
    outcome: Outcome
    target_name: str | None
    coding: str
    notes: list[str]

    @cached_property
    def people(self) -> People:
        return People.of(self.cluster)

    def decoded(self, points: np.ndarray | None = None, row: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """X as a table again, or some encoded `points` that each came from a `row`, with any exposure."""
        table = self.schema.decode(self.X if points is None else points)
        if (exposure := self.outcome.exposure(self.y[row])) is not None:
            table[self.outcome.exposure_column] = exposure * numbers_of(self).usual_exposure
        return table


def read_labelled(
    X: TableLike,
    y: ArrayLike,
    sample_weight: SampleWeight = None,
    propensity: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    schema: Schema | None = None,
    outcome: Outcome | None = None,
    kind: OutcomeKind = "classes",
    exposure: Any = None,
    memory: float = np.inf,
) -> LabelledRows:
    """Check and encode labelled rows: with a fitted model's `schema` and `outcome`, or finding both for a `kind`.

    `exposure` is the user's option, and `memory` the budget in bytes.
    """
    check_same_order(X=X, y=y, sample_weight=weight_values(sample_weight), propensity=propensity, groups=groups)
    frame = as_frame(X) if schema is None else schema.align(X)
    n_given = len(frame)
    labels = check_labels(y, n_given)
    source, weight, weighting = weigh_rows(sample_weight, frame, label_numbers(labels))
    known = None if propensity is None else per_row("propensity", propensity, n_given)[source]
    group_numbers = None if groups is None else pd.factorize(check_groups(groups, n_given)[source])[0]
    if not np.array_equal(source, np.arange(n_given)):
        frame = frame.iloc[source]
    if outcome is not None and is_censored(labels) and outcome.kind != "survival":
        raise ValueError(f"y is a time to an event, but this model's kind of outcome is {outcome.kind!r}.")
    if isinstance(outcome, TimeToEvent):
        labels = as_remembered(as_censored(labels), outcome.coding)
    exposure = None if exposure is None else name_of_exposure(exposure, frame)
    exposure = exposure if outcome is None else outcome.exposure_column
    named = frame if schema is None else frame.set_axis(schema.names, axis=1)
    kept = with_exposure(labels[source], named, exposure) if exposure else labels[source]

    def read_outcome(people: People) -> tuple[Outcome, np.ndarray]:
        with naming_the_row(frame.index):
            if outcome is not None:
                return outcome, outcome.encode(kept)
            if exposure:
                return Rates.find_with(kept, weight, people, kind == "count", exposure)
            return find_outcome(kind, kept, weight, dtype_of(y), people)

    found, codes = read_outcome(People.one_to_a_row(len(frame)))
    schema, notes, overflowing, categories = clean(frame, exposure) if schema is None else (schema, [], [], {})
    check_budget("The encoded table", 10.0 * len(frame) * schema.width, memory, "use fewer rows, columns or levels")
    by_means = {name: frame.iloc[:, schema.names.index(name)] for name in overflowing}
    numbered = {name: LevelMeans.numbering(column) for name, column in by_means.items()}  # until the people are known
    schema = replace(schema, level_means=schema.level_means | numbered)
    encoded = schema.encode(frame)
    if known is not None:
        _check_known_propensity(known, encoded)

    cluster, about_clusters = find_clusters(
        encoded, schema, label_numbers(codes), found.loss.as_targets(codes), group_numbers, are_counts(weighting)
    )
    people = People.of(cluster)
    if people.are_grouped:
        found, codes = read_outcome(people)
    places = {name: schema.spans[schema.names.index(name)].start for name in by_means}
    others = np.delete(encoded, list(places.values()), axis=1) if by_means else encoded
    for name, (means, out_of_fold) in fit_level_means(
        by_means, others, found.loss.as_targets(codes), weight, people
    ).items():
        schema = replace(schema, level_means=schema.level_means | {name: means})
        encoded[:, places[name]] = out_of_fold
    target_name, coding = _name_and_coding(y, labels if outcome is not None else found.decode(codes[:1]))
    return LabelledRows(
        X=encoded,
        y=codes,
        weight=weight,
        weighting=weighting,
        propensity=known,
        index=frame.index,
        source=source,
        n_given=n_given,
        cluster=cluster,
        schema=schema,
        outcome=found,
        target_name=target_name,
        coding=coding,
        notes=[*notes, *about_clusters, *about_levels(categories, frame, people)],
    )


def _name_and_coding(y: Any, labels: Any) -> tuple[str | None, str]:
    """The `target_name` and the `coding` of `LabelledRows`."""
    if is_censored(labels):
        return coding_of(labels).time_column, str(coding_of(labels))
    return (y.name, repr(y.name)) if isinstance(y, pd.Series) and isinstance(y.name, str) else (None, "")


@contextmanager
def naming_the_row(index: pd.Index) -> Iterator[None]:
    try:
        yield
    except StrayOutcomeError as error:
        raise ValueError(Advice(f"Row {index[error.position]}: ", error.message)) from None
