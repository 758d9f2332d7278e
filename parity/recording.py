"""R's outputs for every case, kept with their inputs and the versions that made them."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from cases import Case, all_cases
from compare import differences, estimator_values

FOLDER = Path(__file__).with_name("recorded")


def load():
    """Each recorded case by name, with R's outputs."""
    index = json.loads((FOLDER / "index.json").read_text())
    with np.load(FOLDER / "arrays.npz") as file:
        arrays = {name: {} for name in index["cases"]}
        for key in file:
            arrays[key.split("/")[0]][key.split("/")[1]] = file[key]
    return {
        name: (Case(**index["cases"][name], train=own.pop("train"), test=own.pop("test")), own)
        for name, own in arrays.items()
    }


def record(live):
    settings, arrays = {}, {}
    for name, case in all_cases().items():
        settings[name] = asdict(case)
        own = live.stages(case) | {key: settings[name].pop(key) for key in ("train", "test")}
        arrays |= {f"{name}/{key}": value for key, value in own.items()}
    FOLDER.mkdir(exist_ok=True)
    np.savez_compressed(FOLDER / "arrays.npz", **arrays)
    (FOLDER / "index.json").write_text(json.dumps({"versions": live.versions(), "cases": settings}, indent=1) + "\n")


def report():
    """The largest difference at each stage, as text."""
    rows = []
    for case, outputs in load().values():
        row = {"group": ("DR, " if case.method == "DR" else "CC and WCC, ") + case.kernel, **differences(case, outputs)}
        if case.family == "":
            row["plain estimator"] = np.abs(estimator_values(case, outputs) - outputs["f"]).max()
        rows.append(row)
    return pd.DataFrame(rows).groupby("group").max().T.to_string(float_format="{:.0e}".format, na_rep="")
