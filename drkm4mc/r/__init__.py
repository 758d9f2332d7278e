"""The R package's interface: its names, argument order, column layouts and results.

Every quirk of the R package lives in this subpackage. docs/from-r.md lists them.
"""

from drkm4mc.r.data import VertebralData, bloodData, liverData
from drkm4mc.r.models import ModelImp1, ModelPS1
from drkm4mc.r.random import rnorm
from drkm4mc.r.testing import decisionValues, testingMisCov, testingMisCovG, testingMisCovGeneral
from drkm4mc.r.training import trainingMisCov, trainingMisCovG, trainingMisCovGeneral

__all__ = [
    "ModelImp1",
    "ModelPS1",
    "VertebralData",
    "bloodData",
    "decisionValues",
    "liverData",
    "rnorm",
    "testingMisCov",
    "testingMisCovG",
    "testingMisCovGeneral",
    "trainingMisCov",
    "trainingMisCovG",
    "trainingMisCovGeneral",
]
