"""compare() on three tables with real gaps and on two of the paper's, averaged over two sets of folds.

python benchmarks/choosing.py    (it needs the `bench` extra)
"""

import incomplete_tables
import pandas as pd
from timing import show

import drkm4mc as km

if __name__ == "__main__":
    tables = {name: incomplete_tables.load(name) for name in ("hepatitis", "pbc", "pima")}
    paper = {"model 1": km.gen_data(1, 400, 0), "vertebral": km.paper_split("vertebral", 0)}
    tables |= {name: (rows.X, rows.y) for name, rows in paper.items()}
    cells = {}
    seconds = 0
    for name, (X, y) in tables.items():
        runs = pd.concat(km.compare(X, y, random_state=seed).table for seed in range(2))
        table = runs.assign(worse=runs["excess_low"] > 0).groupby("strategy").mean(skipna=False)
        star = (table["worse"] == 1).map({True: "*", False: ""})
        if_complete = (100 * table["error"]).map("{:.1f}".format, na_action="ignore").fillna("-")
        cells[name] = if_complete + star + (100 * table["observed_error"]).map(" ({:.1f})".format)
        seconds = seconds + table["seconds"]
    show(pd.DataFrame(cells).assign(Seconds=seconds.map("{:.0f}".format)).rename_axis("Strategy").reset_index())
