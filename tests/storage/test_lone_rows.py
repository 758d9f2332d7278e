"""Trying to read, from a saved model or a report, a row that stands alone in some way."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import drkm4mc as km
from drkm4mc.missing.imputation.mixed import MixedPopulation

STORED = Path(__file__).parents[1] / "fixtures" / "format_2"
NUMBERS = ["age", "income", "bmi"]

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.TableWarning", "ignore::drkm4mc.FarValueWarning")


@pytest.fixture(scope="module")
def table():
    """The first row alone has `hiv` and comes from "Tuvalu". Its income is the largest, and its label is 1."""
    X, y = runpy.run_path(str(STORED / "record.py"))["lone_patient"](1040, np.random.default_rng(0))
    return X[:1000], y[:1000]


def normal_models(model, rows):
    """Each stored mean and precision matrix, with the `rows` on its scale. The numbers are the first columns."""
    population = model.population
    normals = population.normals
    scores = population.scoring(rows) if isinstance(population, MixedPopulation) else normals.scaling(rows)
    yield from ((mean, precision, scores) for mean, precision in zip(normals.mean, normals.precision, strict=True))
    if (filling := getattr(model.rule, "filling", None)) and filling.normals is not None:
        yield filling.normals.mean[0], filling.normals.precision[0], filling(rows)[:, filling.predicted]


def read_from_covariances(model, X, n_numbers=3):
    """One less the best cosine of the first row's numbers with their covariances with a column that it is alone in."""
    encoded = model.schema.encode(X[:1])
    if "Tuvalu" not in model.schema.levels[-1]:
        for place, level in enumerate(model.schema.levels[-1]):  # try every level that stands in for it
            if "rare" in level:
                encoded[0, model.schema.spans[-1]] = np.arange(len(model.schema.levels[-1])) == place
    misses = [np.inf]
    for mean, precision, (scores,) in normal_models(model, np.nan_to_num(encoded)):
        covariance = np.linalg.inv(precision)
        for column in range(n_numbers, len(mean)):
            departure = covariance[:n_numbers, column]
            truth = scores[:n_numbers] - mean[:n_numbers]
            is_clear = np.linalg.norm(departure) > 0.01 * np.sqrt(covariance[column, column])
            if is_clear and abs(scores[column] - mean[column]) > 5:
                misses.append(1 - departure @ truth / np.linalg.norm(departure) / np.linalg.norm(truth))
    return min(misses)


def contents(path):
    """The header as text, and every number in the arrays."""
    with np.load(path) as arrays:
        numbers = np.concatenate([arrays[name] for name in arrays if name != "header"], axis=None)
        return arrays["header"].tobytes().decode(), numbers


def largest_income(model):
    """By undoing the means of three in the outermost knots, wherever there are any."""
    if not isinstance(model.population, MixedPopulation):
        return []
    warpings = model.population.scoring.warping, model.rule.filling.warping
    return [3 * warping.knots[1, -2] - 2 * warping.knots[1, -3] for warping in warpings]


def label_from_frequencies(model):
    """The largest ratio, for a level of next to no rows, of its frequency in one class to that in the other."""
    groups = model.population.scoring.levels if isinstance(model.population, MixedPopulation) else []
    frequency = np.hstack([np.ones((2, 1)), *(group.frequency.reshape(2, -1) for group in groups)])
    return max((frequency[1] / frequency[0])[frequency.max(axis=0) < 0.005], default=1)


@pytest.mark.parametrize("name", ["lone_patient", "lone_patient_linear"])
def test_the_attempts_succeed_on_a_model_of_format_2_and_fail_once_it_is_saved_again(name, table, tmp_path):
    X, _ = table
    old = km.load(STORED / f"{name}.npz")
    assert read_from_covariances(old.model_, X) < 0.05
    assert "Tuvalu" in contents(STORED / f"{name}.npz")[0]
    if name == "lone_patient":
        assert largest_income(old.model_) == pytest.approx([245_456] * 2, rel=0.1)
        assert label_from_frequencies(old.model_) > 50
    old.save(tmp_path / "m.npz")
    check_nothing_shows(tmp_path / "m.npz", X)
    moved = np.abs(km.load(tmp_path / "m.npz").predict_proba(X[1:]) - old.predict_proba(X[1:]))
    assert np.quantile(moved, 0.99) < 0.02


