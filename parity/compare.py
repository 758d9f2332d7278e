"""Our results beside R's, stage by stage, so that a mismatch shows where it began."""

import numpy as np
from plain import PAPER, box_qp, kernel

import drkm4mc as km
from drkm4mc import r


def tolerance(case):
    return 1e-8 if case.method != "DR" else 1e-5 if case.kernel == "RBF" else 1e-3


def replaying(draws):
    """An imputation function that hands out R's draws in R's order.

    With more than two missing columns the signs of eigenvectors differ between libraries, so the same
    seed gives other draws from the same distribution.
    """
    values = iter(draws)

    def fit(X, Y, V):
        return lambda B, x, y: np.fromiter(values, float, B * (V.shape[1] + 1)).reshape(-1, B).T

    return fit


def train(case, outputs, **options):
    imputer = replaying(outputs["draws"]) if case.family == "General" else r.ModelImp1
    return getattr(r, f"trainingMisCov{case.family}")(
        case.train,
        case.px,
        case.kernel,
        case.method,
        case.lam,
        case.sigma,
        r.ModelPS1,
        imputer,
        case.B,
        "cv",
        seed=case.seed,
        **{"r_defects": True, **options},
    )


def complete_rows(case):
    return (case.train[:, -2 - {"": 1, "G": 2, "General": 3}[case.family] : -2] == 1).all(axis=1)


def their_propensities(case, outputs):
    """Of all that R's propensity models returned, the values that weight the complete rows."""
    complete = complete_rows(case)
    if case.method == "CC":
        return np.empty((0, complete.sum()))
    if case.method == "WCC" or case.family == "":
        return outputs["chance1"][None, complete]
    if case.family == "G":
        return outputs["chance2"][None, complete[case.train[:, -4] == 1]]
    return np.stack([outputs["chance3"], outputs["chance5"]])


def program(case, outputs):
    """R's quadratic program without its ridge: the Hessian, and the map from its variables to f at the test rows."""
    points = outputs["points"].reshape(-1, len(outputs["alpha"])).T
    if case.method == "DR":
        points, y = np.vstack([points, points]), np.repeat([1, -1], len(points))
    else:
        y = case.train[complete_rows(case), -1]
    name, test = case.kernel.lower(), case.test[:, : points.shape[1]]
    return kernel(name, points, points, case.sigma) * np.outer(y, y), kernel(name, test, points, case.sigma) * y


def refined(case, outputs):
    """The objective and f once R's answer to its own program is rid of rounding, by active-set steps.

    R's solver starts from the unconstrained optimum, which is huge where the matrix is nearly singular,
    and never recovers the digits that this costs.
    """
    hessian, to_f = program(case, outputs)
    hessian += 1e-4 * np.eye(len(hessian)) * (case.method != "WCC" or case.family == "")
    upper = outputs["bounds"]
    free = (outputs["dual"] > 1e-3 * upper) & (outputs["dual"] < (1 - 1e-3) * upper)
    x = np.where(free, outputs["dual"], upper * (outputs["dual"] > upper / 2))
    for _ in range(10 * len(x)):
        step = np.zeros(len(x))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], 1 - hessian[free] @ x)
        room = np.divide(np.where(step > 0, upper - x, x), np.abs(step), out=np.full(len(x), np.inf), where=step != 0)
        x = np.clip(x + min(1, room.min()) * step, 0, upper)
        if room.min() < 1:
            free[room.argmin()] = False
            continue
        violation = ~free * np.where(x < upper / 2, 1, -1) * (1 - hessian @ x)
        if violation.max() < 1e-11:
            return x @ hessian @ x / 2 - x.sum(), to_f @ x
        free[violation.argmax()] = True
    raise AssertionError("The active-set steps did not finish.")


