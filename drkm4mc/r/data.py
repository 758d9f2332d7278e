"""The bundled data sets in the shape that the R package gives them."""

import pandas as pd

from drkm4mc.datasets.real import load_liver, load_transfusion, load_vertebral


def _labelled(X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    return X.assign(Y=y, Y1=y).reset_index(drop=True)


def _numbered(X: pd.DataFrame) -> pd.DataFrame:
    return X.set_axis([f"x{j + 1}" for j in range(X.shape[1])], axis=1)


_X, _y = load_transfusion()
bloodData = _labelled(_numbered(_X[["recency", "frequency", "time", "monetary"]]), _y)

_X, _y = load_liver()
liverData = _labelled(_X[1:], _y[1:])  # R's copy lacks the first row

_X, _y = load_vertebral()
VertebralData = _labelled(_numbered(_X), _y)
VertebralData.insert(0, "X", range(1, len(_X) + 1))
