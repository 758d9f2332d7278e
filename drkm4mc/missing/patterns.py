"""The patterns of gaps in a table."""

from dataclasses import dataclass

import numpy as np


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
