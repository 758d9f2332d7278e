"""Tables 2 and 4 of Liu & Goldberg (2023)."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.datasets.real import DESIGNS, bundled, paper_split
from drkm4mc.datasets.simulated import DRIVING_COLUMNS, SimulatedData, gen_data
from drkm4mc.options import check_choice
from drkm4mc.studies.figures import box_plots
from drkm4mc.studies.protocols import METHODS, PROTOCOLS, Setting, make_method
from drkm4mc.studies.runner import Cell, seed_for
from drkm4mc.studies.tables import run_notes, write_tables, yes_or_no

SCALE = "Risk = 4 × the test error rate"
PUBLISHED_REPS = 100
_STATISTICS = ["median", "mean", "std"]
_NOT_PLOTTED = ("IPT_a", "IPT_k")  # as in the paper
_OLD_LIVER = "Liver's gaps in this run follow the sign that Table 3 misprints. Use a new folder for the right one."


class StudySplit(NamedTuple):
    """One replication's rows. Labels are ±1, and only `X` has gaps."""

    X: np.ndarray  # shape (n, p)
    y: np.ndarray  # shape (n,)
    X_full: np.ndarray  # shape (n, p)
    X_test: np.ndarray  # shape (n_test, p)
    y_test: np.ndarray  # shape (n_test,)


@lru_cache(maxsize=3)
def _test_set(model: int, seed: int) -> SimulatedData:
    return gen_data(model, 10_000, seed_for(seed, "test", model))


def _setting(X: np.ndarray, model: int | None, drivers: list[int]) -> Setting:
    n, p = X.shape
    complete_share = 1 - np.isnan(X).any(axis=1).mean()
    return Setting(model, n, p, complete_share, drivers)


def _simulated_data(model: int, n: int, rep: int, seed: int) -> tuple[Setting, StudySplit]:
    train = gen_data(model, n, seed_for(seed, model, n, rep))
    test = _test_set(model, seed)
    split = StudySplit(train.X, train.y, train.X_full, test.X_full, test.y)
    return _setting(split.X, model, DRIVING_COLUMNS[model]), split


def _real_data(dataset: str, rep: int, seed: int) -> tuple[Setting, StudySplit]:
    frames = paper_split(dataset, seed_for(seed, dataset, rep))
    parts = (frames.X, frames.y, frames.X_full, frames.X_test, frames.y_test)
    split = StudySplit(*(part.to_numpy() for part in parts))
    design = DESIGNS[dataset]
    always_observed = [name for name in frames.X if name not in design.missing]
    drivers = [always_observed.index(name) for name in design.drivers]
    return _setting(split.X, model=None, drivers=drivers), split


