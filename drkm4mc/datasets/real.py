"""The three UCI data sets of the paper, and the splits and gaps of its Table 3."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from drkm4mc.options import check_choice


def bundled(name: str) -> pd.DataFrame:
    """A CSV file from the package's data folder."""
    package = Path(__file__).parents[1]
    # Installing moves data/ into the package. A clone, which shadows the installed copy, has it alongside.
    folder = package / "data" if (package / "data").is_dir() else package.parent / "data"
    return pd.read_csv(folder / f"{name}.csv")


def _load(name: str, target: str, positive: Any) -> tuple[pd.DataFrame, pd.Series]:
    table = bundled(name)
    return table.drop(columns=target), pd.Series(np.where(table[target] == positive, 1, -1), name=target)


def load_transfusion() -> tuple[pd.DataFrame, pd.Series]:
    """748 blood donors; +1 gave blood again. `monetary` is exactly 250 times `frequency`."""
    return _load("transfusion", "donated", 1)


def load_liver() -> tuple[pd.DataFrame, pd.Series]:
    """345 men's blood tests. The label, which the paper predicts, is a train/test flag and not a diagnosis."""
    return _load("liver", "selector", 1)


def load_vertebral() -> tuple[pd.DataFrame, pd.Series]:
    """310 patients' spine and pelvis measurements; +1 is abnormal."""
    return _load("vertebral", "class", "abnormal")


class Design(NamedTuple):
    """A row of Table 3: logit P(complete) = intercept + slope · y · (sum of the standardised drivers)."""

    n_train: int
    missing: list[str]
    drivers: list[str]
    intercept: float
    slope: float


LOADERS = {"transfusion": load_transfusion, "liver": load_liver, "vertebral": load_vertebral}
DESIGNS = {
    "transfusion": Design(500, ["frequency"], ["time"], -1, -1),
    "liver": Design(200, ["mcv", "drinks"], ["sgpt"], -1 / 6, -3),
    "vertebral": Design(200, ["sacral_slope", "pelvic_radius"], ["pelvic_incidence", "pelvic_tilt"], 2, -11 / 2),
}


@dataclass(frozen=True)
class PaperSplit:
    """Training rows with gaps (`X`) and without (`X_full`), their true propensities, and complete test rows."""

    X: pd.DataFrame
    y: pd.Series
    X_full: pd.DataFrame
    propensity: np.ndarray
    X_test: pd.DataFrame
    y_test: pd.Series


def paper_split(dataset: str, random_state: Any = None) -> PaperSplit:
    """Split 'transfusion', 'liver' or 'vertebral' at random, and put the paper's gaps in the training rows."""
    check_choice("dataset", dataset, DESIGNS)
    design, rng = DESIGNS[dataset], np.random.default_rng(random_state)
    X, y = LOADERS[dataset]()
    X = X.drop(columns="monetary", errors="ignore").astype(float)
    train, test = np.split(rng.permutation(len(X)), [design.n_train])
    full, labels = X.iloc[train], y.iloc[train]
    drivers = full[design.drivers]
    score = ((drivers - drivers.mean()) / drivers.std()).sum(axis=1).to_numpy()
    propensity = expit(design.intercept + design.slope * labels.to_numpy() * score)
    gaps = np.outer(rng.random(len(train)) >= propensity, X.columns.isin(design.missing))
    return PaperSplit(full.mask(gaps), labels, full, propensity, X.iloc[test], y.iloc[test])