def _largest(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    return np.abs(np.subtract(ours, theirs)).max(initial=0)


def differences(case, outputs):
    fit, testing = train(case, outputs), getattr(r, f"testingMisCov{case.family}")
    assert set(outputs["fields"]) <= set(fit)
    f = r.decisionValues(fit, case.test)
    found = {
        "propensities": _largest(fit["piHat"], their_propensities(case, outputs)),
        "draws": _largest(fit["Zful" if case.method == "DR" else "ZCC"].ravel(order="F"), outputs["points"]),
    }
    if np.isnan(outputs["f"]).any():
        assert case.method == "WCC" and case.family
        hessian, to_f = program(case, outputs)
        return found | {"f, quadprog": _largest(f, to_f @ box_qp(hessian, outputs["bounds"]))}
    objective, exact = refined(case, outputs)
    size, risk = max(1, abs(objective)), max(1, outputs["risk"][0])
    clear = np.abs(outputs["f"]) > tolerance(case) + np.abs(exact - outputs["f"])
    with_their_alpha = train(case, outputs) | {f"hatAlpha{case.method}": outputs["alpha"]}
    return found | {
        "objective": abs(fit["objective"] - objective) / size,
        "f, refined": _largest(f, exact),
        "f": _largest(f, outputs["f"]),
        "labels": np.sum(testing(fit | {"testPurpose": "testing"}, case.test)[clear] != outputs["labels"][clear]),
        "cv risk, same alpha": _largest(testing(with_their_alpha, case.test), outputs["risk"]) / risk,
        "cv risk": _largest(testing(fit, case.test), outputs["risk"]) / risk,
    }


def check(case, outputs):
    """Fail at the first stage that is out of tolerance.

    With the linear kernel R's own rounding can exceed the tolerance. Its raw f and risk are then only
    reported, and the tolerance applies to its refined f and to the risk of its own coefficients.
    """
    limits = {"propensities": 1e-10, "draws": 1e-7, "labels": 0, "f, quadprog": 1e-5, "cv risk, same alpha": 1e-8}
    if case.kernel == "linear":
        limits |= {"f": np.inf, "cv risk": np.inf}
    for stage, difference in differences(case, outputs).items():
        assert difference <= limits.get(stage, tolerance(case)), f"{stage}: differs by {difference:.1e}"


class HeldDraws:
    """An imputer that returns R's copies of whichever rows it is asked for."""

    def __init__(self, copies, incomplete):
        self.copies, self.incomplete = copies, incomplete

    def fit(self, X, y):
        return self

    def draw(self, X, y, m, rng):
        # The complete rows come in one call and the incomplete rows in another.
        for rows in (self.incomplete, ~self.incomplete):
            seen = ~np.isnan(X[0])
            if np.array_equal(self.copies[rows][:, 0, seen], X[:, seen]):
                return self.copies[rows]
        raise AssertionError("These are not the rows that R imputed.")


def estimator_values(case, outputs):
    """f from plain cc(), wcc() or dr() under the paper's settings, for a case of R's base family."""
    Z, y, complete = case.train[:, :-3], case.train[:, -1], complete_rows(case)
    X = np.where(complete[:, None] | (np.arange(Z.shape[1]) < case.px), Z, np.nan)
    options = {**PAPER, "kernel": case.kernel.lower(), "lam": case.lam, "sigma": case.sigma}
    if case.method != "CC":
        options |= {"propensity": outputs["chance1"], "min_propensity": 0}
    if case.method == "WCC":
        options["lam"] *= complete.mean()
    if case.method == "DR":
        copies = outputs["points"].reshape(Z.shape[1], -1).T[len(Z) :].reshape(len(Z), case.B, -1)
        options |= {"imputer": HeldDraws(copies, ~complete), "n_imputations": case.B}
    fit = getattr(km, case.method.lower())(X, y, **options)
    return fit.decision_function(case.test[:, : Z.shape[1]])


def check_estimator(case, outputs):
    f = estimator_values(case, outputs)
    if case.kernel == "RBF":  # R's ridge moves f by under 0.001, and DR's widened box by under 0.008
        assert _largest(f, outputs["f"]) <= (0.008 if case.method == "DR" and case.lam < 0.1 else 0.001)
    if len(outputs["bounds"]) <= 300:
        hessian, to_f = program(case, outputs)
        bounds = np.maximum(outputs["bounds"] - 0.001 * (case.method == "DR"), 0)
        used = bounds > 1e-12
        exact = to_f[:, used] @ box_qp(hessian[np.ix_(used, used)], bounds[used])
        assert _largest(f, exact) <= 1e-5
