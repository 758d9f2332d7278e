"""A sum of trees as plain arrays, and the loop that walks them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.parallel import blocks

LEVELS_PER_SCORE = 128  # so that a cut tells no row's value, yet follows a threshold. Part of the saved format
HIGHEST_LEVEL = 2000
WALKED_ROWS = 24  # up to this many rows, walking each down each tree is quicker than putting all to every split
_BLOCK_ROWS = 1024


def score_levels(scores: np.ndarray) -> np.ndarray:
    """Scores rounded to a fixed grid, as whole numbers. Gaps stay NaN."""
    return np.rint(scores * LEVELS_PER_SCORE).clip(1 - HIGHEST_LEVEL, HIGHEST_LEVEL - 1)


@compiled(nogil=True, error_model="numpy")
def _add_leaves(
    levels: np.ndarray,
    starts: np.ndarray,
    function: np.ndarray,
    source: np.ndarray,
    cut: np.ndarray,
    children: np.ndarray,
    value: np.ndarray,
    out: np.ndarray,
) -> None:
    """Every row is put to every split, and moves only if it is there. That runs many rows to an instruction.

    `levels` has the shape (n_sources, n_rows), and `out` (n_functions, n_rows).
    """
    place = np.empty(levels.shape[1], np.int16)
    for tree in range(len(function)):
        start = starts[tree]
        place[:] = 0
        for node in range(start, starts[tree + 1]):
            here, low, high = np.int16(node - start), children[node, 0], children[node, 1]
            if low != here:
                column, level = levels[source[node]], cut[node]
                for row in range(len(place)):
                    child = high if column[row] > level else low
                    place[row] = child if place[row] == here else place[row]
        sums, leaves = out[function[tree]], value[start:]
        for row in range(len(place)):
            sums[row] += leaves[np.uint16(place[row])]


@compiled(nogil=True, error_model="numpy")
def _add_leaves_by_row(
    levels: np.ndarray,
    starts: np.ndarray,
    function: np.ndarray,
    source: np.ndarray,
    cut: np.ndarray,
    children: np.ndarray,
    value: np.ndarray,
    out: np.ndarray,
) -> None:
    """The same by walking each row down each tree, which is quicker for a few."""
    for tree in range(len(function)):
        for row in range(levels.shape[1]):
            node, child = -1, starts[tree]
            while child > node:
                node = child
                child = starts[tree] + children[node, int(levels[source[node], row] > cut[node])]
            out[function[tree], row] += value[node]


@dataclass(frozen=True)
class Forest:
    """f = `base` + the value of the leaf that a row reaches in each tree. The trees' nodes follow one another.

    Attributes
    ----------
    base : ndarray of shape (n_functions,)
    sizes, function : ndarray of shape (n_trees,)
        Each tree's number of nodes, and the function that it adds to.
    source : ndarray of shape (n_nodes,)
        Twice the score that a node reads, plus 1 if a gap goes to its second child.
    cut : ndarray of shape (n_nodes,)
        A higher level goes to the second child.
    children : ndarray of shape (n_nodes, 2)
        Their places in the tree, after their parent's. A leaf is its own child.
    value : ndarray of shape (n_nodes,)
    """

    base: np.ndarray
    sizes: np.ndarray
    function: np.ndarray
    source: np.ndarray
    cut: np.ndarray
    children: np.ndarray
    value: np.ndarray

    def __post_init__(self) -> None:
        """Compiled code trusts the arrays."""
        n_nodes = self.sizes.sum()
        shapes = self.source.shape, self.cut.shape, self.value.shape, self.children.shape, self.function.shape
        is_whole = (
            shapes == ((n_nodes,), (n_nodes,), (n_nodes,), (n_nodes, 2), (len(self.sizes),))
            and (self.sizes > 0).all()
            and (self.source >= 0).all()
            and np.isin(self.function, np.arange(len(self.base))).all()
            and ((self.children >= 0) & (self.children < np.repeat(self.sizes, self.sizes)[:, None])).all()
        )
        if not is_whole:
            raise ValueError("The trees' arrays do not fit together.")

    @classmethod
    def mean(cls, forests: Sequence["Forest"]) -> Self:
        joined = {
            field.name: np.concatenate([getattr(forest, field.name) for forest in forests]) for field in fields(cls)
        }
        joined["value"] /= len(forests)
        joined["base"] = np.mean([forest.base for forest in forests], axis=0)
        return cls(**joined)

    def without(self, is_dropped: np.ndarray) -> Self:
        """Without the trees of some functions, shape (n_functions,)."""
        is_kept = ~is_dropped[self.function]
        by_tree = {name: getattr(self, name)[is_kept] for name in ("sizes", "function")}
        by_node = {
            name: getattr(self, name)[np.repeat(is_kept, self.sizes)] for name in ("source", "cut", "children", "value")
        }
        return replace(self, **by_tree, **by_node)

    def with_constant_scores(self, is_ignored: np.ndarray, usual: np.ndarray) -> Self:
        """The trees with some scores always taken at their `usual` values. Both have the shape (n_scores,)."""
        score = self.source // 2
        always = np.where(score_levels(usual)[score] > self.cut, self.children[:, 1], self.children[:, 0])
        return replace(self, children=np.where(is_ignored[score, None], always[:, None], self.children))

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def _n_scores(self) -> int:
        return int(self.source.max(initial=0)) // 2 + 1

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """The values at rows of scores with NaN for gaps, shape (n_rows, n_functions)."""
        if scores.shape[1] < self._n_scores:
            raise ValueError(f"The trees read {self._n_scores} scores, not {scores.shape[1]}.")
        values = np.empty((len(scores), len(self.base)))
        for block in blocks(len(scores), _BLOCK_ROWS):
            own = score_levels(scores[block, : self._n_scores]).T
            levels = np.empty((2 * len(own), own.shape[1]), np.int16)
            levels[::2], levels[1::2] = np.fmax(own, -HIGHEST_LEVEL), np.fmin(own, HIGHEST_LEVEL)
            sums = np.zeros((len(self.base), own.shape[1]))
            add = _add_leaves if own.shape[1] > WALKED_ROWS else _add_leaves_by_row
            add(levels, self._starts, self.function, self.source, self.cut, self.children, self.value, sums)
            values[block] = sums.T + self.base
        return values
