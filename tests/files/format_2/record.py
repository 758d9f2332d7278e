"""Made the files in this folder, with version 0.2.0 (commit d699f0a) installed. No later version can make them.

`NAME.npz` is a saved model. `NAME.json` has new labelled rows, and what that version gave for them.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import drkm4mc as km

HERE = Path(__file__).parent
NEW_ROWS = 40


def clinic(n, rng, n_classes=2):
    """Numbers, a 0/1 column and categories, with crossing gaps that fall at random."""
    X = pd.DataFrame(
        {
            "age": rng.integers(20, 80, n).astype(float),
            "dose": rng.gamma(2, size=n).round(2),
            "smoker": (rng.random(n) < 0.4).astype(float),
            "ward": rng.choice(["east", "north", "south"], n),
            "grade": pd.Categorical.from_codes(rng.integers(3, size=n), ["low", "middle", "high"], ordered=True),
        }
    )
    score = (X.age - 50) / 12 + (X.ward == "north") - X.smoker + X.grade.cat.codes / 2 + rng.normal(size=n)
    classes = np.array(["well", "ill", "critical"])
    y = classes[np.digitize(score, [0.5] if n_classes == 2 else [-0.5, 1.2])]
    return X.mask(rng.random(X.shape) < 0.1), y


def three_classes(n, rng):
    return clinic(n, rng, n_classes=3)


def tested_if_ill(n, rng):
    """The second column is seen in 75% of the ill and 20% of the rest."""
    X = pd.DataFrame(rng.normal(size=(n, 3)).round(3), columns=["sign", "test", "noise"])
    y = (rng.random(n) < expit(X["sign"] + X["test"] - 1)).astype(int).to_numpy()
    return X.assign(test=X["test"].where(rng.random(n) < np.where(y, 0.75, 0.2))), y


def wide(n, rng):
    factors = rng.normal(size=(n, 2))
    X = pd.DataFrame((factors @ rng.normal(size=(2, 120)) + rng.normal(size=(n, 120))).round(2)).add_prefix("v")
    return X.mask(rng.random(X.shape) < 0.05), (rng.random(n) < expit(3 * factors[:, 0])).astype(int)


def lone_patient(n, rng):
    """The first row alone has `hiv` and comes from "Tuvalu". Its income is the largest."""
    X = pd.DataFrame(
        {
            "age": rng.normal(50, 12, n).round(),
            "income": rng.lognormal(10.5, 0.4, n).round(),
            "bmi": rng.normal(26, 4, n).round(1),
            "hiv": 0.0,
            "country": rng.choice(["Chile", "Ghana", "Nepal"], n),
        }
    )
    y = (rng.random(n) < expit((X.age - 50) / 10)).astype(int).to_numpy(copy=True)
    X["bmi"] = X["bmi"].mask(rng.random(n) < 0.2)
    X.loc[0] = [71.0, 245_456.0, 19.3, 1.0, "Tuvalu"]
    y[0] = 1
    return X, y


FEW_CENTRES = {"n_components": 40}
MODELS = {
    "three_classes": (km.dr, three_classes, 300, FEW_CENTRES),
    "cc": (km.cc, clinic, 300, FEW_CENTRES),
    "wcc": (km.wcc, clinic, 300, FEW_CENTRES),
    "class_weight": (km.dr, clinic, 300, FEW_CENTRES | {"class_weight": {"ill": 3, "well": 1}}),
    "linear": (km.dr, clinic, 300, {"kernel": "linear"}),
    "linear_logistic": (km.dr, clinic, 300, {"kernel": "linear", "loss": "logistic"}),
    "linear_three_classes": (km.wcc, three_classes, 300, {"kernel": "linear", "loss": "logistic"}),
    "rbf": (km.dr, clinic, 80, {"kernel": "rbf"}),
    "rbf_uncalibrated": (km.cc, clinic, 80, {"lam": 0.01, "sigma": 0.1, "cv": None}),
    "wide": (km.dr, wide, 70, {}),
    "auto_agreeing": (km.dr, clinic, 300, FEW_CENTRES),
    "auto": (km.dr, tested_if_ill, 1000, FEW_CENTRES),
    "same": (km.dr, tested_if_ill, 1000, FEW_CENTRES | {"future_gaps": "same"}),
    "random": (km.dr, tested_if_ill, 1000, FEW_CENTRES | {"future_gaps": "random"}),
    "lone_patient": (km.dr, lone_patient, 1000, FEW_CENTRES),
    "lone_patient_linear": (km.dr, lone_patient, 1000, {"kernel": "linear"}),
}


def as_lists(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def record(name):
    method, table, n, options = MODELS[name]
    X, y = table(n + NEW_ROWS, np.random.default_rng(0))
    fit = method(X[:n], y[:n], random_state=0, **options)
    fit.save(HERE / f"{name}.npz", keep_rows=name.startswith("rbf"))
    X, y = X[n:], y[n:]
    outputs = {
        "rows": as_lists(X),
        "labels": y.tolist(),
        "summary": str(fit.summary()),
        "predict": fit.predict(X).tolist(),
        "decision_function": fit.decision_function(X).tolist(),
        "evaluate": fit.evaluate(X, y).metrics.to_dict("index"),
    }
    if fit.cv is not None:
        outputs["predict_proba"] = fit.predict_proba(X).tolist()
        outputs["explain_gaps"] = as_lists(fit.explain_gaps(X))
        outputs["importance"] = fit.importance(X, y, columns=list(X)[:3])["observed"].to_dict()
    (HERE / f"{name}.json").write_text(json.dumps(outputs) + "\n")


if __name__ == "__main__":
    assert km.__version__ == "0.2.0"
    warnings.simplefilter("ignore")
    for name in MODELS:
        record(name)
