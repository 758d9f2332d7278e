"""Other ways of handling gaps, as estimators, to compare with WCC and DR."""

from drkm4mc.strategies.imputation import (
    KNNImputationClassifier,
    MeanImputationClassifier,
    MultipleImputationClassifier,
    OracleClassifier,
)

__all__ = [
    "KNNImputationClassifier",
    "MeanImputationClassifier",
    "MultipleImputationClassifier",
    "OracleClassifier",
]
