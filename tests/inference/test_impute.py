"""`impute` and `pool`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import drkm4mc as km
from drkm4mc.cli.main import main
from drkm4mc.inference.heaps import find_heaps

ANALYSES = list(zip([1.0, 1.3, 0.8, 1.5, 1.1], [0.5, 0.45, 0.55, 0.6, 0.4], strict=True))


def test_the_copies_keep_the_names_types_index_and_observed_cells(patients):
    X, y = patients
    X = X.astype({"age": "Int64", "ward": "category", "smoker": "boolean"}).set_axis(range(500, 260, -1))
    before = X.copy()
    tables = km.impute(X, y.to_numpy(), m=3, random_state=0)
    pd.testing.assert_frame_equal(X, before)
    for table in tables:
        assert table.notna().all(axis=None)
        pd.testing.assert_frame_equal(table.mask(X.isna()), X)
    assert not tables[0].equals(tables[1])


def test_a_pooled_slope_is_right_with_the_outcome_and_shrunk_without():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"])
    y = X["a"] + X["b"] + rng.normal(size=3000)
    X["b"] = X["b"].mask(rng.random(3000) < 0.5)

    def slope(tables):
        return km.pool(sm.OLS(y, sm.add_constant(table)).fit() for table in tables).loc["b"]

    found = slope(km.impute(X, y, random_state=0))
    assert abs(found["estimate"] - 1) < 3 * found["standard_error"] < 0.1
    assert slope(km.impute(X, m=3, random_state=0))["high"] < 0.7


def test_the_draws_are_proper():
    """If 40 of 800 values are seen, the completed tables' means vary as the mean of 40 does."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 2)), columns=["a", "b"])
    X.loc[40:, "b"] = np.nan
    means = [table["b"].mean() for table in km.impute(X, m=100, random_state=0)]
    assert np.std(means) == pytest.approx(X["b"].sem(), rel=0.3)


@pytest.mark.parametrize(
    ("df", "expected"),
    [
        (28, [1.14, 0.58532042507, 14.784818241, 0.33939329685]),
        (np.inf, [1.14, 0.58532042507, 61.182398199, 0.27888530014]),
    ],
)
def test_pool_is_that_of_mice(df, expected):
    """The figures are from `pool.scalar` of mice."""
    pooled = km.pool(ANALYSES, df=df)
    found = [*pooled.iloc[0, :2], pooled.attrs["df"][0], pooled.attrs["fmi"][0]]
    np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("results", "message"),
    [
        (ANALYSES[:1], "at least two"),
        ([(1, 1), ([1, 2], [1, 1])], "differ in the terms"),
        ([(1, 1), (1, np.nan)], "no standard error"),
        ([1.0, 2.0], "no standard errors that pool can find"),
    ],
)
def test_what_cannot_be_pooled_is_refused(results, message):
    with pytest.raises(ValueError, match=message):
        km.pool(results)


def test_the_command_writes_every_row_of_every_copy(patients, tmp_path):
    X, y = patients
    X.assign(outcome=y, name=[f"{row:04}" for row in X.index]).to_csv(tmp_path / "t.csv", index=False)
    options = ["--target", "outcome", "--id", "name", "-m", "2", "--out", str(tmp_path / "out.csv")]
    assert main(["impute", str(tmp_path / "t.csv"), *options]) == 0
    given, written = (pd.read_csv(tmp_path / name, dtype={"name": str}) for name in ("t.csv", "out.csv"))
    assert written.notna().all(axis=None)
    second = written.query("imputation == 2").drop(columns="imputation").reset_index(drop=True)
    pd.testing.assert_frame_equal(second.astype(object).mask(given.isna()), given.astype(object))


def test_a_heap_of_zeros_and_a_few_fractions_keep_their_shares():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "cost": rng.lognormal(size=2000) * (rng.random(2000) < 0.3),
            "grade": rng.choice([0, 0.5, 1], 2000, p=[0.2, 0.6, 0.2]),
        }
    )
    y = (X["cost"] > 0) + rng.normal(size=2000)
    tables = km.impute(X.mask(rng.random(X.shape) < 0.4), y, m=5, random_state=0)
    assert set(tables[0]["grade"]) == {0, 0.5, 1}
    assert (pd.concat(tables)["cost"] > 0).mean() == pytest.approx(0.3, abs=0.03)
    slope = km.pool(sm.OLS(y, sm.add_constant(1.0 * (table["cost"] > 0))).fit() for table in tables).loc["cost"]
    assert abs(slope["estimate"] - 1) < 3 * slope["standard_error"] < 0.25


@pytest.mark.parametrize(("zeros", "others", "is_heap"), [(30, 70, True), (20, 80, False), (80, 19, False)])
def test_what_is_a_heap(zeros, others, is_heap):
    column = [np.nan, *np.zeros(zeros), *range(1, others + 1)]
    assert bool(find_heaps(pd.DataFrame({"cost": column}))) == is_heap


def test_the_terms_of_multinomial_and_cox_fits_keep_their_names():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(90, 2)), columns=["a", "b"])
    multinomial = sm.MNLogit(np.arange(90) % 3, X).fit(disp=False)
    assert km.pool([multinomial] * 2).loc["1: a", "estimate"] == multinomial.params.loc["a", 1]
    assert km.pool([sm.PHReg(rng.random(90), X).fit()] * 2).index.tolist() == ["a", "b"]