class LiuGoldberg:
    """Table 2, whose cells are (model, n), or Table 4, whose cells are (dataset,)."""

    methods: tuple[str, ...] = METHODS
    score = "risk"

    def __init__(self, table: str, protocol: str = "authors") -> None:
        check_choice("table", table, ("table2", "table4"))
        check_choice("protocol", protocol, PROTOCOLS)
        self.table = table
        self.protocol = protocol
        self.name = f"{table} ({protocol})"
        self.revision = 2 if table == "table4" else 1
        self.keys: tuple[str, ...]
        self.cells: list[Cell]
        if table == "table2":
            self.keys = ("model", "n")
            self.cells = [(model, n) for model in (1, 2, 3) for n in (100, 200, 400)]
        else:
            self.keys = ("dataset",)
            self.cells = [(name,) for name in DESIGNS]

    def data(self, cell: Cell, rep: int, seed: int) -> tuple[Setting, StudySplit]:
        """One replication's setting and rows. Both protocols get the same."""
        if self.table == "table2":
            model, n = cell
            return _simulated_data(model, n, rep, seed)
        (dataset,) = cell
        return _real_data(dataset, rep, seed)

    def replicate(self, cell: Cell, rep: int, seed: int) -> Callable[[str], float]:
        setting, split = self.data(cell, rep, seed)

        def risk(method: str) -> float:
            estimator = make_method(method, self.protocol, setting, seed_for(seed, *cell, rep, method))
            X = split.X_full if method == "Full" else split.X
            estimator.fit(X, split.y)
            if method.startswith("IPT_m"):  # the mean risk of the separate machines, not that of their pool
                is_positive = split.y_test > 0
                return 4 * np.mean([machine.predict(split.X_test) != is_positive for machine in estimator.estimators_])
            return 4 * np.mean(estimator.predict(split.X_test) != split.y_test)

        return risk

    def report(self, replications: pd.DataFrame, folder: Path) -> str:
        keys = [*self.keys, "method"]
        replications.insert(replications.columns.get_loc("failure"), "error_rate", replications["risk"] / 4)
        replications.to_csv(folder / "replications.csv", index=False, float_format="%.10g")

        risks = replications.groupby(keys, sort=False)["risk"]
        summary = risks.agg([*_STATISTICS, "count", "size"]).reset_index()
        summary[keys + _STATISTICS].to_csv(folder / "summary.csv", index=False, float_format="%.4f")

        comparison = _compare(summary, bundled(f"liu_goldberg_{self.table}"), keys)
        comparison.to_csv(folder / "comparison.csv", index=False, float_format="%.4f")

        self._plot(replications, comparison, folder)
        title = f"Liu & Goldberg, Table {self.table.removeprefix('table')}, {self.protocol} protocol"
        return write_tables(title, _as_text(comparison, keys), _notes(replications, comparison), folder)

    def _plot(self, replications: pd.DataFrame, comparison: pd.DataFrame, folder: Path) -> None:
        is_plotted = ~replications["method"].isin(_NOT_PLOTTED)
        if is_plotted.any():
            replications = replications[is_plotted]
        marks = comparison.assign(risk=comparison["mean_published"])
        if self.table == "table4":
            title = f"Real data, {self.protocol} protocol"
            figure = box_plots(replications, marks, panel="dataset", score="risk", title=title, label=SCALE)
            figure.savefig(folder / "figure4.png")
            return
        for model, rows in replications.groupby("model"):
            title = f"Model {model}, {self.protocol} protocol"
            model_marks = marks[marks["model"] == model]
            figure = box_plots(rows, model_marks, panel="n", score="risk", title=title, label=SCALE)
            figure.savefig(folder / f"figure{model}.png")


def _compare(summary: pd.DataFrame, published: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Our statistics beside the published ones, with whether the means agree and how many fits failed."""
    comparison = summary.merge(published, how="left", on=keys, suffixes=("", "_published"))
    comparison = comparison.rename(columns={"count": "fits"})
    our_variance = comparison["std"].fillna(0) ** 2 / comparison["fits"]
    published_variance = comparison["std_published"] ** 2 / PUBLISHED_REPS
    tolerance = np.maximum(0.06, 3 * np.sqrt(our_variance + published_variance))
    agrees = (comparison["mean"] - comparison["mean_published"]).abs() <= tolerance
    comparison["agrees"] = agrees.astype("boolean").mask(comparison["mean_published"].isna())
    comparison["failed"] = comparison["size"] - comparison["fits"]
    return comparison.drop(columns="size")


def _as_text(comparison: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The table to show, with each published value in brackets after ours."""
    shown = comparison[keys].copy()
    for statistic in _STATISTICS:
        ours = comparison[statistic].map(lambda value: "-" if np.isnan(value) else f"{value:.2f}")
        published = comparison[f"{statistic}_published"].map(lambda value: "" if np.isnan(value) else f" ({value:.2f})")
        shown[statistic] = ours + published
    shown["agrees"] = yes_or_no(comparison["agrees"])
    shown["failed"] = comparison["failed"]
    return shown


def _notes(replications: pd.DataFrame, comparison: pd.DataFrame) -> list[str]:
    agrees = comparison["agrees"]
    has_old_liver = replications.attrs["revision"] == 1 and "liver" in set(replications.get("dataset", ()))
    return [
        f"{SCALE}; published values in brackets. {replications['rep'].nunique()} replications.",
        f"{agrees.sum()} of {agrees.count()} published means are within max(0.06, 3 standard "
        "errors of the difference) of ours.",
        *run_notes(replications),
        *([_OLD_LIVER] if has_old_liver else []),
    ]
