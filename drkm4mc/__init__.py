"""Kernel machines for classification with missing covariates (Liu & Goldberg, 2023).

Each public name is imported when it is first used, so that the command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0.dev0"

_NAMES_BY_MODULE = {
    "datasets.gaps": ["make_gaps"],
    "datasets.real": ["load_liver", "load_transfusion", "load_vertebral", "paper_split"],
    "datasets.simulated": ["gen_data"],
    "estimators.augmenting": ["augment"],
    "estimators.classifiers": [
        "CompleteCaseClassifier",
        "DoublyRobustClassifier",
        "GapClassifier",
        "WeightedCompleteCaseClassifier",
    ],
    "estimators.functions": ["cc", "dr", "load", "wcc"],
    "estimators.kernel_machine": ["KernelMachine"],
    "learners.plan": ["PAPER"],
    "files.read": ["read_table"],
    "missing.imputation.donors": ["DonorImputer"],
    "missing.imputation.em": ["EMImputer"],
    "missing.imputation.imputers": ["Imputer"],
    "missing.imputation.mixed": ["MixedImputer"],
    "missing.imputation.normal": ["NormalImputer", "RegressionImputer"],
    "learners.estimands": ["GapsMatterWarning"],
    "tables.problems": ["TableWarning"],
    "tables.ranges": ["FarValueWarning"],
    "tables.weights": ["counts", "survey_weights"],
    "reporting.plots": ["plot_boundary", "plot_patterns", "plot_propensities", "plot_tuning"],
    "reporting.curves": ["plot_calibration", "plot_decision_curve", "plot_roc"],
    "reporting.influence": ["plot_effect", "plot_importance"],
    "assessment.aipw": ["WithheldWarning"],
    "assessment.result": ["Assessment"],
    "validation.comparison": ["compare"],
    "validation.delta": ["sensitivity"],
    "validation.nested": ["Validation", "validate"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
_SUBPACKAGES = ["criteria", "stability", "strategies"]

__all__ = [
    "PAPER",
    "Assessment",
    "CompleteCaseClassifier",
    "DonorImputer",
    "DoublyRobustClassifier",
    "EMImputer",
    "FarValueWarning",
    "GapClassifier",
    "GapsMatterWarning",
    "Imputer",
    "KernelMachine",
    "MixedImputer",
    "NormalImputer",
    "RegressionImputer",
    "TableWarning",
    "Validation",
    "WeightedCompleteCaseClassifier",
    "WithheldWarning",
    "augment",
    "cc",
    "compare",
    "counts",
    "criteria",
    "dr",
    "gen_data",
    "load",
    "load_liver",
    "load_transfusion",
    "load_vertebral",
    "make_gaps",
    "paper_split",
    "plot_boundary",
    "plot_calibration",
    "plot_decision_curve",
    "plot_effect",
    "plot_importance",
    "plot_patterns",
    "plot_propensities",
    "plot_roc",
    "plot_tuning",
    "read_table",
    "sensitivity",
    "stability",
    "strategies",
    "survey_weights",
    "validate",
    "wcc",
]

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from drkm4mc.assessment.aipw import WithheldWarning
    from drkm4mc.assessment.result import Assessment
    from drkm4mc.datasets.gaps import make_gaps
    from drkm4mc.datasets.real import load_liver, load_transfusion, load_vertebral, paper_split
    from drkm4mc.datasets.simulated import gen_data
    from drkm4mc.estimators.augmenting import augment
    from drkm4mc.estimators.classifiers import (
        CompleteCaseClassifier,
        DoublyRobustClassifier,
        GapClassifier,
        WeightedCompleteCaseClassifier,
    )
    from drkm4mc.estimators.functions import cc, dr, load, wcc
    from drkm4mc.estimators.kernel_machine import KernelMachine
    from drkm4mc.files.read import read_table
    from drkm4mc.learners.estimands import GapsMatterWarning
    from drkm4mc.learners.plan import PAPER
    from drkm4mc.missing.imputation.donors import DonorImputer
    from drkm4mc.missing.imputation.em import EMImputer
    from drkm4mc.missing.imputation.imputers import Imputer
    from drkm4mc.missing.imputation.mixed import MixedImputer
    from drkm4mc.missing.imputation.normal import NormalImputer, RegressionImputer
    from drkm4mc.reporting.curves import plot_calibration, plot_decision_curve, plot_roc
    from drkm4mc.reporting.influence import plot_effect, plot_importance
    from drkm4mc.reporting.plots import plot_boundary, plot_patterns, plot_propensities, plot_tuning
    from drkm4mc.tables.problems import TableWarning
    from drkm4mc.tables.ranges import FarValueWarning
    from drkm4mc.tables.weights import counts, survey_weights
    from drkm4mc.validation.comparison import compare
    from drkm4mc.validation.delta import sensitivity
    from drkm4mc.validation.nested import Validation, validate
else:

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return import_module(f"{__name__}.{name}")
        if name in _MODULE_OF:
            return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
