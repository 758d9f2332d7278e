"""Running a study's replications in parallel, resumably."""

import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from joblib import delayed, parallel_config
from tqdm.auto import tqdm

from drkm4mc import __version__
from drkm4mc.assessment.sample_size import SampleSizeWarning
from drkm4mc.learners.estimands import GapsMatterWarning
from drkm4mc.options import check_choice, check_count
from drkm4mc.parallel import in_processes, single_threaded_blas
from drkm4mc.studies.store import Fit, Store
from drkm4mc.tables.ranges import FarValueWarning

Cell = tuple[Any, ...]  # a value for each of a study's keys


class Study(Protocol):
    """Cells are settings, described by the columns `keys`. A method's score in one is called `score`.

    `revision` rises whenever the study's data change, so that results from before and after are never mixed.
    """

    name: str
    revision: int
    keys: tuple[str, ...]
    cells: list[Cell]
    methods: tuple[str, ...]
    score: str

    def replicate(self, cell: Cell, rep: int, seed: int) -> Callable[[str], float | None]:
        """Make one replication's data, and return the function that scores a method on it.

        That function returns None for a method that the cell does not run.
        """

    def report(self, replications: pd.DataFrame, folder: Path) -> str:
        """Write the tables and figures, and return the text for the terminal."""


def seed_for(*key: object) -> int:
    """A seed that depends on the key alone, not on the process or on what ran before."""
    words = [zlib.crc32(str(part).encode()) for part in key]
    return int(np.random.SeedSequence(words).generate_state(1, np.uint64)[0])


@dataclass(frozen=True)
class Plan:
    """What to run. `only` maps 'method', or any of the study's keys, to the values to keep."""

    study: Study
    reps: int = 100
    seed: int = 0
    only: dict[str, Sequence[Any]] | None = None

    def selection(self) -> tuple[list[Cell], list[str]]:
        """The cells and methods that pass the filters, in the study's order."""
        kept = self._kept_values()

        def is_kept(cell: Cell) -> bool:
            return all(str(value) in kept[key] for key, value in zip(self.study.keys, cell, strict=True))

        cells = [cell for cell in self.study.cells if is_kept(cell)]
        methods = [method for method in self.study.methods if method in kept["method"]]
        return cells, methods

    def _kept_values(self) -> dict[str, list[str]]:
        """The values to run for each key and for 'method'. They are text, as the command line gives them."""
        study = self.study
        available = {key: [str(cell[j]) for cell in study.cells] for j, key in enumerate(study.keys)}
        available["method"] = list(study.methods)
        kept = dict(available)
        for key, values in (self.only or {}).items():
            check_choice(f"filter for {study.name}", key, available)
            kept[key] = [str(value) for value in values]
            for value in kept[key]:
                check_choice(key, value, dict.fromkeys(available[key]))
        return kept


def _replicate(study: Study, cell: Cell, rep: int, seed: int, methods: list[str], version: str) -> list[Fit]:
    """Score each method on one replication's data.

    A fit fails if the method refuses the data or its linear algebra breaks down. Any other exception is a bug
    or the machine's fault, and says nothing about the method: it stops the run, and resuming retries it.
    """
    _check_worker(__version__, version)  # it may have joined after the run began
    fits = []
    # Advice on a table, such as that its gaps depend on the label, means nothing to a study that made it so.
    with single_threaded_blas(), warnings.catch_warnings():
        for advice in (GapsMatterWarning, FarValueWarning, SampleSizeWarning):
            warnings.simplefilter("ignore", advice)
        score_method = study.replicate(cell, rep, seed)
        for method in methods:
            try:
                score = score_method(method)
            except (ValueError, np.linalg.LinAlgError) as error:
                reason = " ".join(f"{type(error).__name__}: {error}".split())
                fits.append(Fit(cell, rep, method, score=None, failure=reason))
                continue
            if score is not None:
                fits.append(Fit(cell, rep, method, score=float(score), failure=""))
    return fits


@contextmanager
def _workers(jobs: int, scheduler: str | None) -> Iterator[int]:
    """Put joblib's backend in force, and give the number of jobs for it."""
    if scheduler is None:
        yield jobs
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("--scheduler needs Dask: pip install distributed") from error
    with Client(scheduler) as client, parallel_config(backend="dask"):
        # A lambda is sent whole, so that a worker of any version can run it.
        for version in client.run(lambda: __import__("drkm4mc").__version__).values():
            _check_worker(version, __version__)
        yield -1


def _check_worker(worker_version: str, version: str) -> None:
    if worker_version != version:
        raise ImportError(
            f"A Dask worker has drkm4mc {worker_version}, not {version}. Install the same on all of them."
        )


def run(plan: Plan, folder: Path, jobs: int = -1, scheduler: str | None = None, progress: bool = True) -> pd.DataFrame:
    """Run whatever `folder` does not hold yet, and return a row for every fit.

    Its `attrs` give the version and the study's revision that made the results.
    """
    study = plan.study
    cells, methods = plan.selection()
    reps = check_count("reps", plan.reps)
    settings = {"study": study.name, "seed": plan.seed, "reps": reps, "cells": cells, "methods": methods}
    with Store(folder, settings, study.revision) as store:
        done = {(fit.cell, fit.rep) for fit in store.fits()}
        tasks = [(cell, rep) for rep in range(reps) for cell in cells if (cell, rep) not in done]
        if tasks:
            store.check_can_continue()
            bar = tqdm(desc=study.name, total=reps * len(cells), initial=len(done), disable=not progress, mininterval=1)
            with _workers(jobs, scheduler) as n_jobs, bar:
                calls = (delayed(_replicate)(study, cell, rep, plan.seed, methods, __version__) for cell, rep in tasks)
                for fits in in_processes(calls, n_jobs, ordered=False):
                    store.add(fits)
                    bar.update()
        table = _as_table(store.fits(), study, cells, methods)
        table.attrs = {"version": store.version, "revision": store.revision}
        return table


def _as_table(fits: list[Fit], study: Study, cells: list[Cell], methods: list[str]) -> pd.DataFrame:
    """A row for each fit, in the study's order rather than that in which they finished."""
    cell_order = {cell: i for i, cell in enumerate(cells)}
    fits = sorted(fits, key=lambda fit: (cell_order[fit.cell], methods.index(fit.method), fit.rep))
    rows = [(*fit.cell, fit.method, fit.rep, fit.score, fit.failure) for fit in fits]
    table = pd.DataFrame(rows, columns=[*study.keys, "method", "rep", study.score, "failure"])
    return table.astype({study.score: float})
