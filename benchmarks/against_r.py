"""trainingMisCov and testingMisCov beside the R package: DR, n = 100, B = 5, one core each.

python benchmarks/against_r.py    (needs what the live parity tests need)
"""

import sys
from pathlib import Path

import numpy as np
from timing import seconds, show

import drkm4mc as km
from drkm4mc import r

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("parity", "tests")]


def main():
    from cases import Case
    from compare import refined
    from live import LiveR

    live, d, new = LiveR(), km.gen_data(1, 100, 0), km.gen_data(1, 1000, 1)
    train = np.column_stack([d.X_full, ~np.isnan(d.X[:, 1]), d.y, d.y])
    test = np.column_stack([new.X_full, np.ones(1000), new.y])
    paths = [str(live.folder / name) for name in ("ModelPS1.RDS", "ModelImp1.RDS")]
    out = {}

    def our_training():
        out["fit"] = r.trainingMisCov(
            train, 1, "RBF", "DR", 0.01, 1.0, r.ModelPS1, r.ModelImp1, 5, seed=1, r_defects=True
        )

    def their_training():
        live.r("set.seed(1)")
        out["theirs"] = live.r["trainingMisCov"](live.matrix(train), 1, "RBF", "DR", 0.01, 1.0, *paths, 5, "testing")

    def their_testing():
        out["labels"] = np.array(live.r["testingMisCov"](out["theirs"], live.matrix(test)))

    rows = []
    for task, ours, theirs in (
        ("Training", our_training, their_training),
        ("Predicting 1,000 rows", lambda: r.testingMisCov(out["fit"], test), their_testing),
    ):
        own, other = seconds(ours, 5), seconds(theirs, 1)
        rows.append({"Task": task, "drkm4mc, s": f"{own:.4f}", "R, s": f"{other:.1f}", "Ratio": f"{other / own:,.0f}"})
    show(rows)
    outputs = {
        name: np.array(live.r(f"as.double(seen$program${key})")) for name, key in (("dual", "x"), ("bounds", "ub"))
    }
    outputs |= {
        name: np.array(live.r["as.double"](out["theirs"].rx2(key)))
        for name, key in (("alpha", "hatAlphaDR"), ("points", "Zful"))
    }
    f, exact = (
        r.decisionValues(out["fit"], test),
        refined(Case("", "DR", "RBF", 0.01, 1.0, 1, 5, 1, train, test), outputs)[1],
    )
    raw = r.decisionValues(out["fit"] | {"hatAlphaDR": outputs["alpha"]}, test)
    print(f"Largest difference in f: {np.abs(f - raw).max():.0e} from R, {np.abs(f - exact).max():.0e} from R refined")
    print(f"Equal labels: {np.mean(out['labels'] == r.testingMisCov(out['fit'], test)):.1%}")


if __name__ == "__main__":
    main()
