"""Kernel machines for classification with missing covariates (Liu & Goldberg, 2023)."""

from drkm4mc import stability, strategies
from drkm4mc.datasets.gaps import make_gaps
from drkm4mc.datasets.real import load_liver, load_transfusion, load_vertebral, paper_split
from drkm4mc.datasets.simulated import gen_data
from drkm4mc.estimators.classifiers import (
    CompleteCaseClassifier,
    DoublyRobustClassifier,
    GapClassifier,
    WeightedCompleteCaseClassifier,
)
from drkm4mc.estimators.functions import augment, cc, dr, load, wcc
from drkm4mc.estimators.kernel_machine import KernelMachine
from drkm4mc.files.read import read_table
from drkm4mc.missing.donors import DonorImputer
from drkm4mc.missing.em import EMImputer
from drkm4mc.missing.imputers import Imputer
from drkm4mc.missing.normal import NormalImputer, RegressionImputer
from drkm4mc.reporting.plots import plot_boundary, plot_patterns, plot_propensities, plot_tuning
from drkm4mc.validation.comparison import compare

__version__ = "0.1.0"

__all__ = [
    "CompleteCaseClassifier",
    "DoublyRobustClassifier",
    "DonorImputer",
    "EMImputer",
    "GapClassifier",
    "Imputer",
    "KernelMachine",
    "NormalImputer",
    "RegressionImputer",
    "WeightedCompleteCaseClassifier",
    "augment",
    "cc",
    "compare",
    "dr",
    "gen_data",
    "load",
    "load_liver",
    "load_transfusion",
    "load_vertebral",
    "make_gaps",
    "paper_split",
    "plot_boundary",
    "plot_patterns",
    "plot_propensities",
    "plot_tuning",
    "read_table",
    "stability",
    "strategies",
    "wcc",
]
