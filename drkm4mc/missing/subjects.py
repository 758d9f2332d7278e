"""The rows that a method learns from, or is judged on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drkm4mc.missing.patterns import Patterns
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.tables.people import People


@dataclass(frozen=True)
class Subjects:
    """The rows of a table, with all that is known of each.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_columns)
        NaN marks the gaps.
    y : ndarray of shape (n_rows,)
        As `outcome` encodes them.
    weight : ndarray of shape (n_rows,)
        Positive.
    patterns : Patterns
    cluster : ndarray of shape (n_rows,)
        Rows with one number are not independent, and stay together in folds and intervals.
    row : ndarray of shape (n_rows,)
        Each row's place in the whole table.
    propensity : ndarray of shape (n_rows,) or None
        The chances of being complete, if they are known.
    categories : tuple of slice
        The runs of indicator columns that each encode one category.
    """

    X: np.ndarray
    y: np.ndarray
    outcome: Outcome
    weight: np.ndarray
    patterns: Patterns
    cluster: np.ndarray
    row: np.ndarray
    propensity: np.ndarray | None = None
    categories: tuple[slice, ...] = ()

    @classmethod
    def from_rows(cls, rows: LabelledRows) -> "Subjects":
        """Find the patterns of gaps, and scale the weights to a mean of 1."""
        return cls(
            X=rows.X,
            y=rows.y,
            outcome=rows.outcome,
            weight=rows.weight / rows.weight.mean(),
            patterns=Patterns.find(np.isnan(rows.X)),
            cluster=rows.cluster,
            row=np.arange(len(rows.y)),
            propensity=rows.propensity,
            categories=rows.schema.categories,
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_clustered(self) -> bool:
        return np.bincount(self.cluster, minlength=1).max() > 1

    @cached_property
    def people(self) -> People:
        return People.of(self.cluster)

    @property
    def is_small_stratum(self) -> np.ndarray:
        """Whether each is of only a handful of people, shape (n_strata,)."""
        return self.people.are_few_by_code(self.stratum, self.outcome.n_strata)

    @property
    def stratum(self) -> np.ndarray:
        return self.outcome.strata(self.y)

    @property
    def with_outcome(self) -> np.ndarray:
        """X as an imputer sees it, followed by any columns that stand for the outcome."""
        return beside_outcome(self.X, self.outcome, self.y)

    @property
    def stratum_shares(self) -> np.ndarray:
        return np.bincount(self.stratum, self.weight, self.outcome.n_strata) / self.weight.sum()

    @property
    def effective_size(self) -> float:
        """The number of independent, equally weighted rows that would tell as much of the outcome."""
        size = float(self.weight.sum() ** 2 / (self.weight @ self.weight))
        if not self.is_clustered:
            return size
        targets = self.outcome.loss.as_targets(self.y)
        residuals = self.weight * (targets - np.average(targets, axis=0, weights=self.weight)).T
        by_cluster = sum((np.bincount(self.cluster, own) ** 2).sum() for own in residuals)
        design_effect = by_cluster / max((residuals**2).sum(), 1e-300)
        return size / max(1.0, float(design_effect))

    def take(self, rows: np.ndarray | slice) -> "Subjects":
        """Some of the rows, with the whole table's list of patterns."""
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weight=self.weight[rows],
            patterns=replace(self.patterns, index=self.patterns.index[rows]),
            cluster=self.cluster[rows],
            row=self.row[rows],
            propensity=None if self.propensity is None else self.propensity[rows],
        )

    def renumbered(self) -> "Subjects":
        """With the patterns found anew, and the clusters numbered from 0."""
        cluster = np.unique(self.cluster, return_inverse=True)[1]
        return replace(self, cluster=cluster, patterns=Patterns.find(np.isnan(self.X)))

    def shuffled_strata(self, rng: np.random.Generator) -> np.ndarray:
        """A random order in which the complete rows, and each stratum within them and the rest, are together.

        Strata go by first appearance, so that renaming classes changes nothing.
        """
        n_rows = len(self)
        first_row = np.full(self.outcome.n_strata, n_rows)
        np.minimum.at(first_row, self.stratum, np.arange(n_rows))
        return np.lexsort((rng.random(n_rows), first_row[self.stratum], ~self.patterns.complete))

    def at_most(self, size: int, rng: np.random.Generator, complete_share: float = 0.0) -> "Subjects":
        """A stratified sample of `size` rows, or all of them if there are no more.

        Complete rows make up at least `complete_share` of it, if there are that many. Where that takes more than
        their proportion, the other rows' weights are raised to make up for it.
        """
        if len(self) <= size:
            return self
        order = self.shuffled_strata(rng)
        n_complete = int(self.patterns.complete.sum())
        n_kept = min(n_complete, int(complete_share * size))
        if n_kept * len(self) <= n_complete * size:
            return self.take(np.sort(_evenly_spaced(order, size)))

        complete, incomplete = np.split(order, [n_complete])
        rows = np.append(_evenly_spaced(complete, n_kept), _evenly_spaced(incomplete, size - n_kept))
        sample = self.take(np.sort(rows))
        raised = len(incomplete) / (size - n_kept) * n_kept / n_complete
        return replace(sample, weight=sample.weight * np.where(sample.patterns.complete, 1, raised))


def beside_outcome(X: np.ndarray, outcome: Outcome, y: np.ndarray) -> np.ndarray:
    covariates = outcome.as_covariates(y)
    return np.hstack([X, covariates]) if covariates.shape[1] else X


def _evenly_spaced(rows: np.ndarray, size: int) -> np.ndarray:
    return rows[np.arange(size) * len(rows) // size]
