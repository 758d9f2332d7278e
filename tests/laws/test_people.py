"""Cases of the third law: the unit is the person."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import drkm4mc as km
from drkm4mc.learners.default.trees.forest import Forest
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.tables.people import People

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning", "ignore::drkm4mc.TableWarning")


def visits(n_people, n_visits, rng):
    """Three baseline columns and one that changes. Each person has an effect that no column shows."""
    person = np.arange(n_people).repeat(n_visits)
    X = pd.DataFrame(rng.normal(size=(n_people, 3))[person], columns=["age", "height", "weight"])
    X["marker"] = rng.normal(size=len(X))
    return X, X["age"] + X["marker"] / 2 + rng.normal(size=n_people)[person] + 0.3 * rng.normal(size=len(X)), person


def test_repeated_baseline_values_show_whose_rows_they_are():
    rng = np.random.default_rng(0)
    (X, y, _), (X_new, y_new, _) = visits(150, 8, rng), visits(3000, 1, rng)
    with pytest.warns(km.TableWarning, match="repeated visits of 150 people.*'age', 'height', 'weight'"):
        fit = km.dr(X, y, random_state=0)
    low, high = fit.predict_interval(X_new).T
    assert np.mean((low <= y_new) & (y_new <= high)) == pytest.approx(0.9, abs=0.05)
    scores = fit.summary().scores
    assert scores.low < np.sqrt(np.mean((fit.predict(X_new) - y_new) ** 2)) < scores.high
    assert km.dr(X, y, groups=np.arange(len(X)), cv=2, random_state=0).summary().groups is None
    result = km.validate(X, y, groups=range(len(X)), cv=2, random_state=0)
    assert [own.summary().groups for own in (result.estimator, *result.estimators)] == [None] * 3


def n_groups(X, y):
    return read_labelled(X, y, kind="continuous").cluster.max() + 1


AS_RECORDED = {
    "shuffled": lambda X, rng: X,
    "rounded": lambda X, rng: X.assign(age=(60 + 10 * X["age"]).round(), weight=(75 + 15 * X["weight"]).round(1)).drop(
        columns="height"
    ),
    "whole numbers": lambda X, rng: (10 * X).round(),
    "with gaps": lambda X, rng: X.mask(rng.random(X.shape) < 0.15),
    "one exact column, and sex": lambda X, rng: X.assign(height=X["height"] > 0).drop(columns="weight"),
}


@pytest.mark.parametrize("form", AS_RECORDED)
def test_people_are_found_in_tables_as_they_are_recorded(form):
    rng = np.random.default_rng(0)
    X, y, _ = visits(150, 4, rng)
    order = rng.permutation(len(X))
    assert n_groups(AS_RECORDED[form](X, rng).iloc[order], y.iloc[order]) == pytest.approx(150, abs=25)


def test_columns_that_are_computed_from_others_make_no_people():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"height": rng.normal(170, 8, 4000), "weight": rng.normal(75, 12, 4000), "age": rng.uniform(20, 90, 4000)}
    ).round()
    X = X.assign(bmi=X["weight"] / X["height"] ** 2, born=2020 - X["age"], bent=(X["age"] - 50) ** 2)
    assert n_groups(X, 1e4 * X["bmi"] + X["age"] / 5 + 3 * rng.normal(size=4000)) == 4000


@pytest.mark.parametrize(("n_people", "n_visits", "is_found"), [(29, 8, False), (40, 8, True), (40, 120, False)])
def test_the_sizes_at_which_people_are_noticed(n_people, n_visits, is_found):
    X, y, _ = visits(n_people, n_visits, np.random.default_rng(0))
    assert n_groups(X, y) == (n_people if is_found else len(X))


@pytest.mark.parametrize(("n_baseline", "is_found"), [(2, False), (3, True)])
def test_very_uneven_visits_need_three_telling_columns(n_baseline, is_found):
    X, y, _ = visits(240, np.repeat([2, 24], [200, 40]), np.random.default_rng(0))
    assert n_groups(X[[*X.columns[:n_baseline], "marker"]], y) == (240 if is_found else len(X))


def test_rows_whose_outcomes_do_not_go_together_stay_apart():
    rng = np.random.default_rng(0)
    X, _, _ = visits(150, 8, rng)
    assert n_groups(X, X["marker"] + rng.normal(size=len(X))) == len(X)


@pytest.mark.parametrize("n_people", [100, 400])
def test_no_level_of_one_person_is_kept_or_reported(n_people, tmp_path):
    X, y, person = visits(n_people, 6, np.random.default_rng(0))
    X["postcode"] = [f"zip{number}" if number % 2 else "common" for number in person]
    X.loc[6, "postcode"] = "ZIP1"
    result = km.validate(X, y, groups=person, cv=2, random_state=0)
    result.estimator.save(tmp_path / "m.npz")
    result.report(tmp_path / "page.html", by=X["postcode"].where(person < 20, "common"))
    with np.load(tmp_path / "m.npz") as arrays:
        texts = [
            arrays["header"].tobytes().decode(),
            re.sub("<img.*?>", "", (tmp_path / "page.html").read_text("utf-8")),
        ]
    assert all("common" in text and not re.search(r"(?i)zip\d", text) for text in texts)


@pytest.mark.parametrize("n_sites", [19, 20])
def test_a_column_that_names_many_groups_is_not_lost_in_silence(n_sites, recwarn):
    X, y, site = visits(n_sites, 20, np.random.default_rng(0))
    km.cc(X.assign(site=[f"s{number}" for number in site]), y, groups=site, cv=2)
    assert any("Most levels of 'site'" in str(warning.message) for warning in recwarn) == (n_sites == 20)


def test_no_leaf_and_no_centre_is_one_persons():
    rng = np.random.default_rng(0)
    X, _, person = visits(150, 15, rng)
    y = 3 * (X["age"] > 0.5) * (X["marker"] > 0) + rng.normal(size=150)[person] / 2
    rule = km.dr(X, y, groups=person, random_state=0).model_.rule
    forest, scores = rule.forest, rule.filling.scores(X.to_numpy())
    ends = np.cumsum(forest.sizes)
    for start, end in zip(ends - forest.sizes, ends, strict=True):
        nodes = slice(start, end)
        arrays = forest.source[nodes], forest.cut[nodes], forest.children[nodes], np.arange(end - start, dtype="f")
        leaf = Forest(np.zeros(1), np.array([end - start]), np.zeros(1, int), *arrays)(scores)[:, 0]
        assert pd.Series(person).groupby(leaf).nunique().min() >= 5

    basis = rule.as_given.kernel.basis
    distances = np.abs((basis.centres / basis.scales)[:, None, :3] - scores[::15, :3]).max(axis=2)
    assert np.mean(distances.min(axis=1) < 0.15) < 0.2  # a centre among one person's rows would be within its noise


def test_counts_of_people_equal_those_of_pandas():
    rng = np.random.default_rng(0)
    person, codes = rng.integers(60, size=400), rng.integers(-1, 90, size=400)
    people = People.of(person)
    expected = pd.Series(person).groupby(codes).nunique().reindex(range(90), fill_value=0)
    np.testing.assert_array_equal(people.count_by_code(codes, 90), expected)
    np.testing.assert_array_equal(people.count(codes[:, None] == np.arange(90)), expected)
    np.testing.assert_array_equal(people.are_few_by_code(codes, 90), expected < 5)
    assert not People.of(person % 19).are_grouped
    assert People.of(person % 20).are_grouped


def test_a_category_of_many_levels_can_be_the_only_column():
    rng = np.random.default_rng(0)
    level, effect = rng.integers(300, size=12_000), 1.3 * rng.normal(size=300)
    X, y = pd.DataFrame({"clinic": [f"c{number}" for number in level]}), rng.random(12_000) < expit(effect[level])
    risk = km.dr(X[:9000], y[:9000], random_state=0).predict_proba(X[9000:])[:, 1]
    assert roc_auc_score(y[9000:], risk) > roc_auc_score(y[9000:], effect[level][9000:]) - 0.04
