"""Kernel machines for classification with missing covariates (Liu & Goldberg, 2023)."""

from drkm4mc.datasets.gaps import make_gaps
from drkm4mc.datasets.real import load_liver, load_transfusion, load_vertebral, paper_split
from drkm4mc.datasets.simulated import gen_data
from drkm4mc.estimators import (
    CompleteCaseClassifier,
    DoublyRobustClassifier,
    GapClassifier,
    WeightedCompleteCaseClassifier,
)
from drkm4mc.functions import augment, cc, dr, wcc
from drkm4mc.kernel_machine import KernelMachine
from drkm4mc.missing.imputers import Imputer
from drkm4mc.missing.normal import NormalImputer, RegressionImputer

__version__ = "0.1.0"

__all__ = [
    "CompleteCaseClassifier",
    "DoublyRobustClassifier",
    "GapClassifier",
    "Imputer",
    "KernelMachine",
    "NormalImputer",
    "RegressionImputer",
    "WeightedCompleteCaseClassifier",
    "augment",
    "cc",
    "dr",
    "gen_data",
    "load_liver",
    "load_transfusion",
    "load_vertebral",
    "make_gaps",
    "paper_split",
    "wcc",
]
