"""testingMisCov and its two relatives, and the decision values that R does not return."""

from copy import deepcopy
from typing import Any

import numpy as np

from drkm4mc.machine.kernels import Expansion, make_kernel
from drkm4mc.missing.completion import NormalCompletion, average_over_gaps
from drkm4mc.missing.normal import fit_normals
from drkm4mc.options import check_choice
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.r.layout import BASE, GENERAL, NESTED, Family, Table, read_table
from drkm4mc.r.random import drawing_from, stream
from drkm4mc.r.risks import base_copy_weights, misplaced_hinge, two_sided_hinge
from drkm4mc.r.weights import Closures


def _function(trainRes: dict[str, Any]) -> Expansion:
    if trainRes["kerMethod"] == "DR":
        points, coef = trainRes["Zful"], trainRes["hatAlphaDR"]
    else:
        points, coef = trainRes["ZCC"], trainRes["YCC"] * trainRes[f"hatAlpha{trainRes['kerMethod']}"]
    kernel = make_kernel(trainRes["kerType"].lower(), trainRes["sigma"])
    return Expansion.from_points(kernel, points, coef[:, None])


def _read(trainRes: dict[str, Any], testData: Any, need_labels: bool) -> Table:
    train = trainRes["table"]
    table = read_table(testData, train.px, train.family, training=False, need_labels=need_labels)
    if table.Z.shape[1] != train.Z.shape[1]:
        raise ValueError(
            f"testData has {table.Z.shape[1]} columns of X and V, but training had {train.Z.shape[1]}. "
            "Use the training layout without Y1."
        )
    return table


def decisionValues(trainRes: dict[str, Any], testData: Any) -> np.ndarray:
    """f at each row of a table laid out for the testing function. Y is not read.

    Where cells are marked missing, f is averaged over what they might hold. With `r_defects`, a number
    in such a cell is used as R uses it.
    """
    table, train, function = _read(trainRes, testData, False), trainRes["table"], _function(trainRes)
    Z = np.where(np.isfinite(table.Z), table.Z, np.nan) if trainRes["r_defects"] else table.observed
    with single_threaded_blas():
        if not np.isnan(Z).any():
            return function(Z)[:, 0]
        return average_over_gaps(function, Z, NormalCompletion(fit_normals(train.observed, (train.Y > 0) * 1, 2)))[:, 0]


def _cv_risk(trainRes: dict[str, Any], table: Table) -> float:
    method, defects, B = trainRes["kerMethod"], trainRes["r_defects"], trainRes.get("impTime", 0)
    closures = Closures(trainRes["table"], trainRes["PSFunPath"], trainRes["IMPFunPath"], B, defects)
    weights, function, complete = closures.weights(table, method), _function(trainRes), table.complete
    weight, y, f = weights.observed[complete], table.Y[complete], function(table.Z[complete])[:, 0]
    if method != "DR":
        if not complete.any():
            raise ValueError(f"testData has no complete row, so it has no {method} risk. Use larger folds.")
        return float(np.mean(weight * (misplaced_hinge(y, f) if defects else np.maximum(0, 1 - y * f))))
    total = weight @ np.maximum(0, 1 - y * f)
    copies, rows, weight = closures.draw(table, weights.copies)
    y = table.Y[rows]
    mu, nu = np.maximum(weight * y, 0), np.maximum(-weight * y, 0)
    if defects and table.family == BASE:
        mu, nu = base_copy_weights(weight, y, complete[rows], B)
    if defects and table.family == NESTED:  # D2: an incomplete row of class -1 counts for nothing
        nu *= complete[rows]
    risk = (total + two_sided_hinge(mu, nu, function(copies)[:, 0])) / len(table.Y)
    # D2: R divides by the number of training points.
    return float(risk * (len(table.Y) + len(copies)) / len(trainRes["Zful"]) if defects else risk)


def _tester(family: Family) -> Any:
    def test(trainRes: dict[str, Any], testData: Any, *, seed: int | None = None) -> np.ndarray:
        """The labels or, if training had testPurpose="cv", the risk followed by zeros.

        `testData` has the training columns without Y1. DR's risk draws imputations: from where training
        left the random stream, or as R does after set.seed(seed).
        """
        trained = trainRes["table"].family
        if trained != family:
            raise ValueError(f"trainRes comes from trainingMisCov{trained.suffix}. Use testingMisCov{trained.suffix}.")
        check_choice("testPurpose", trainRes["testPurpose"], ("testing", "cv"))
        if trainRes["testPurpose"] == "testing":
            f = decisionValues(trainRes, testData)
            return np.sign(f) if trainRes["r_defects"] else np.where(f >= 0, 1.0, -1.0)  # D7
        table = _read(trainRes, testData, True)
        with single_threaded_blas(), drawing_from(deepcopy(trainRes["stream"]) if seed is None else stream(seed)):
            return np.concatenate([[_cv_risk(trainRes, table)], np.zeros(len(table.Y) - 1)])

    test.__name__ = test.__qualname__ = f"testingMisCov{family.suffix}"
    test.__test__ = False  # type: ignore[attr-defined]  # or pytest collects it wherever it is imported
    return test


testingMisCov = _tester(BASE)
testingMisCovG = _tester(NESTED)
testingMisCovGeneral = _tester(GENERAL)
