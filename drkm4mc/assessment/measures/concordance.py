"""The share of pairs in which the row that had the event first had the higher risk, under signed weights."""

import numpy as np

from drkm4mc.compiling import compiled


@compiled(nogil=True, error_model="numpy")
def _sweep(rank: np.ndarray, starts: np.ndarray, added: np.ndarray, n_ranks: int) -> tuple[np.ndarray, np.ndarray]:
    """For each point, what the batches before its own have `added` at lower ranks, ties counting half, and in all.

    The batches begin at `starts`. Sums by rank are kept in a Fenwick tree.
    """
    tree, at_rank = np.zeros(n_ranks + 1), np.zeros(n_ranks)
    below, totals = np.zeros(len(rank)), np.zeros(len(rank))
    total = 0.0
    for batch in range(len(starts) - 1):
        for point in range(starts[batch], starts[batch + 1]):
            below[point], totals[point] = at_rank[rank[point]] / 2, total
            node = rank[point]
            while node > 0:
                below[point] += tree[node]
                node -= node & -node
        for point in range(starts[batch], starts[batch + 1]):
            total += added[point]
            at_rank[rank[point]] += added[point]
            node = rank[point] + 1
            while node <= n_ranks:
                tree[node] += added[point]
                node += node & -node
    return below, totals


def tally_pairs(y: np.ndarray, risk: np.ndarray, as_first: np.ndarray, as_second: np.ndarray) -> np.ndarray:
    """The weight of each point's concordant pairs and of all its pairs, shape (2, n_points).

    A pair weighs its first point's `as_first`, which is 0 without an event, times the other's `as_second`. A row that
    is censored at the time of an event outlives it.
    """
    order = np.lexsort((~y["event"], y["time"]))
    distinct, rank = np.unique(risk[order], return_inverse=True)
    is_new = (np.diff(y["time"][order]) > 0) | np.diff(y["event"][order])
    starts = np.concatenate([[0], 1 + np.flatnonzero(is_new), [len(y)]])
    first, second = as_first[order], as_second[order]
    of_later = _sweep(rank[::-1].copy(), len(y) - starts[::-1], second[::-1].copy(), len(distinct))
    of_earlier = _sweep(len(distinct) - 1 - rank, starts, first, len(distinct))
    tallies = np.empty((2, len(y)))
    tallies[:, order] = first * np.array(of_later)[:, ::-1] + second * np.array(of_earlier)
    return tallies


def harrell(y: np.ndarray, risk: np.ndarray, weight: np.ndarray) -> float:
    concordant, pairs = tally_pairs(y, risk, weight * y["event"], weight).sum(axis=1)
    if not pairs > 0:
        raise ValueError("No row has an event that another outlives, so there is no concordance. Supply more rows.")
    return float(concordant / pairs)
