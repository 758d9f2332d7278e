"""Running a study's replications in parallel, resumably."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from tqdm.auto import tqdm

from drkm4mc.options import check_choice, check_count
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.studies.store import Fit, Store

Cell = tuple[Any, ...]


class Study(Protocol):
    """Cells are settings, described by the columns `keys`. A method's score in one is called `score`."""

    name: str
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


def seed_for(*key: Any) -> int:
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
        study, only = self.study, {key: [str(v) for v in values] for key, values in (self.only or {}).items()}
        columns = {key: [str(cell[j]) for cell in study.cells] for j, key in enumerate(study.keys)}
        columns["method"] = list(study.methods)
        for key, values in only.items():
            check_choice(f"filter for {study.name}", key, columns)
            for value in values:
                check_choice(key, value, dict.fromkeys(columns[key]))
        cells = [
            cell
            for cell in study.cells
            if all(str(value) in only.get(key, columns[key]) for key, value in zip(study.keys, cell, strict=True))
        ]
        return cells, [method for method in study.methods if method in only.get("method", study.methods)]


def _replicate(study: Study, cell: Cell, rep: int, seed: int, methods: list[str]) -> list[Fit]:
    fits = []
    with single_threaded_blas():
        score = study.replicate(cell, rep, seed)
        for method in methods:
            try:
                if (value := score(method)) is not None:
                    fits.append(Fit(cell, rep, method, float(value), ""))
            except MemoryError:
                raise  # the machine's fault rather than the method's: resuming will retry it
            except Exception as error:
                fits.append(Fit(cell, rep, method, None, " ".join(f"{type(error).__name__}: {error}".split())))
    return fits


@contextmanager
def _workers(jobs: int, scheduler: str | None) -> Iterator[Parallel]:
    if scheduler is None:
        yield Parallel(n_jobs=jobs, return_as="generator_unordered")
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("--scheduler needs Dask: pip install distributed") from error
    with Client(scheduler), parallel_config(backend="dask"):
        yield Parallel(n_jobs=-1, return_as="generator_unordered", batch_size=1)


def run(plan: Plan, folder: Path, jobs: int = -1, scheduler: str | None = None, progress: bool = True) -> pd.DataFrame:
    """Run whatever `folder` does not hold yet, and return a row for every fit."""
    study, (cells, methods) = plan.study, plan.selection()
    reps = check_count("reps", plan.reps)
    settings = {"study": study.name, "seed": plan.seed, "reps": reps, "cells": cells, "methods": methods}
    with Store(folder, settings) as store:
        done = {(fit.cell, fit.rep) for fit in store.fits()}
        tasks = [(cell, rep) for rep in range(reps) for cell in cells if (cell, rep) not in done]
        if tasks:
            store.check_version()
            bar = tqdm(desc=study.name, total=reps * len(cells), initial=len(done), disable=not progress, mininterval=1)
            with _workers(jobs, scheduler) as parallel, bar:
                for fits in parallel(delayed(_replicate)(study, *task, plan.seed, methods) for task in tasks):
                    store.add(fits)
                    bar.update()
        place = {cell: i for i, cell in enumerate(cells)}
        fits = sorted(store.fits(), key=lambda fit: (place[fit.cell], methods.index(fit.method), fit.rep))
    rows = [(*fit.cell, fit.method, fit.rep, fit.score, fit.failure) for fit in fits]
    return pd.DataFrame(rows, columns=[*study.keys, "method", "rep", study.score, "failure"]).astype(
        {study.score: float}
    )
