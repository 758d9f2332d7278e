"""Parallel work whose results do not depend on the number of workers.

BLAS is held to one thread and work is cut into blocks of a fixed size, so sums are always added in the
same order and no core is given two threads.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import Lock, Thread
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the thread pools are listed)
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

SAMPLE_BLOCK_CELLS = 2**21  # in a block of work: memory against Python's overhead

_lock = Lock()
_limits: list[Any] = []


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The setting is process-wide, so the last caller to leave restores it."""
    with _lock:
        _limits.append(None if _limits else _pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            if (limit := _limits.pop()) is not None:
                limit.restore_original_limits()


def blocks(length: int, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def batches_of_blocks(length: int, size: int, blocks_per_batch: int) -> list[list[slice]]:
    """Blocks that suit the processor's cache, in batches that are worth a thread's while."""
    parts = blocks(length, size)
    return [parts[batch] for batch in blocks(len(parts), blocks_per_batch)]


def in_threads(
    function: Callable[[Any], Any], items: Sequence[Any], n_jobs: int | None, label: str | None = None
) -> Iterator[Any]:
    """Yield `function(item)` in order, from threads that share memory. A label shows a progress bar."""
    if len(items) < 2 or effective_n_jobs(n_jobs) == 1:
        results: Iterator[Any] = map(function, items)
    else:
        run = Parallel(n_jobs=n_jobs, require="sharedmem", return_as="generator")
        results = run(delayed(function)(item) for item in items)
    return with_progress(results, len(items), label)


def in_processes(calls: Iterable[Any], n_jobs: int | None, ordered: bool = True) -> Iterator[Any]:
    """Yield the results of joblib's delayed `calls`, under whichever backend is in force."""
    backend, _ = get_active_backend()
    streamed = "generator" if ordered else "generator_unordered"
    return_as = streamed if backend.supports_return_generator else "list"
    return iter(Parallel(n_jobs, return_as=return_as, initializer=_end_with_parent, initargs=(os.getpid(),))(calls))


def _end_with_parent(parent: int) -> None:
    """A worker whose parent was killed would otherwise go on with its work, and then wait for more."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent:
        Thread(target=watch, daemon=True).start()


@contextmanager
def gap_meter(label: str | None) -> Iterator[Callable[[float], None]]:
    """A function that shows a solver's duality gap as it falls, if there is a label."""
    if label is None:
        yield ignore
        return
    with tqdm(desc=label, delay=1, leave=False, bar_format="{desc}: {elapsed}{postfix}") as bar:

        def show(gap: float) -> None:
            bar.set_postfix_str(f"duality gap {gap:.1e}", refresh=False)
            bar.update()

        yield show


def ignore(gap: float) -> None:
    pass


def with_progress(results: Iterator[Any], total: int, label: str | None) -> Iterator[Any]:
    """Show a bar on standard error once labelled work has taken a second."""
    return results if label is None else iter(tqdm(results, desc=label, total=total, delay=1, leave=False))
