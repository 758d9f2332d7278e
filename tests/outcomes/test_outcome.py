"""What `Classes` answers, and that the default learner asks nothing else of an outcome."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import drkm4mc as km
from drkm4mc.learners.default import fitting
from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.recalibration import Recalibration


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_gradient_and_the_curvature_are_those_of_the_loss(n_classes):
    classes = Classes.of(np.arange(n_classes))
    rng = np.random.default_rng(0)
    values, y, weight = rng.normal(size=(6, classes.n_functions)), np.arange(6) % n_classes, rng.normal(size=6)

    def loss(flat):
        return -weight @ np.log(classes.likelihood(flat.reshape(values.shape), y))

    def gradient(flat):
        return classes.gradient(flat.reshape(values.shape), y, weight, np.zeros(6)).ravel()

    np.testing.assert_allclose(gradient(values.ravel()), approx_fprime(values.ravel(), loss), atol=1e-6)
    second = approx_fprime(values.ravel(), gradient).diagonal()
    np.testing.assert_allclose((weight[:, None] * classes.curvature(values)).ravel(), second, atol=1e-6)
    distribution = classes.distribution(values)
    np.testing.assert_allclose(classes.distribution(classes.link(distribution)), distribution)


def test_labels_come_back_as_they_were_given():
    given = pd.Series(pd.Categorical(["well", "ill", "well"], ["well", "ill"], ordered=True))
    classes, y = Classes.find(given.to_numpy(), given.dtype)
    assert classes.decode(y).astype(str).tolist() == given.tolist()
    assert classes.decode(y).cat.categories.tolist() == ["well", "ill"]
    assert classes.encode(np.array(["Ill", "well"])).tolist() == [0, 1]


class NormalMean(Outcome):
    """The least that a number with noise of variance 1 needs, in two strata by its sign."""

    n_strata = 2
    n_functions = n_free_functions = 1
    offset = np.zeros(1)
    encode = decode = distribution = link = predict = staticmethod(lambda values: values)

    def strata(self, y):
        return (y > 0).astype(int)

    def as_targets(self, y):
        return y[:, None]

    as_predictors = as_targets

    def link_variance(self, target_variance, noise_share):
        return target_variance

    def errors(self, values, y):
        return np.abs(values[..., 0] - y[:, None])

    def baseline(self, y, weight):
        return np.array([np.average(y, weights=weight)])

    def baseline_error(self, y, weight):
        return np.average(np.abs(y - self.baseline(y, weight)), weights=weight)

    def likelihood(self, values, y):
        return np.exp(-((values[:, 0] - y) ** 2) / 2)

    def gradient(self, values, y, weight, fading):
        return (weight * (self.likelihood(values, y) >= fading))[:, None] * (values - y[:, None])

    def curvature(self, values):
        return np.ones_like(values)

    def distance(self, values, others):
        return np.abs(values - others)[:, 0]

    def fit_recalibration(self, values, y, shares, n_rows):
        return Recalibration(1.0, np.zeros(1))


def test_the_default_learner_fits_another_kind_of_outcome_through_the_same_interface():
    rng = np.random.default_rng(0)
    full = rng.normal(size=(1500, 3))
    mean = 2 * np.sin(2 * full[:, 0]) + full[:, 1]
    X = np.where(rng.random((1500, 1)) < [0, 0.2, 0], np.nan, full)
    rows = replace(read_labelled(X, mean > 0), y=mean + rng.normal(size=1500), outcome=NormalMean())
    plan = km.DoublyRobustClassifier(imputer="mixed", min_propensity=1).plan()
    plan = replace(plan, folding=3, criterion=lambda held, values, shares: shares @ (values[..., 0].T - held.y).T ** 2)

    rule = fitting.fit(rows, Subjects.from_rows(rows), plan, rng.spawn(3)).rule
    assert np.mean((rule(full)[:, 0] - mean) ** 2) < 0.05 * mean.var()
