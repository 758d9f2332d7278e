"""A user's labelled rows, which any estimator gets in the form that they came in."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

from drkm4mc.advice import TableWarning
from drkm4mc.assessment.sample_size import SampleSizeWarning
from drkm4mc.learners.estimands import GapsMatterWarning
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.plausibility import as_checked
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.ranges import FarValueWarning
from drkm4mc.user_estimators import holds_ours, seeded_clone, weight_parameter


@dataclass(frozen=True)
class GivenTable:
    """`frame` has a row for each of `rows`."""

    frame: pd.DataFrame
    is_array: bool
    rows: LabelledRows

    @classmethod
    def of(cls, X: TableLike, rows: LabelledRows) -> Self:
        is_array = not hasattr(X, "columns") and not rows.schema.category_names
        with warnings.catch_warnings(action="ignore"):  # reading the rows has given them
            return cls(rows.schema.align(X).iloc[rows.source], is_array, rows)

    @property
    def has_weights(self) -> bool:
        """Counts have become repeated rows, and as a rule need none."""
        return bool(np.ptp(self.rows.weight) > 0)

    def with_categories(self) -> Self:
        """With text as pandas categories, which more classifiers take."""
        names = [name for name in self.frame if str(name) in self.rows.schema.category_names]
        return replace(self, frame=self.frame.astype(dict.fromkeys(names, "category")))

    def take(self, rows: np.ndarray) -> TableLike:
        return self._formed(self.frame.iloc[rows])

    def restore(self, X: np.ndarray, row: np.ndarray) -> TableLike:
        """Encoded points in the user's form. A level is spelled as in the point's own `row`, or another that has it."""
        schema = self.rows.schema
        points = schema.decode(X).set_axis(self.frame.columns, axis=1)
        for place, (name, column) in enumerate(self.frame.items()):
            if str(name) in [*schema.category_names, *schema.unused]:
                example = self._examples(place, X, row)
                spelled = column.iloc[example].reset_index(drop=True)
                is_absent = example < 0
                points[name] = spelled.astype(object).mask(is_absent, points[name]) if is_absent.any() else spelled
        return self._formed(points)

    def _examples(self, place: int, X: np.ndarray, row: np.ndarray) -> np.ndarray:
        """For each point, a row that has its level in one column, or -1. Shape (n_points,)."""
        schema = self.rows.schema
        if schema.levels[place]:
            own, wanted = (schema.level_numbers(cells, place) for cells in (self.rows.X, X))
        else:  # for a category that is read by its means, the next level will do
            own, wanted = (np.nan_to_num(cells[:, schema.spans[place].start], nan=np.inf) for cells in (self.rows.X, X))
            wanted = np.where(np.isinf(wanted), wanted, np.minimum(wanted, own[np.isfinite(own)].max(initial=0)))
        levels, first_row = np.unique(own, return_index=True)
        found = np.searchsorted(levels, wanted).clip(max=len(levels) - 1)
        other = np.where((levels[found] == wanted) | (not schema.levels[place]), first_row[found], -1)
        return np.where(own[row] == wanted, row, other)

    def _formed(self, frame: pd.DataFrame) -> TableLike:
        return frame.to_numpy(float, na_value=np.nan) if self.is_array else frame

    def fit(self, estimator: BaseEstimator, rows: np.ndarray, seed: int) -> Any:
        """A fitted copy. It gets the weights, and the groups if it takes them."""
        options = {}
        if self.has_weights:
            options[weight_parameter(estimator)] = self.rows.weight[rows] / self.rows.weight.mean()
        is_clustered = self.rows.cluster.max() + 1 < len(self.frame)
        # Our own estimators would look for people in each fold, unless given what the whole table has settled.
        is_ours = hasattr(estimator, "kind_for")
        if (is_clustered or is_ours) and has_fit_parameter(estimator, "groups"):
            options["groups"] = self.rows.cluster[rows]
        outcome = self.rows.outcome
        labels = (outcome.decode if holds_ours(estimator) else outcome.decode_for_a_peer)(self.rows.y[rows])
        if isinstance(labels, pd.Series):
            labels = labels.set_axis(self.frame.index[rows]).rename(self.rows.target_name)
        with warnings.catch_warnings(), config_context(enable_metadata_routing=False), as_checked():
            warnings.simplefilter("ignore", GapsMatterWarning)  # the result shows both kinds of row
            warnings.simplefilter("ignore", TableWarning)  # the whole table has given its own
            warnings.simplefilter("ignore", SampleSizeWarning)  # the report says so, of the whole table
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            return seeded_clone(estimator, seed).fit(self.take(rows), labels, **options)


@contextmanager
def quietly() -> Iterator[None]:
    """For predicting rows whose table has given its own warnings."""
    with warnings.catch_warnings():
        for category in (FarValueWarning, TableWarning, GapsMatterWarning):
            warnings.simplefilter("ignore", category)
        yield
