"""The patterns of gaps in a table, and the rows that a method learns from."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Patterns:
    """`masks[r]` marks the columns that pattern r lacks, most gaps first.

    `index[i]` is row i's pattern, or `len(masks)` if the row is complete.
    """

    masks: np.ndarray
    index: np.ndarray
    nested: bool

    @classmethod
    def find(cls, gaps: np.ndarray) -> "Patterns":
        if not gaps.any():
            return cls(gaps[:0].copy(), np.zeros(len(gaps), np.intp), True)
        gaps = np.vstack([gaps, np.zeros(gaps.shape[1], bool)])
        packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
        _, first, index = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
        order = np.argsort(-gaps[first].sum(axis=1), kind="stable")
        masks = gaps[first[order[:-1]]]
        return cls(masks, np.argsort(order)[index[:-1]], not (masks[1:] & ~masks[:-1]).any())

    @property
    def complete(self) -> np.ndarray:
        return self.index == len(self.masks)

    @property
    def counts(self) -> np.ndarray:
        """Rows with each pattern, then complete rows."""
        return np.bincount(self.index, minlength=len(self.masks) + 1)

    @property
    def kind(self) -> str:
        if len(self.masks) < 2:
            return "one block" if len(self.masks) else "none"
        return "nested" if self.nested else "crossing"


@dataclass(frozen=True)
class Subjects:
    """Rows with NaN for gaps, class numbers from 0, positive weights, and any known propensities.

    `groups` are the runs of indicator columns that each encode one category.
    """

    X: np.ndarray
    y: np.ndarray
    n_classes: int
    weight: np.ndarray
    patterns: Patterns
    propensity: np.ndarray | None = None
    groups: tuple[slice, ...] = ()

    @classmethod
    def of(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        weight: np.ndarray | None = None,
        propensity: np.ndarray | None = None,
        groups: tuple[slice, ...] = (),
    ) -> "Subjects":
        weight = np.ones(len(X)) if weight is None else weight / weight.mean()
        return cls(X, y, n_classes, weight, Patterns.find(np.isnan(X)), propensity, groups)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> "Subjects":
        """Some of the rows, with the whole table's list of patterns."""
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weight=self.weight[rows],
            patterns=replace(self.patterns, index=self.patterns.index[rows]),
            propensity=None if self.propensity is None else self.propensity[rows],
        )

    def shuffled_strata(self, rng: np.random.Generator) -> np.ndarray:
        """A random order in which the complete rows, and each class within them and the rest, are together.

        Classes go by first appearance, so that renaming them changes nothing.
        """
        first = np.full(self.n_classes, len(self))
        np.minimum.at(first, self.y, np.arange(len(self)))
        return np.lexsort((rng.random(len(self)), first[self.y], ~self.patterns.complete))

    def at_most(self, size: int, rng: np.random.Generator) -> "Subjects":
        """A stratified sample of `size` rows, or all of them if there are no more."""
        if len(self) <= size:
            return self
        return self.take(np.sort(self.shuffled_strata(rng)[np.arange(size) * len(self) // size]))
