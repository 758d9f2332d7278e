"""The patterns of gaps in a table, and the rows that a method learns from."""

from dataclasses import dataclass, replace

import numpy as np

from drkm4mc.tables.labelled import LabelledRows


@dataclass(frozen=True)
class Patterns:
    """The distinct patterns of gaps in a table, most gaps first.

    Attributes
    ----------
    masks : ndarray of bool, shape (n_patterns, n_columns)
        The columns that each pattern lacks. Being complete is not a pattern.
    index : ndarray of shape (n_rows,)
        Each row's pattern, or n_patterns if the row is complete.
    nested : bool
        Whether each pattern's gaps lie within those of the one before, as in drop-out.
    """

    masks: np.ndarray
    index: np.ndarray
    nested: bool

    @classmethod
    def find(cls, gaps: np.ndarray) -> "Patterns":
        """The patterns of `gaps`, a mask of shape (n_rows, n_columns)."""
        if not gaps.any():
            return cls(masks=gaps[:0].copy(), index=np.zeros(len(gaps), np.intp), nested=True)
        # With a complete row added, the last pattern in order is always the complete one. Both are dropped below.
        gaps = np.vstack([gaps, np.zeros(gaps.shape[1], bool)])
        # Rows are sorted much faster as strings of bytes.
        packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
        keys = packed.view(f"V{packed.shape[1]}")[:, 0]
        _, first_row, unordered_index = np.unique(keys, return_index=True, return_inverse=True)

        most_gaps_first = np.argsort(-gaps[first_row].sum(axis=1), kind="stable")
        rank = np.argsort(most_gaps_first)
        masks = gaps[first_row[most_gaps_first[:-1]]]
        new_gaps = masks[1:] & ~masks[:-1]
        return cls(masks=masks, index=rank[unordered_index[:-1]], nested=not new_gaps.any())

    @property
    def complete(self) -> np.ndarray:
        """Whether each row is complete, shape (n_rows,)."""
        return self.index == len(self.masks)

    @property
    def counts(self) -> np.ndarray:
        """Rows with each pattern, then complete rows; shape (n_patterns + 1,)."""
        return np.bincount(self.index, minlength=len(self.masks) + 1)

    @property
    def kind(self) -> str:
        if len(self.masks) < 2:
            return "one block" if len(self.masks) else "none"
        return "nested" if self.nested else "crossing"


@dataclass(frozen=True)
class Subjects:
    """The rows of a table, with all that is known of each.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_columns)
        NaN marks the gaps.
    y : ndarray of shape (n_rows,)
        Class numbers from 0.
    n_classes : int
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
    n_classes: int
    weight: np.ndarray
    patterns: Patterns
    cluster: np.ndarray
    row: np.ndarray
    propensity: np.ndarray | None = None
    categories: tuple[slice, ...] = ()

    @classmethod
    def of(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        weight: np.ndarray | None = None,
        propensity: np.ndarray | None = None,
        categories: tuple[slice, ...] = (),
    ) -> "Subjects":
        """Find the patterns of X, and scale the weights to a mean of 1."""
        weight = np.ones(len(X)) if weight is None else weight / weight.mean()
        row = np.arange(len(X))
        return cls(X, y, n_classes, weight, Patterns.find(np.isnan(X)), row, row, propensity, categories)

    @classmethod
    def from_rows(cls, rows: LabelledRows) -> "Subjects":
        subjects = cls.of(rows.X, rows.y, len(rows.classes), rows.weight, rows.propensity, rows.schema.categories)
        return replace(subjects, cluster=rows.cluster)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_clustered(self) -> bool:
        return np.bincount(self.cluster, minlength=1).max() > 1

    @property
    def class_shares(self) -> np.ndarray:
        return np.bincount(self.y, self.weight, self.n_classes) / self.weight.sum()

    @property
    def effective_size(self) -> float:
        """The number of independent, equally weighted rows that would tell as much of the label."""
        size = float(self.weight.sum() ** 2 / (self.weight @ self.weight))
        if not self.is_clustered:
            return size
        residuals = self.weight * ((self.y == np.arange(self.n_classes)[:, None]) - self.class_shares[:, None])
        by_cluster = sum((np.bincount(self.cluster, of_class) ** 2).sum() for of_class in residuals)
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
        """A random order in which the complete rows, and each class within them and the rest, are together.

        Classes go by first appearance, so that renaming them changes nothing.
        """
        n_rows = len(self)
        first_row_of_class = np.full(self.n_classes, n_rows)
        np.minimum.at(first_row_of_class, self.y, np.arange(n_rows))
        return np.lexsort((rng.random(n_rows), first_row_of_class[self.y], ~self.patterns.complete))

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


def _evenly_spaced(rows: np.ndarray, size: int) -> np.ndarray:
    return rows[np.arange(size) * len(rows) // size]
