"""Tables 2 and 4 of Liu & Goldberg (2023)."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from drkm4mc.datasets.real import DESIGNS, bundled, paper_split
from drkm4mc.datasets.simulated import DRIVING_COLUMNS, SimulatedData, gen_data
from drkm4mc.options import check_choice
from drkm4mc.studies.figures import box_plots
from drkm4mc.studies.protocols import METHODS, PROTOCOLS, Setting, make_method
from drkm4mc.studies.runner import Cell, seed_for
from drkm4mc.studies.tables import failures, write_tables

SCALE = "Risk = 4 × the test error rate"
PUBLISHED_REPS = 100
_NOT_PLOTTED = ("IPT_a", "IPT_k")  # as in the paper


@lru_cache(maxsize=3)
def _test_set(model: int, seed: int) -> SimulatedData:
    return gen_data(model, 10_000, seed_for(seed, "test", model))


class LiuGoldberg:
    methods: tuple[str, ...] = METHODS
    score = "risk"

    def __init__(self, table: str, protocol: str = "authors") -> None:
        check_choice("table", table, ("table2", "table4"))
        check_choice("protocol", protocol, PROTOCOLS)
        self.table, self.protocol, self.name = table, protocol, f"{table} ({protocol})"
        self.keys: tuple[str, ...] = ("model", "n") if table == "table2" else ("dataset",)
        simulated: list[Cell] = [(model, n) for model in (1, 2, 3) for n in (100, 200, 400)]
        self.cells = simulated if table == "table2" else [(name,) for name in DESIGNS]

    def data(self, cell: Cell, rep: int, seed: int) -> tuple[Setting, list[np.ndarray]]:
        """The setting, then X with gaps, y, X without them, and the test X and y. Both protocols get the same."""
        if self.table == "table2":
            d, test = gen_data(cell[0], cell[1], seed_for(seed, *cell, rep)), _test_set(cell[0], seed)
            model, drivers, arrays = cell[0], DRIVING_COLUMNS[cell[0]], [d.X, d.y, d.X_full, test.X_full, test.y]
        else:
            s, design = paper_split(cell[0], seed_for(seed, *cell, rep)), DESIGNS[cell[0]]
            observed = [name for name in s.X if name not in design.missing]
            model, drivers = None, [observed.index(name) for name in design.drivers]
            arrays = [part.to_numpy() for part in (s.X, s.y, s.X_full, s.X_test, s.y_test)]
        n, p = arrays[0].shape
        return Setting(model, n, p, 1 - np.isnan(arrays[0]).any(axis=1).mean(), drivers), arrays

    def replicate(self, cell: Cell, rep: int, seed: int) -> Callable[[str], float]:
        setting, (X, y, X_full, X_test, y_test) = self.data(cell, rep, seed)

        def risk(method: str) -> float:
            estimator = make_method(method, self.protocol, setting, seed_for(seed, *cell, rep, method))
            estimator.fit(X_full if method == "Full" else X, y)
            if method.startswith("IPT_m"):  # the mean risk of the separate machines, not that of their pool
                return 4 * np.mean([machine.predict(X_test) != (y_test > 0) for machine in estimator.estimators_])
            return 4 * np.mean(estimator.predict(X_test) != y_test)

        return risk

    def report(self, replications: pd.DataFrame, folder: Path) -> str:
        keys, stats = [*self.keys, "method"], ["median", "mean", "std"]
        replications.insert(replications.shape[1] - 1, "error_rate", replications["risk"] / 4)
        replications.to_csv(folder / "replications.csv", index=False, float_format="%.10g")
        ours = replications.groupby(keys, sort=False)["risk"].agg([*stats, "count", "size"]).reset_index()
        ours[keys + stats].to_csv(folder / "summary.csv", index=False, float_format="%.4f")

        both = ours.merge(bundled(f"liu_goldberg_{self.table}"), "left", keys, suffixes=("", "_published"))
        variance = both["std"].fillna(0) ** 2 / both["count"] + both["std_published"] ** 2 / PUBLISHED_REPS
        distance = (both["mean"] - both["mean_published"]).abs()
        both["agrees"] = (
            (distance <= np.maximum(0.06, 3 * np.sqrt(variance))).astype("boolean").mask(both["mean_published"].isna())
        )
        both["failed"] = both.pop("size") - both["count"]
        both.rename(columns={"count": "fits"}).to_csv(folder / "comparison.csv", index=False, float_format="%.4f")

        shown = both[keys].copy()
        for stat in stats:
            published = both[f"{stat}_published"].map(lambda v: "" if np.isnan(v) else f" ({v:.2f})")
            shown[stat] = both[stat].map(lambda v: "-" if np.isnan(v) else f"{v:.2f}") + published
        shown["agrees"], shown["failed"] = both["agrees"].map({True: "yes", False: "no"}).fillna(""), both["failed"]
        notes = [
            f"{SCALE}; published values in brackets. {replications['rep'].nunique()} replications.",
            f"{both['agrees'].sum()} of {both['agrees'].count()} published means are within max(0.06, 3 standard "
            "errors of the difference) of ours.",
            *failures(replications),
        ]
        self._plot(replications, both, folder)
        return write_tables(f"Liu & Goldberg, Table {self.table[-1]}, {self.protocol} protocol", shown, notes, folder)

    def _plot(self, replications: pd.DataFrame, both: pd.DataFrame, folder: Path) -> None:
        if not set(replications["method"]) <= set(_NOT_PLOTTED):
            replications = replications[~replications["method"].isin(_NOT_PLOTTED)]
        marks = both.assign(risk=both["mean_published"])
        if self.table == "table4":
            title = f"Real data, {self.protocol} protocol"
            box_plots(replications, marks, "dataset", "risk", title, SCALE).savefig(folder / "figure4.png")
            return
        for model, rows in replications.groupby("model"):
            title, own = f"Model {model}, {self.protocol} protocol", marks[marks["model"] == model]
            box_plots(rows, own, "n", "risk", title, SCALE).savefig(folder / f"figure{model}.png")
