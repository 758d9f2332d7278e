"""compare() on tables with real gaps and on two of the paper's, averaged over five sets of folds.

python benchmarks/choosing.py FOLDER    (the folder is that of real_tables.py)
"""

import sys
from pathlib import Path

import pandas as pd
from timing import show

import drkm4mc as km

if __name__ == "__main__":
    real = {path.stem: pd.read_csv(path) for path in sorted(Path(sys.argv[1]).glob("*.csv"))}
    tables = {name: (table.iloc[:, :-1], table.iloc[:, -1]) for name, table in real.items()}
    paper = {"model 1": km.gen_data(1, 400, 0), "vertebral": km.paper_split("vertebral", 0)}
    cells, seconds = {}, 0
    for name, (X, y) in (tables | {name: (d.X, d.y) for name, d in paper.items()}).items():
        runs = pd.concat(km.compare(X, y, random_state=seed).table for seed in range(5))
        table = runs.assign(worse=runs["excess_low"] > 0).groupby("strategy").mean()
        star = (table["worse"] > 0.5).map({True: "*", False: ""})
        cells[name] = table["error"].map("{:.1%}".format) + star + table["observed_error"].map(" ({:.1%})".format)
        seconds = seconds + table["seconds"]
    rows = pd.DataFrame(cells).map(lambda cell: cell.replace("%", "")).assign(Seconds=seconds.map("{:.0f}".format))
    show(rows.loc[list(km.comparison.STRATEGIES)].rename_axis("Strategy").reset_index())
