import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import drkm4mc as km
from drkm4mc.cli.main import main


@pytest.mark.parametrize(("model", "bayes", "constant"), [(1, 0.27, 1.63), (2, 1.49, 1.67), (3, 1.26, 1.45)])
def test_simulated_risks(model, bayes, constant):
    d = km.gen_data(model, 200_000, random_state=0)
    assert 4 * np.minimum(d.probability, 1 - d.probability).mean() == pytest.approx(bayes, abs=0.015)
    assert 4 * min((d.y == 1).mean(), (d.y == -1).mean()) == pytest.approx(constant, abs=0.02)
    assert np.isnan(d.X).any(axis=1).mean() == pytest.approx(1 - d.propensity.mean(), abs=0.005)


def test_the_constants_printed_in_table_1():
    d = km.gen_data(2, 100, random_state=0)
    u = (d.X_full[:, :2].mean(axis=1) - 1.3273) / 0.7840
    np.testing.assert_allclose(logit(d.propensity), -0.5 + 3 * (d.y + 1) * u, atol=5e-3)
    d = km.gen_data(3, 100, random_state=0)
    u = (d.X_full[:, :6].mean(axis=1) - 1.4659) / 0.5306
    np.testing.assert_allclose(logit(d.propensity), -0.5 + d.y * u, atol=1e-3)
    assert list(np.flatnonzero(np.isnan(d.X).any(axis=0)) + 1) == [9, 13, 17, 18, 19, 20]


@pytest.mark.parametrize(
    ("name", "shape", "positive", "n_train", "incomplete"),
    [
        ("transfusion", (748, 4), 178, 500, 0.69),
        ("liver", (345, 6), 145, 200, 0.48),
        ("vertebral", (310, 6), 210, 200, 0.56),
    ],
)
def test_real_data(name, shape, positive, n_train, incomplete):
    X, y = getattr(km, f"load_{name}")()
    assert (X.shape, (y == 1).sum()) == (shape, positive)
    splits = [km.paper_split(name, seed) for seed in range(30)]
    assert len(splits[0].X) == n_train
    assert sorted([*splits[0].X.index, *splits[0].X_test.index]) == list(range(len(X)))
    assert np.mean([s.X.isna().any(axis=1).mean() for s in splits]) == pytest.approx(incomplete, abs=0.02)


@pytest.mark.parametrize(
    ("mechanism", "labelled", "cause"),
    [("mcar", False, None), ("mcar", True, 2), ("mar", False, 0), ("mar", True, 3), ("mnar", False, 1)],
)
def test_gaps_depend_on_their_cause_alone(mechanism, labelled, cause):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 2)), rng.choice([-1, 1], 20_000)
    gaps = np.isnan(km.make_gaps(X, [1], 0.3, mechanism, y=y if labelled else None, random_state=1))
    assert gaps.mean(axis=0) == pytest.approx([0, 0.3], abs=0.015)
    related = [abs(np.corrcoef(gaps[:, 1], v)[0, 1]) > 0.05 for v in (X[:, 0], X[:, 1], y, X[:, 0] * y)]
    assert related == [k == cause for k in range(4)]


def test_gaps_in_a_data_frame():
    X, _ = km.load_liver()
    X = X.assign(heavy=X.drinks > 3, size=pd.cut(X.mcv, 3))
    for together, patterns in ((True, 2), (False, 8)):
        gappy = km.make_gaps(X, ["mcv", "heavy", "size"], together=together, random_state=0)
        assert len(gappy.isna().drop_duplicates()) == patterns
    assert not X.isna().any(axis=None)
    with pytest.raises(ValueError, match="no column 'age'"):
        km.make_gaps(X, ["age"])
    with pytest.raises(ValueError, match="drivers that stay complete"):
        km.make_gaps(X, list(X), mechanism="mar")


def test_demo(capsys):
    assert main(["demo", "--splits", "3"]) == 0
    errors = {line.split()[0]: float(line.split()[-1][:-1]) for line in capsys.readouterr().out.splitlines()[2:]}
    assert list(errors) == ["CC", "WCC", "DR"]
    assert errors["DR"] < errors["CC"]
