"""dr() beside four peers on tables with real gaps: Brier scores, and processor time beside CatBoost's.

python benchmarks/accuracy_on_real_gaps.py [FOLDER ...]

It needs the `bench` extra. Without folders of CSV files, the small tables come from their packages. A large table is
judged on one fold of the three. The picture goes to docs/results/accuracy.png.
"""

import sys
import time
from pathlib import Path

import incomplete_tables
import numpy as np
import pandas as pd
import timing
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from peers import LEARNERS
from scipy.stats import gmean
from sklearn.model_selection import StratifiedKFold

# The defaults were chosen on these, and on none of the others.
CHOSEN_ON = [
    "acs",
    "births",
    "credit",
    "help",
    "hepatitis",
    "hepatocellular",
    "house_votes",
    "hypothyroid",
    "mortgage",
    "movies",
    "pima",
    "rain",
    "stops",
    "storms",
    "students",
    "weather",
]
PEERS = list(LEARNERS)[1:]
LARGE_ROWS = 5000
BATCH_ROWS = 20_000
SINGLE_ROWS = 30


def processor_seconds(work):
    return timing.seconds(work, clock=time.process_time)


def prediction_ratios(ours, catboost, X):
    """Our time over CatBoost's, for single rows with gaps and for a batch. Its preparation is not counted."""
    gappy = X[X.isna().any(axis=1)]
    workloads = {
        "One row": [gappy.iloc[[row]] for row in range(min(SINGLE_ROWS, len(gappy)))],
        "Batch": [X.sample(BATCH_ROWS, replace=True, random_state=0)],
    }

    def ratio(tables):
        prepared = [catboost.prepare(table) for table in tables]
        own = processor_seconds(lambda: [ours.predict_proba(table) for table in tables])
        return own / processor_seconds(lambda: [catboost.model.predict_proba(t, thread_count=1) for t in prepared])

    return {name: ratio(tables) for name, tables in workloads.items()}


def load_compiled_code():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((1000, 2)) < 0.1, np.nan, rng.normal(size=(1000, 2)))
    fit = LEARNERS["dr()"]().fit(X, np.sin(30 * X[:, 0]) > 0)
    fit.predict(X[:1])


def measure(X, y):
    load_compiled_code()
    brier = dict.fromkeys(LEARNERS, 0.0)
    seconds = dict.fromkeys(LEARNERS, 0.0)
    fitted = {}
    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))[: 1 if len(y) > LARGE_ROWS else 3]
    n_tested = sum(len(test) for _, test in folds)
    for train, test in folds:
        is_class = y.iloc[test].to_numpy()[:, None] == np.unique(y)
        for name, make in LEARNERS.items():
            start = time.process_time()
            fitted[name] = make().fit(X.iloc[train], y.iloc[train])
            seconds[name] += time.process_time() - start
            squares = (fitted[name].predict_proba(X.iloc[test]) - is_class) ** 2
            brier[name] += (squares[:, 1] if squares.shape[1] == 2 else squares).sum() / n_tested  # as the library does
    ratios = prediction_ratios(fitted["dr()"], fitted["CatBoost"], X.iloc[test])
    return {"Rows": len(y), **brier, "Fit": seconds["dr()"] / seconds["CatBoost"], **ratios}


def draw(by_size):
    heights = [len(relative) + 2.5 for relative in by_size.values()]
    figure = Figure(figsize=(7.2, 0.5 + 0.21 * sum(heights)), dpi=110, layout="constrained")
    axes = figure.subplots(len(by_size), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for ax, (size, relative) in zip(axes, by_size.items(), strict=True):
        ax.axvline(1, color="grey", linewidth=1)
        for (name, scores), marker in zip(relative.sort_values("dr()", ascending=False).items(), "osDv^", strict=True):
            style = {"s": 48, "zorder": 3} if name == "dr()" else {"s": 22, "alpha": 0.6}
            label = f"{name}: {gmean(scores):.3f}"
            ax.scatter(scores.clip(upper=1.3), scores.index, marker=marker, label=label, **style)
        ax.set_title(f"{size} tables", loc="left")
        ax.legend(title="Geometric mean", loc="lower left", bbox_to_anchor=(1, 0), fontsize=8, title_fontsize=8)
    axes[-1].set(xlabel="Brier score over the best peer's (lower is better; cut at 1.3)")
    figure.savefig(Path(__file__).parents[1] / "docs" / "results" / "accuracy.png")


def summary_row(label, results, relative):
    means = {name: f"{gmean(relative[name]):.3f}" for name in LEARNERS}
    times = {name: f"{gmean(results[name]):.2f}" for name in ("Fit", "One row", "Batch")}
    ahead = f"{(results['dr()'] < results['CatBoost']).sum()} of {len(results)}"
    return {
        "Tables": label,
        **means,
        "dr()'s worst": f"{relative['dr()'].max():.2f}",
        "Ahead of CatBoost": ahead,
        **times,
    }


if __name__ == "__main__":
    if len(sys.argv) > 1:
        tables = {name: table for path in sys.argv[1:] for name, table in incomplete_tables.load_folder(path).items()}
    else:
        tables = {name: incomplete_tables.load(name) for name in incomplete_tables.NAMES}
    results = pd.DataFrame(Parallel(-1)(delayed(measure)(*table) for table in tables.values()), list(tables))
    relative = results[list(LEARNERS)].div(results[PEERS].min(axis=1), axis=0)

    is_chosen = results.index.isin(CHOSEN_ON)
    sizes = {"Small": results["Rows"] <= LARGE_ROWS, "Large": results["Rows"] > LARGE_ROWS}
    kinds = {"": True, ", defaults chosen on": is_chosen, ", the others": ~is_chosen}
    parts = {size + kind: of_size & of_kind for size, of_size in sizes.items() for kind, of_kind in kinds.items()}
    timing.show([summary_row(label, results[part], relative[part]) for label, part in parts.items() if part.any()])
    by_table = results.round(dict.fromkeys(LEARNERS, 4) | {"Fit": 2, "One row": 2, "Batch": 1}).astype(str)
    by_table.insert(1 + len(LEARNERS), "dr() over the best peer", relative["dr()"].round(3))
    timing.show(by_table.rename_axis("Table").reset_index())
    draw({size: relative[part] for size, part in sizes.items() if part.any()})
