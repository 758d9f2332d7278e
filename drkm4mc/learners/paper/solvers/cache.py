"""The cache of kernel rows, in the form that compiled code takes."""

from typing import NamedTuple

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.learners.paper.machine.arithmetic import fill_rbf


class RowCache(NamedTuple):
    """Row i of the kernel matrix is `rows[slot[i]]`, or has yet to be computed if slot[i] < 0.

    Attributes
    ----------
    rows : ndarray of shape (capacity, n_points)
    slot : ndarray of shape (n_points,)
    owner : ndarray of shape (capacity,)
        The point whose row each slot holds, or -1.
    last_used : ndarray of shape (capacity,)
        When each slot was last wanted, counted in calls of `fetch`.
    points : ndarray of shape (n_points, n_columns)
    columns : ndarray of shape (n_columns, n_points)
        The points again, as `fill_rbf` takes them.
    sigma, offset : float
        The kernel is exp(-sigma‖x - x′‖²) + offset.

    Notes
    -----
    When the whole matrix is stored, every array but `rows` and `slot` is empty.
    """

    rows: np.ndarray
    slot: np.ndarray
    owner: np.ndarray
    last_used: np.ndarray
    points: np.ndarray
    columns: np.ndarray
    sigma: float
    offset: float


@compiled(nogil=True)
def fetch(cache: RowCache, wanted: np.ndarray) -> None:
    """Bring the wanted points' rows into the cache, in place of those unused for longest."""
    if len(cache.points) == 0:
        return
    now = cache.last_used.max() + 1
    for point in wanted:
        if cache.slot[point] >= 0:
            cache.last_used[cache.slot[point]] = now

    absent = wanted[cache.slot[wanted] < 0]
    targets = np.empty(len(absent), np.int64)
    for k, point in enumerate(absent):
        target = cache.last_used.argmin()
        evicted = cache.owner[target]
        if evicted >= 0:
            cache.slot[evicted] = -1
        cache.slot[point] = target
        cache.owner[target] = point
        cache.last_used[target] = now
        targets[k] = target
    fill_rbf(cache.points[absent], cache.columns, cache.sigma, cache.offset, cache.rows, targets)
