"""The weighted risk of a fixed rule: unbiased with either nuisance model wrong, biased with both."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from wrong_models import N, WrongImputer, one_block

import drkm4mc as km
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.methods import DR
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.outcomes.labelled import read_labelled


def three_columns(rng):
    y = rng.choice([-1, 1], N)
    return 0.4 * y[:, None] + rng.normal(size=(N, 3)) + 0.6 * rng.normal(size=(N, 1)), y


def nested(rng):
    """Drop-out that depends on the column seen last."""
    full, y = three_columns(rng)
    X = full.copy()
    X[rng.random(N) < expit(-1 + 0.6 * full[:, 1] * y), 2] = np.nan
    X[rng.random(N) < expit(-1 + 0.6 * full[:, 0]), 1:] = np.nan
    return X, y, full


def crossing(rng):
    """No column is always observed. The complete rows are normal, and each other pattern is shifted in the
    columns that it observes, so its odds are logistic and its gaps follow the complete rows' regression."""
    full, y = three_columns(rng)
    covariance, pattern = np.eye(3) + 0.36, rng.choice(4, N, p=[0.4, 0.2, 0.2, 0.2])
    masks = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 1]], bool)
    shifts = np.array([[0, 0, 0], [0, -0.4, 0], [0, 0, -0.4], [-0.4, 0, 0]]) @ covariance
    full += shifts[pattern] * y[:, None]
    return np.where(masks[pattern], np.nan, full), y, full


class CompleteRowsImputer(km.RegressionImputer):
    """Right under the crossing construction's assumption."""

    def fit(self, X, y):
        complete = ~np.isnan(X).any(axis=1)
        return super().fit(X[complete], y[complete])


def errors(points, y):
    return np.where(points.sum(axis=1) >= 0, 1, -1) != y


@pytest.mark.parametrize("table", [one_block, nested, crossing])
@pytest.mark.parametrize("right_imputer", [True, False])
@pytest.mark.parametrize("right_propensity", [True, False])
def test_double_robustness(table, right_propensity, right_imputer):
    X, y, full = table(np.random.default_rng(0))
    right = CompleteRowsImputer() if table is crossing else "normal"
    s = km.augment(
        X,
        y,
        propensity="logit" if right_propensity else DummyClassifier(),
        min_propensity=0,
        imputer=right if right_imputer else WrongImputer(),
        random_state=0,
    )
    # Paired with the same rows' errors without gaps, which takes most of the noise out.
    difference = np.bincount(s.subject, s.signed_weight * errors(s.X, s.subject_y)) - errors(full, y)
    z = abs(difference.mean()) / (difference.std() / np.sqrt(N))
    assert z < 4 if right_propensity or right_imputer else z > 10


@pytest.mark.parametrize("table", [one_block, nested, crossing])
@pytest.mark.parametrize(("propensity", "unbiased"), [("logit", True), (DummyClassifier(), False)])
def test_wcc_rests_on_the_propensity_alone(table, propensity, unbiased):
    X, y, full = table(np.random.default_rng(1))
    s = km.augment(X, y, "wcc", propensity=propensity, min_propensity=0, random_state=0)
    difference = np.bincount(s.subject, s.weight * errors(s.X, s.y), N) - errors(full, y)
    z = abs(difference.mean()) / (difference.std() / np.sqrt(N))
    assert z < 4 if unbiased else z > 10


@pytest.mark.parametrize("table", [one_block, nested, crossing])
def test_a_floor_costs_nothing_when_the_imputer_is_right(table):
    X, y, full = table(np.random.default_rng(2))
    s = km.augment(
        X, y, imputer=CompleteRowsImputer() if table is crossing else "normal", min_propensity=0.5, random_state=0
    )
    difference = np.bincount(s.subject, s.signed_weight * errors(s.X, s.subject_y)) - errors(full, y)
    assert abs(difference.mean()) < 4 * difference.std() / np.sqrt(N)


def test_the_crossing_construction_gives_the_papers_weights_for_one_block(data):
    subjects = Subjects.from_rows(read_labelled(data.X, data.y))
    as_crossing = replace(subjects, patterns=replace(subjects.patterns, nested=False))
    rng = np.random.default_rng(0)
    nested, crossing = (Recipe(DR).nuisance(s, rng).sample(s, [0.0], rng) for s in (subjects, as_crossing))
    pi, R = nested.propensity[nested.subject], subjects.patterns.complete[nested.subject]
    for floor in (0, 0.3):
        floored = np.maximum(pi, floor)
        expected = np.where(nested.imputed, (1 - R / floored) / 5, 1 / floored)
        np.testing.assert_allclose(crossing.weights(floor), expected, atol=1e-9)
