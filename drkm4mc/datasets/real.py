"""The three UCI data sets of the paper, and the splits and gaps of its Table 3."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from drkm4mc.options import check_choice, make_rng


def bundled(name: str) -> pd.DataFrame:
    """A CSV file from the package's data folder."""
    package = Path(__file__).parents[1]
    # Installing moves data/ into the package. A clone, which shadows the installed copy, has it alongside.
    folder = package / "data" if (package / "data").is_dir() else package.parent / "data"
    return pd.read_csv(folder / f"{name}.csv")


def _load(name: str, target: str, positive: int | str) -> tuple[pd.DataFrame, pd.Series]:
    table = bundled(name)
    labels = np.where(table[target] == positive, 1, -1)
    return table.drop(columns=target), pd.Series(labels, name=target)


def load_transfusion() -> tuple[pd.DataFrame, pd.Series]:
    """The UCI blood transfusion data: 748 donors.

    From I-Cheng Yeh (2008), doi:10.24432/C5GS39. `monetary` is exactly 250 times `frequency`.

    Returns
    -------
    X : DataFrame of shape (748, 4)
        The covariates, without gaps.
    y : Series of shape (748,)
        +1 if the donor gave blood again, and otherwise -1.
    """
    return _load("transfusion", "donated", 1)


def load_liver() -> tuple[pd.DataFrame, pd.Series]:
    """The UCI liver disorders data: 345 men's blood tests.

    From BUPA Medical Research Ltd. (1990), doi:10.24432/C54G67.

    Returns
    -------
    X : DataFrame of shape (345, 6)
        The covariates, without gaps.
    y : Series of shape (345,)
        ±1. This label, which the paper predicts, is a train/test flag and not a diagnosis.
    """
    return _load("liver", "selector", 1)


def load_vertebral() -> tuple[pd.DataFrame, pd.Series]:
    """The UCI vertebral column data: 310 patients' spine and pelvis measurements.

    From Barreto, Rocha Neto and da Mota (2011), doi:10.24432/C5K89B.

    Returns
    -------
    X : DataFrame of shape (310, 6)
        The covariates, without gaps.
    y : Series of shape (310,)
        +1 for abnormal and -1 for normal.
    """
    return _load("vertebral", "class", "abnormal")


class GapDesign(NamedTuple):
    """A row of Table 3: logit P(complete) = intercept + slope · y · (sum of the standardised drivers)."""

    n_train: int
    missing: list[str]
    drivers: list[str]
    intercept: float
    slope: float


LOADERS = {"transfusion": load_transfusion, "liver": load_liver, "vertebral": load_vertebral}
DESIGNS = {
    "transfusion": GapDesign(n_train=500, missing=["frequency"], drivers=["time"], intercept=-1, slope=-1),
    # Table 3 prints a slope of -3, which gives neither its share of incomplete rows nor the risks of Table 4.
    "liver": GapDesign(n_train=200, missing=["mcv", "drinks"], drivers=["sgpt"], intercept=-1 / 6, slope=3),
    "vertebral": GapDesign(
        n_train=200,
        missing=["sacral_slope", "pelvic_radius"],
        drivers=["pelvic_incidence", "pelvic_tilt"],
        intercept=2,
        slope=-11 / 2,
    ),
}


@dataclass(frozen=True)
class PaperSplit:
    """Training rows with gaps and complete test rows, as `paper_split` returns them.

    Attributes
    ----------
    X : DataFrame of shape (n_train, n_columns)
        The training rows, with NaN for gaps.
    y : Series of shape (n_train,)
        Their labels, ±1.
    X_full : DataFrame of shape (n_train, n_columns)
        The same rows before the gaps were made.
    propensity : ndarray of shape (n_train,)
        The true probability that each training row is complete.
    X_test : DataFrame of shape (n_test, n_columns)
        The other rows, without gaps.
    y_test : Series of shape (n_test,)
        Their labels, ±1.
    """

    X: pd.DataFrame
    y: pd.Series
    X_full: pd.DataFrame
    propensity: np.ndarray
    X_test: pd.DataFrame
    y_test: pd.Series


def paper_split(dataset: str, random_state: int | Sequence[int] | np.random.Generator | None = None) -> PaperSplit:
    """Split a data set at random, and put the gaps of the paper's Table 3 in the training rows.

    Parameters
    ----------
    dataset : {"transfusion", "liver", "vertebral"}
        These get 500, 200 and 200 training rows. The transfusion data lose `monetary`, which would give
        away the missing `frequency`.
    random_state : int, sequence of int, numpy Generator or None, default=None
        Seeds the split and the gaps.

    Returns
    -------
    PaperSplit
        The training rows with and without gaps, their true propensities, and complete test rows.

    References
    ----------
    Liu, T. and Goldberg, Y. (2023). Kernel machines with missing covariates. doi:10.1214/23-EJS2158.

    Examples
    --------
    >>> import drkm4mc as km
    >>> split = km.paper_split("liver", random_state=0)
    >>> split.X.shape, split.X_test.shape
    ((200, 6), (145, 6))
    >>> split.X.columns[split.X.isna().any()].tolist()
    ['mcv', 'drinks']
    """
    check_choice("dataset", dataset, DESIGNS)
    design = DESIGNS[dataset]
    rng = make_rng(random_state)
    X, y = LOADERS[dataset]()
    X = X.drop(columns="monetary", errors="ignore").astype(float)

    train, test = np.split(rng.permutation(len(X)), [design.n_train])
    X_train = X.iloc[train]
    y_train = y.iloc[train]

    propensity = _propensity(design, X_train, y_train)
    is_incomplete = rng.random(len(train)) >= propensity
    gaps = np.outer(is_incomplete, X.columns.isin(design.missing))
    return PaperSplit(
        X=X_train.mask(gaps), y=y_train, X_full=X_train, propensity=propensity, X_test=X.iloc[test], y_test=y.iloc[test]
    )


def _propensity(design: GapDesign, X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """P(row is complete), shape (n_rows,)."""
    drivers = X[design.drivers]
    standardised = (drivers - drivers.mean()) / drivers.std()
    score = standardised.sum(axis=1).to_numpy()
    return expit(design.intercept + design.slope * y.to_numpy() * score)
