"""Other ways of handling gaps, as estimators, to compare with WCC and DR."""

from drkm4mc.strategies.expected_kernel import ExpectedKernelClassifier
from drkm4mc.strategies.exponential_family import ExponentialFamilyClassifier
from drkm4mc.strategies.geometric_margin import GeometricMarginClassifier
from drkm4mc.strategies.imputation import (
    KNNImputationClassifier,
    MeanImputationClassifier,
    MultipleImputationClassifier,
    OracleClassifier,
)
from drkm4mc.strategies.pattern_mixture import PatternMixtureClassifier
from drkm4mc.strategies.probability_constraint import ProbabilityConstraintClassifier

__all__ = [
    "ExpectedKernelClassifier",
    "ExponentialFamilyClassifier",
    "GeometricMarginClassifier",
    "KNNImputationClassifier",
    "MeanImputationClassifier",
    "MultipleImputationClassifier",
    "OracleClassifier",
    "PatternMixtureClassifier",
    "ProbabilityConstraintClassifier",
]
