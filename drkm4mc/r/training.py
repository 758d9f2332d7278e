"""trainingMisCov and its two relatives."""

from typing import Any

import numpy as np

from drkm4mc.machine.kernels import Kernel, make_kernel
from drkm4mc.machine.routes import warn_if_unconverged
from drkm4mc.machine.solvers.working_set import solve_matrix
from drkm4mc.options import check_choice, check_count, check_flag, check_positive
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.r.layout import BASE, GENERAL, NESTED, Family, Table, as_in_r, read_table
from drkm4mc.r.random import drawing_from, stream
from drkm4mc.r.weights import Closures, Weights, check_function

RIDGE = 1e-4  # on the dual's Hessian
WIDENING = 1e-3  # of every upper bound in DR
MAX_VARIABLES = 16_000  # their matrix takes 2 GB


def _check_size(variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise ValueError(
            f"R's program would have {variables:,} variables; the limit is {MAX_VARIABLES:,}. "
            "Use drkm4mc.dr(), wcc() or cc(), which need no such matrix."
        )


def _solve(K: np.ndarray, y: np.ndarray, bounds: np.ndarray, ridge: float) -> tuple[np.ndarray, float]:
    """The dual variables, and the objective as R's quadprog reports it. K is overwritten."""
    K.flat[:: len(K) + 1] += ridge
    solution = solve_matrix(K, y, bounds, 1e-13)
    warn_if_unconverged(solution.gap, 1e-6)
    dual = np.clip(y * solution.coef, 0, bounds)
    return dual, float(solution.coef @ solution.f / 2 - dual.sum())


def _doubly_robust(closures: Closures, weights: Weights, kernel: Kernel, lam: float) -> dict[str, Any]:
    table, n = closures.train, len(closures.train.Y)
    _check_size(2 * (n + closures.B * sum(int(group.rows.sum()) for group in weights.copies)))
    copies, rows, weight = closures.draw(table, weights.copies)
    # D3: the widened bounds give a say to rows whose cells are marked missing. Without it, such a row's
    # coefficient is 0, and its first copy fills its place in Zful.
    read = np.isfinite(table.Z).all(axis=1) if closures.defects else table.complete
    Zful = np.vstack([np.where(read[:, None], table.Z, copies[: n * closures.B : closures.B]), copies])
    used = np.concatenate([read, np.ones(len(copies), bool)])
    signed = np.concatenate([weights.observed * table.Y, weight * table.Y[rows]])[used]
    bounds = np.maximum(np.concatenate([signed, -signed]), 0) / (2 * n * lam) + WIDENING
    K = np.tile(kernel.gram(Zful[used]), (2, 2))
    dual, objective = _solve(K, np.repeat([1.0, -1.0], len(signed)), bounds, RIDGE)
    alpha = np.zeros(len(Zful))
    alpha[used] = dual[: len(signed)] - dual[len(signed) :]
    return {"hatAlphaDR": alpha, "Zful": Zful, "impTime": closures.B, "objective": objective}


def _check_complete_rows(table: Table) -> None:
    counts = [int(np.sum(table.complete & (label == table.Y))) for label in (-1, 1)]
    if 0 in counts:
        raise ValueError(
            f"The complete rows hold {counts[0]} of class -1 and {counts[1]} of class 1, and both are needed. "
            "drkm4mc.dr() learns from incomplete rows too."
        )


def _trainer(family: Family) -> Any:
    def train(
        misCovDat: Any,
        px: int,
        kerType: str,
        kerMethod: str,
        lambda_: float,
        sigma: float | None = None,
        PSFunPath: Any = None,
        IMPFunPath: Any = None,
        B: int | None = None,
        testPurpose: str = "testing",
        *,
        seed: int | None = None,
        r_defects: bool = False,
    ) -> dict[str, Any]:
        check_choice("kerType", kerType, ("RBF", "linear"))
        check_choice("kerMethod", kerMethod, ("CC", "WCC", "DR"))
        check_choice("testPurpose", testPurpose, ("testing", "cv"))
        lam = check_positive("lambda_", lambda_)
        kernel = make_kernel(kerType.lower(), check_positive("sigma", sigma) if kerType == "RBF" else 1.0)
        if kerMethod != "CC":
            check_function("PSFunPath", PSFunPath, "ModelPS1", "(R, X, Y)")
        if kerMethod == "DR":
            check_function("IMPFunPath", IMPFunPath, "ModelImp1", "(X, Y, V)")
        table, generator = read_table(misCovDat, px, family, training=True), stream(seed)
        _check_complete_rows(table)
        copies = check_count("B", B) if kerMethod == "DR" else 0
        closures = Closures(table, PSFunPath, IMPFunPath, copies, check_flag("r_defects", r_defects))
        ZCC, YCC, observed = table.Z[table.complete], table.Y[table.complete], table.observed

        with single_threaded_blas(), drawing_from(generator):
            weights = closures.weights(table, kerMethod)
            if kerMethod == "DR":
                fitted = _doubly_robust(closures, weights, kernel, lam)
            else:
                _check_size(len(YCC))
                ridge = RIDGE if kerMethod == "CC" or family == BASE else 0.0
                bounds = weights.observed[table.complete] / (2 * len(YCC) * lam)
                dual, objective = _solve(kernel.gram(ZCC), YCC, bounds, ridge)
                fitted = {f"hatAlpha{kerMethod}": dual, "objective": objective}
        fitted |= {"ZCC": ZCC, "YCC": YCC, **table.indicator_columns(), "X": as_in_r(table.Z[:, :px]), "Y": table.Y}
        if family != BASE:
            fitted["V"] = (table.Z if r_defects else observed)[:, px:]
        if family == NESTED:
            has_v1 = table.pattern < 2
            fitted["MissingCase"], fitted["Y_particalComplete"] = has_v1 * 1.0, table.Y[has_v1]
            fitted["XV_particalComplete"] = table.Z[has_v1, : px + 1]
        return fitted | {
            "trainSampleSize": len(table.Y),
            "sigma": sigma,
            "kerMethod": kerMethod,
            "kerType": kerType,
            "PSFunPath": PSFunPath,
            "IMPFunPath": IMPFunPath,
            "px": px,
            "testPurpose": testPurpose,
            "piHat": np.reshape(weights.chances, (-1, len(table.Y)))[:, table.complete],
            "r_defects": r_defects,
            "table": table,
            "stream": generator,
        }

    train.__name__ = train.__qualname__ = f"trainingMisCov{family.suffix}"
    train.__doc__ = f"""Train as R's {train.__name__} does, and return its list as a dict.

    Parameters
    ----------
    misCovDat : array or DataFrame
        Columns by position: X, V, {", ".join(family.indicators)}, Y1, Y. The indicator codes are
        {family.codes}, the first for a complete row. Y is -1 or 1, and Y1 is not read.
    px : int
        The number of columns of X, which is always observed.
    kerType : {{"RBF", "linear"}}
    kerMethod : {{"CC", "WCC", "DR"}}
    lambda_, sigma : float
    PSFunPath, IMPFunPath : callable
        Functions such as `ModelPS1` and `ModelImp1`, where R takes the paths of saved closures.
    B : int
        Imputations for each row, for DR.
    testPurpose : {{"testing", "cv"}}
        Whether the testing function returns labels or the risk.
    seed : int, optional
        Draw as R does after set.seed(seed).
    r_defects : bool
        Reproduce R's defects, here and in the testing function.
    """
    return train


trainingMisCov = _trainer(BASE)
trainingMisCovG = _trainer(NESTED)
trainingMisCovGeneral = _trainer(GENERAL)
