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


def _tally(
    time: np.ndarray, is_ended: np.ndarray, risk: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Over the pairs in which the second point has the later time, or the same time without having ended."""
    order = np.lexsort((~is_ended, time))
    distinct, rank = np.unique(risk[order], return_inverse=True)
    is_new = (time[order][1:] > time[order][:-1]) | np.diff(is_ended[order])
    starts = np.concatenate([[0], 1 + np.flatnonzero(is_new), [len(time)]])
    first, second = first[order], second[order]
    of_later = _sweep(rank[::-1].copy(), len(time) - starts[::-1], second[::-1].copy(), len(distinct))
    of_earlier = _sweep(len(distinct) - 1 - rank, starts, first, len(distinct))
    tallies = np.empty((2, len(time)))
    tallies[:, order] = first * np.array(of_later)[:, ::-1] + second * np.array(of_earlier)
    return tallies


def _tally_across(
    first_time: np.ndarray, second_time: np.ndarray, risk: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Over the pairs in which one point's `second_time` is no earlier than another's `first_time`."""
    firsts, seconds = np.flatnonzero(first), np.flatnonzero(second)
    if len(firsts) == 0 or len(seconds) == 0:
        return np.zeros((2, len(risk)))
    point = np.append(firsts, seconds)
    is_first = np.arange(len(point)) < len(firsts)
    time = np.append(first_time[firsts], second_time[seconds])
    tallies = _tally(time, is_first, risk[point], first[point] * is_first, second[point] * ~is_first)
    return np.array([np.bincount(point, own, len(risk)) for own in tallies])


def pairs_at_risk(y: np.ndarray, risk: np.ndarray, as_first: np.ndarray, as_second: np.ndarray) -> np.ndarray:
    """The weight of each point's concordant pairs and of all its pairs, shape (2, n_points).

    The first point of a pair has the event while the second is at risk. The pair weighs the first's `as_first`, which
    is 0 without the event, times the other's `as_second`. A row that is censored at the time of an event outlives it.
    """
    outliving = _tally(y["time"], y["cause"] > 0, risk, as_first, as_second)
    not_yet_entered = _tally_across(y["time"], y["entry"], risk, as_first, as_second * (y["entry"] > 0))
    return outliving - not_yet_entered


def pairs_with_competing(y: np.ndarray, risk: np.ndarray, as_first: np.ndarray, as_second: np.ndarray) -> np.ndarray:
    """The same where the second point has had a competing event by then, and so will never have the event."""
    return _tally_across(-y["time"], -y["time"], risk, as_first, as_second * (y["cause"] > 1))


def harrell(y: np.ndarray, risk: np.ndarray, weight: np.ndarray) -> float:
    tallies = (pairs(y, risk, weight * y["event"], weight) for pairs in (pairs_at_risk, pairs_with_competing))
    concordant, pairs = np.sum(list(tallies), axis=(0, 2))
    if not pairs > 0:
        raise ValueError("No row has an event that another outlives, so there is no concordance. Supply more rows.")
    return float(concordant / pairs)