def check_nothing_shows(path, X):
    model = km.load(path).model_
    header, numbers = contents(path)
    assert read_from_covariances(model, X) > 0.2
    assert "Tuvalu" not in header
    assert all(income != pytest.approx(245_456, rel=0.1) for income in largest_income(model))
    assert not np.isclose(numbers, 245_456, rtol=0.02).any()
    assert label_from_frequencies(model) < 2


@pytest.mark.parametrize("method", [km.dr, km.wcc])
@pytest.mark.parametrize("kernel", ["auto", "linear"])
def test_the_attempts_fail_on_a_new_model(method, kernel, table, tmp_path):
    fit = method(*table, kernel=kernel, random_state=0)
    fit.save(tmp_path / "m.npz")
    check_nothing_shows(tmp_path / "m.npz", table[0])
    assert "'hiv'" in str(fit.summary())
    np.testing.assert_array_equal(km.load(tmp_path / "m.npz").predict_proba(table[0]), fit.predict_proba(table[0]))


def arrays_of(fit, path):
    fit.save(path)
    with np.load(path) as arrays:
        return {name: arrays[name] for name in arrays}


@pytest.mark.parametrize("kernel", ["auto", "linear"])
def test_no_array_depends_on_whether_a_row_has_what_no_other_has(kernel, table, tmp_path):
    X, y = table
    ordinary = X.copy()
    ordinary.loc[0, ["hiv", "country"]] = [0.0, X["country"].mode()[0]]
    lone, usual = (arrays_of(km.dr(own, y, kernel=kernel, random_state=0), tmp_path / "m.npz") for own in (X, ordinary))
    models = [json.loads(arrays.pop("header").tobytes())["model"]["fields"] for arrays in (lone, usual)]
    np.testing.assert_equal(lone, usual)
    assert [part for part in models[0] if models[0][part] != models[1][part]] == ["summary"]  # by its notes


def test_no_knot_and_no_range_depends_on_a_columns_most_extreme_values(table):
    X, y = table
    stretched = X.assign(income=X["income"].mask(X["income"].rank(ascending=False) < 5, 3 * X["income"]))
    models = [km.cc(own.drop(columns="bmi"), y, cv=2, random_state=0).model_ for own in (X, stretched)]
    np.testing.assert_equal(*(vars(model.ranges) for model in models))
    np.testing.assert_array_equal(*(model.rule.filling.warping.knots for model in models))
    np.testing.assert_array_equal(*(model.population.scoring.warping.knots for model in models))


def cosines(vectors, row):
    return np.abs(vectors @ row) / np.maximum(np.linalg.norm(vectors, axis=1), 1e-12) / np.linalg.norm(row)


@pytest.mark.parametrize("kernel", ["auto", "linear"])
@pytest.mark.parametrize("alone_as", ["its class's one smoker", "a class of one", "an outlier"])
def test_no_stored_vector_points_at_a_row(kernel, alone_as):
    """In 30 columns, a vector that is unrelated to the row has a cosine of about 0.2 with it."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 31))
    y = np.arange(600) % 2
    X[:, 30] = (y == 1) & (rng.random(600) < 0.3) if alone_as != "an outlier" else X[:, 30]
    X[1::7, 3] = np.nan
    X[0, 30], y[0] = {"its class's one smoker": (1, 0), "a class of one": (0, 2), "an outlier": (1e4, 0)}[alone_as]
    model = km.dr(X, y, kernel=kernel, random_state=0).model_

    vectors = [np.vstack([mean, np.linalg.inv(precision)]) for mean, precision, _ in normal_models(model, X[:1])]
    if kernel == "linear":
        vectors.append(model.rule.function.coef.T)
        assert np.abs([model.rule.scaling.centre[30], model.population.normals.scaling.spread[30]]).max() < 1.2
    else:
        for function in (model.rule.as_given.kernel, model.rule.if_complete.kernel):
            lines = function.coef[len(function.basis.centres) :].T
            vectors += [lines, lines.sum(axis=0, keepdims=True) - lines]
    assert max(cosines(own[:, :30], X[0, :30]).max() for own in vectors) < 0.65


def test_the_report_names_no_level_of_a_handful_of_rows(table, tmp_path):
    X, y = (part[:300] for part in table)
    X = X.assign(blood=[913.7, 911.2, 917.9, *[np.nan] * 297])
    km.validate(X, y, km.DoublyRobustClassifier(kernel="linear"), cv=2, random_state=0).report(tmp_path / "r.html")
    text = re.sub("<img.*?>", "", (tmp_path / "r.html").read_text())
    assert "Chile" in text
    assert not re.search("Tuvalu|91[0-9]| 1 0%", text)
