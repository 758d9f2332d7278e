"""trainingMisCov and its two relatives."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.learners.paper.machine.kernels import make_kernel
from drkm4mc.options import check_choice, check_count, check_flag, check_positive
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.r.layout import BASE, GENERAL, NESTED, Family, RTable, as_in_r, read_table
from drkm4mc.r.programs import fit_complete_cases, fit_doubly_robust
from drkm4mc.r.random import drawing_from, stream
from drkm4mc.r.weights import Closures, ImputationFunction, PropensityFunction, check_function

KernelName = Literal["RBF", "linear"]
MethodName = Literal["CC", "WCC", "DR"]
Purpose = Literal["testing", "cv"]


def trainingMisCov(
    misCovDat: ArrayLike,
    px: int,
    kerType: KernelName,
    kerMethod: MethodName,
    lambda_: float,
    sigma: float | None = None,
    PSFunPath: PropensityFunction | None = None,
    IMPFunPath: ImputationFunction | None = None,
    B: int | None = None,
    testPurpose: Purpose = "testing",
    *,
    seed: int | None = None,
    r_defects: bool = False,
) -> dict[str, Any]:
    """Train a kernel machine on rows that have all of V or none of it, as R's trainingMisCov does.

    The loss is the hinge. There is no scaling, no intercept and no tuning.

    Parameters
    ----------
    misCovDat : array-like or DataFrame of shape (n_rows, px + pv + 3)
        Columns by position: X, the pv columns of V, R, Y1, Y. R is 1 for a complete row, and 0 for one that
        lacks V. Y is -1 or 1, and Y1 is not read.
    px : int
        The number of columns of X, which is always observed.
    kerType : {"RBF", "linear"}
        The kernel: exp(-σ‖z - z′‖²), or zᵀz′.
    kerMethod : {"CC", "WCC", "DR"}
        Complete cases, weighted complete cases, or doubly robust.
    lambda_ : float
        The weight of the penalty ‖f‖².
    sigma : float, default=None
        The σ of the RBF kernel, which needs it.
    PSFunPath : callable, default=None
        A function such as `ModelPS1`, where R takes the path of a saved closure. WCC and DR need it.
    IMPFunPath : callable, default=None
        A function such as `ModelImp1`. DR needs it.
    B : int, default=None
        The number of imputations for each row. DR needs it.
    testPurpose : {"testing", "cv"}, default="testing"
        Whether the testing function returns labels or the risk.
    seed : int, default=None
        Draw as R does after set.seed(seed). With None the draws are unseeded.
    r_defects : bool, default=False
        Reproduce R's defects, here and in the testing function.

    Returns
    -------
    dict
        R's list, for `testingMisCov` and `decisionValues`. Beside `px`, `kerType`, `kerMethod`, `sigma`,
        `PSFunPath`, `IMPFunPath`, `testPurpose` and `r_defects` as given, it holds:

        hatAlphaCC or hatAlphaWCC : ndarray of shape (n_complete,)
            For CC or WCC, the dual variables. Times YCC, they are the coefficients of f on ZCC.
        hatAlphaDR : ndarray of shape (n_rows * (B + 1),)
            For DR, the coefficients of f on Zful.
        Zful : ndarray of shape (n_rows * (B + 1), px + pv)
            For DR, the rows and then their imputed copies.
        impTime : int
            For DR, B.
        ZCC, YCC : ndarray of shape (n_complete, px + pv) and (n_complete,)
            The complete rows and their labels.
        X : ndarray of shape (n_rows, px), or (n_rows,) if px is 1
        R, Y : ndarray of shape (n_rows,)
        trainSampleSize : int
        piHat : ndarray of shape (n_models, n_complete)
            The complete rows' chance in each propensity model. CC has none.
        objective : float
            The dual's minimum, as R's quadprog reports it.
        table, stream
            The training data and the random stream, which the testing function reads.

    See Also
    --------
    trainingMisCovG, trainingMisCovGeneral : For nested and for crossing patterns of gaps.
    drkm4mc.dr : Finds the gaps and tunes by itself.

    References
    ----------
    .. [1] Tiantian Liu and Yair Goldberg, "Kernel machines with missing covariates", 2023.
       doi:10.1214/23-EJS2158
    .. [2] Tiantian Liu, the R package drkm4mc. https://github.com/LTTGH/drkm4mc

    Examples
    --------
    Treat x4 and x5 as missing in a third of the rows, train on every other row, and label the rest.

    >>> import numpy as np
    >>> from drkm4mc import r
    >>> data = r.VertebralData
    >>> R = np.arange(310) % 3 > 0
    >>> table = np.column_stack([data[["x1", "x2", "x3", "x6", "x4", "x5"]], R, data["Y1"], data["Y"]])
    >>> train, test = table[::2], table[1::2, :-1]
    >>> trainRes = r.trainingMisCov(train, 4, "RBF", "DR", 0.01, 0.001, r.ModelPS1, r.ModelImp1, B=2, seed=1)
    >>> trainRes["Zful"].shape
    (465, 6)
    >>> labels = r.testingMisCov(trainRes, test)
    >>> bool(np.mean(labels == test[:, -1]) > 0.75)
    True
    """
    return _train(BASE, **locals())


def trainingMisCovG(
    misCovDat: ArrayLike,
    px: int,
    kerType: KernelName,
    kerMethod: MethodName,
    lambda_: float,
    sigma: float | None = None,
    PSFunPath: PropensityFunction | None = None,
    IMPFunPath: ImputationFunction | None = None,
    B: int | None = None,
    testPurpose: Purpose = "testing",
    *,
    seed: int | None = None,
    r_defects: bool = False,
) -> dict[str, Any]:
    """Train a kernel machine on rows that may lack V2, or both V1 and V2, as R's trainingMisCovG does.

    Parameters
    ----------
    misCovDat : array-like or DataFrame of shape (n_rows, px + 6)
        Columns by position: X, V1, V2, R1, R2, Y1, Y. (R1, R2) is (1, 1) for a complete row, (1, 0) for one
        that lacks V2, and (0, 0) for one that lacks both. Y is -1 or 1, and Y1 is not read.
    px, kerType, kerMethod, lambda_, sigma, PSFunPath, IMPFunPath, B, testPurpose, seed, r_defects
        As in `trainingMisCov`.

    Returns
    -------
    dict
        R's list, for `testingMisCovG` and `decisionValues`. It is that of `trainingMisCov`, with R1 and R2 in
        place of R. Without `r_defects`, Zful ends with B further copies of each row that has V1. It also holds:

        V : ndarray of shape (n_rows, 2)
            With NaN in the cells marked missing, unless `r_defects`.
        MissingCase : ndarray of shape (n_rows,)
            1 where V1 is observed, and 0 elsewhere.
        XV_particalComplete, Y_particalComplete : ndarray of shape (n_with_v1, px + 1) and (n_with_v1,)
            (X, V1) and the labels of those rows, under R's spelling.
    """
    return _train(NESTED, **locals())


def trainingMisCovGeneral(
    misCovDat: ArrayLike,
    px: int,
    kerType: KernelName,
    kerMethod: MethodName,
    lambda_: float,
    sigma: float | None = None,
    PSFunPath: PropensityFunction | None = None,
    IMPFunPath: ImputationFunction | None = None,
    B: int | None = None,
    testPurpose: Purpose = "testing",
    *,
    seed: int | None = None,
    r_defects: bool = False,
) -> dict[str, Any]:
    """Train a kernel machine on rows with crossing patterns of gaps, as R's trainingMisCovGeneral does.

    Parameters
    ----------
    misCovDat : array-like or DataFrame of shape (n_rows, px + 11)
        Columns by position: X, V1 to V6, R, R1, R2, Y1, Y. (R, R1, R2) is (1, 1, 1) for a complete row,
        (0, 0, -1) for one that lacks V2, V3, V5 and V6, (0, -1, 0) for one that lacks V1 and V4, and
        (0, -1, -1) for one that lacks all of V. Y is -1 or 1, and Y1 is not read.
    px, kerType, kerMethod, lambda_, sigma, PSFunPath, IMPFunPath, B, testPurpose, seed, r_defects
        As in `trainingMisCov`.

    Returns
    -------
    dict
        R's list, for `testingMisCovGeneral` and `decisionValues`. It is that of `trainingMisCov`, and Zful ends
        with 2B further copies of each complete row, or B with `r_defects`. It also holds:

        R1, R2 : ndarray of shape (n_rows,)
        V : ndarray of shape (n_rows, 6)
            With NaN in the cells marked missing, unless `r_defects`.
    """
    return _train(GENERAL, **locals())


def _train(
    family: Family,
    misCovDat: ArrayLike,
    px: int,
    kerType: KernelName,
    kerMethod: MethodName,
    lambda_: float,
    sigma: float | None,
    PSFunPath: PropensityFunction | None,
    IMPFunPath: ImputationFunction | None,
    B: int | None,
    testPurpose: Purpose,
    seed: int | None,
    r_defects: bool,
) -> dict[str, Any]:
    """Check the arguments, weight the rows, solve R's program, and gather R's list."""
    check_choice("kerType", kerType, ("RBF", "linear"))
    check_choice("kerMethod", kerMethod, ("CC", "WCC", "DR"))
    check_choice("testPurpose", testPurpose, ("testing", "cv"))
    lam = check_positive("lambda_", lambda_)
    kernel = make_kernel("rbf", check_positive("sigma", sigma)) if kerType == "RBF" else make_kernel("linear")
    if kerMethod != "CC":
        check_function("PSFunPath", PSFunPath, "ModelPS1", "(R, X, Y)")
    if kerMethod == "DR":
        check_function("IMPFunPath", IMPFunPath, "ModelImp1", "(X, Y, V)")
    table = read_table(misCovDat, px, family, training=True)
    generator = stream(seed)
    _check_complete_rows(table)
    n_imputations = check_count("B", B) if kerMethod == "DR" else 0
    closures = Closures(table, PSFunPath, IMPFunPath, n_imputations, check_flag("r_defects", r_defects))

    with single_threaded_blas(), drawing_from(generator):
        weights = closures.weights(table, kerMethod)
        if kerMethod == "DR":
            solution = fit_doubly_robust(closures, weights, kernel, lam)
        else:
            solution = fit_complete_cases(table, weights, kernel, lam, kerMethod)

    return {
        **solution,
        **_data_fields(table, r_defects),
        "sigma": sigma,
        "kerMethod": kerMethod,
        "kerType": kerType,
        "PSFunPath": PSFunPath,
        "IMPFunPath": IMPFunPath,
        "px": px,
        "testPurpose": testPurpose,
        "piHat": np.reshape(weights.probabilities, (-1, len(table.Y)))[:, table.complete],
        "r_defects": r_defects,
        "table": table,
        "stream": generator,
    }


def _check_complete_rows(table: RTable) -> None:
    labels = table.Y[table.complete]
    n_negative = np.count_nonzero(labels == -1)
    n_positive = np.count_nonzero(labels == 1)
    if n_negative == 0 or n_positive == 0:
        raise ValueError(
            f"The complete rows hold {n_negative} of class -1 and {n_positive} of class 1, and both are needed. "
            "drkm4mc.dr() learns from incomplete rows too."
        )


def _data_fields(table: RTable, r_defects: bool) -> dict[str, Any]:
    """The parts of the training table that R's list repeats."""
    fields: dict[str, Any] = {
        "ZCC": table.Z[table.complete],
        "YCC": table.Y[table.complete],
        **table.indicator_columns(),
        "X": as_in_r(table.Z[:, : table.px]),
        "Y": table.Y,
    }
    if table.family != BASE:
        Z = table.Z if r_defects else table.observed
        fields["V"] = Z[:, table.px :]
    if table.family == NESTED:
        has_v1 = fields["R1"] == 1
        fields["MissingCase"] = has_v1.astype(float)
        fields["Y_particalComplete"] = table.Y[has_v1]
        fields["XV_particalComplete"] = table.Z[has_v1, : table.px + 1]
    fields["trainSampleSize"] = len(table.Y)
    return fields
