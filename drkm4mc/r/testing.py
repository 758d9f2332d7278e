"""testingMisCov and its two relatives, and the decision values that R does not return."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.learners.paper.machine.kernels import Expansion, make_kernel
from drkm4mc.missing.imputation.normal import fit_normals
from drkm4mc.missing.imputation.population import NormalPopulation, average_over_gaps
from drkm4mc.options import check_choice
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.r.layout import BASE, GENERAL, NESTED, Family, RTable, read_table
from drkm4mc.r.random import drawing_from, stream
from drkm4mc.r.risks import base_copy_weights, misplaced_hinge, two_sided_hinge
from drkm4mc.r.weights import Closures, RowWeights


def testingMisCov(trainRes: dict[str, Any], testData: ArrayLike, *, seed: int | None = None) -> np.ndarray:
    """Label new rows, or find the risk on them, as R's testingMisCov does.

    Parameters
    ----------
    trainRes : dict
        The result of `trainingMisCov`.
    testData : array-like or DataFrame of shape (n_rows, px + pv + 2)
        The training columns without Y1: X, the pv columns of V, R, Y. Only the risk reads Y.
    seed : int, default=None
        DR's risk draws imputations, as R does after set.seed(seed). With None they continue from where
        training left the random stream.

    Returns
    -------
    ndarray of shape (n_rows,)
        The labels, -1 or 1, or with `r_defects` 0 where f is 0. If training had testPurpose="cv", the risk
        followed by zeros.
    """
    return _test(BASE, trainRes, testData, seed)


def testingMisCovG(trainRes: dict[str, Any], testData: ArrayLike, *, seed: int | None = None) -> np.ndarray:
    """Label new rows, or find the risk on them, as R's testingMisCovG does.

    Parameters
    ----------
    trainRes : dict
        The result of `trainingMisCovG`.
    testData : array-like or DataFrame of shape (n_rows, px + 5)
        The training columns without Y1: X, V1, V2, R1, R2, Y. Only the risk reads Y.
    seed
        As in `testingMisCov`.

    Returns
    -------
    ndarray of shape (n_rows,)
        As from `testingMisCov`.
    """
    return _test(NESTED, trainRes, testData, seed)


def testingMisCovGeneral(trainRes: dict[str, Any], testData: ArrayLike, *, seed: int | None = None) -> np.ndarray:
    """Label new rows, or find the risk on them, as R's testingMisCovGeneral does.

    Parameters
    ----------
    trainRes : dict
        The result of `trainingMisCovGeneral`.
    testData : array-like or DataFrame of shape (n_rows, px + 10)
        The training columns without Y1: X, V1 to V6, R, R1, R2, Y. Only the risk reads Y.
    seed
        As in `testingMisCov`.

    Returns
    -------
    ndarray of shape (n_rows,)
        As from `testingMisCov`.
    """
    return _test(GENERAL, trainRes, testData, seed)


# Their names begin with "test", so pytest would collect them wherever they are imported.
for _tester in (testingMisCov, testingMisCovG, testingMisCovGeneral):
    vars(_tester)["__test__"] = False


def decisionValues(trainRes: dict[str, Any], testData: ArrayLike) -> np.ndarray:
    """Find f, whose sign is the label, at each row of a table.

    Where cells are marked missing, f is averaged over what they might hold. With `r_defects`, a number
    in such a cell is used as R uses it.

    Parameters
    ----------
    trainRes : dict
        The result of `trainingMisCov`, `trainingMisCovG` or `trainingMisCovGeneral`.
    testData : array-like or DataFrame of shape (n_rows, n_training_columns - 1)
        The training columns without Y1, as the testing function takes them. Y is not read.

    Returns
    -------
    ndarray of shape (n_rows,)
    """
    table = _read_test_table(trainRes, testData, need_labels=False)
    function = _fitted_function(trainRes)
    Z = np.where(np.isfinite(table.Z), table.Z, np.nan) if trainRes["r_defects"] else table.observed
    with single_threaded_blas():
        if not np.isnan(Z).any():
            return function(Z)[:, 0]
        train = trainRes["table"]
        classes = (train.Y > 0).astype(int)
        completion = NormalPopulation(fit_normals(train.observed, classes, 2))
        return average_over_gaps(function, Z, completion)[:, 0]


def _test(family: Family, trainRes: dict[str, Any], testData: ArrayLike, seed: int | None) -> np.ndarray:
    trained = trainRes["table"].family
    if trained != family:
        raise ValueError(f"trainRes comes from trainingMisCov{trained.suffix}. Use testingMisCov{trained.suffix}.")
    check_choice("testPurpose", trainRes["testPurpose"], ("testing", "cv"))
    if trainRes["testPurpose"] == "testing":
        f = decisionValues(trainRes, testData)
        if trainRes["r_defects"]:  # D7: 0 is a third label
            return np.sign(f)
        return np.where(f >= 0, 1.0, -1.0)

    table = _read_test_table(trainRes, testData, need_labels=True)
    generator = deepcopy(trainRes["stream"]) if seed is None else stream(seed)
    result = np.zeros(len(table.Y))
    with single_threaded_blas(), drawing_from(generator):
        result[0] = _cv_risk(trainRes, table)
    return result


def _fitted_function(trainRes: dict[str, Any]) -> Expansion:
    method = trainRes["kerMethod"]
    if method == "DR":
        points = trainRes["Zful"]
        coef = trainRes["hatAlphaDR"]
    else:
        points = trainRes["ZCC"]
        coef = trainRes["YCC"] * trainRes[f"hatAlpha{method}"]
    kernel = make_kernel(trainRes["kerType"].lower(), trainRes["sigma"])
    return Expansion.from_points(kernel, points, coef[:, None])


def _read_test_table(trainRes: dict[str, Any], testData: ArrayLike, need_labels: bool) -> RTable:
    train = trainRes["table"]
    table = read_table(testData, train.px, train.family, training=False, need_labels=need_labels)
    if table.Z.shape[1] != train.Z.shape[1]:
        raise ValueError(
            f"testData has {table.Z.shape[1]} columns of X and V, but training had {train.Z.shape[1]}. "
            "Use the training layout without Y1."
        )
    return table


def _cv_risk(trainRes: dict[str, Any], table: RTable) -> float:
    """The method's risk on `table`, with the nuisance models fitted on the training rows."""
    method = trainRes["kerMethod"]
    closures = Closures(
        train=trainRes["table"],
        PSFun=trainRes["PSFunPath"],
        IMPFun=trainRes["IMPFunPath"],
        B=trainRes.get("impTime", 0),
        defects=trainRes["r_defects"],
    )
    weights = closures.weights(table, method)
    function = _fitted_function(trainRes)

    complete = table.complete
    weight = weights.observed[complete]
    y = table.Y[complete]
    f = function(table.Z[complete])[:, 0]
    hinge = np.maximum(0, 1 - y * f)
    if method != "DR":
        if not complete.any():
            raise ValueError(f"testData has no complete row, so it has no {method} risk. Use larger folds.")
        loss = misplaced_hinge(y, f) if closures.defects else hinge
        return float(np.mean(weight * loss))

    loss_on_copies, n_copies = _loss_on_copies(function, table, closures, weights)
    risk = (weight @ hinge + loss_on_copies) / len(table.Y)
    if closures.defects:  # D2: R divides by the number of training points
        risk = risk * (len(table.Y) + n_copies) / len(trainRes["Zful"])
    return float(risk)


def _loss_on_copies(function: Expansion, table: RTable, closures: Closures, weights: RowWeights) -> tuple[float, int]:
    """Draw the copies of the rows of `table`, and return their total weighted loss and their number."""
    copies, rows, weight = closures.draw(table, weights.copies)
    y = table.Y[rows]
    of_complete_row = table.complete[rows]
    if closures.defects and table.family == BASE:
        mu, nu = base_copy_weights(weight, y, of_complete_row, closures.B)
    else:
        mu = np.maximum(weight * y, 0)
        nu = np.maximum(-weight * y, 0)
    if closures.defects and table.family == NESTED:  # D2: an incomplete row of class -1 counts for nothing
        nu *= of_complete_row
    return float(two_sided_hinge(mu, nu, function(copies)[:, 0])), len(copies)
