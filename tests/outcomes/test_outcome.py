"""What each kind of outcome answers, and which kind a user's y is taken for."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import drkm4mc as km
from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.kinds import choose_kind, find_outcome
from drkm4mc.outcomes.rates import Rates, with_exposure
from drkm4mc.tables.people import People


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_gradient_and_the_curvature_are_those_of_the_loss(n_classes):
    classes = Classes.of(np.arange(n_classes))
    rng = np.random.default_rng(0)
    values, y, weight = rng.normal(size=(6, classes.loss.n_functions)), np.arange(6) % n_classes, rng.normal(size=6)

    def loss(flat):
        return -weight @ np.log(classes.loss.likelihood(flat.reshape(values.shape), y))

    def gradient(flat):
        return classes.loss.gradient(flat.reshape(values.shape), y, weight, np.zeros(6)).ravel()

    np.testing.assert_allclose(gradient(values.ravel()), approx_fprime(values.ravel(), loss), atol=1e-6)
    second = approx_fprime(values.ravel(), gradient).diagonal()
    np.testing.assert_allclose((weight[:, None] * classes.loss.curvature(values, y)).ravel(), second, atol=1e-6)
    distribution = classes.distribution(values)
    np.testing.assert_allclose(classes.distribution(classes.link(distribution)), distribution)


def test_labels_come_back_as_they_were_given():
    given = pd.Series(pd.Categorical(["well", "ill", "well"], ["well", "ill"], ordered=True))
    classes, y = Classes.find(given.to_numpy(), given.dtype)
    assert classes.decode(y).astype(str).tolist() == given.tolist()
    assert classes.decode(y).cat.categories.tolist() == ["well", "ill"]
    assert classes.encode(np.array(["Ill", "well"])).tolist() == [0, 1]


def smooth_outcomes():
    rng = np.random.default_rng(0)
    weight = np.ones(200)
    given = {
        "continuous": rng.normal(size=200),
        "count": rng.poisson(2, 200),
        "ordinal": rng.integers(4, size=200),
        "survival": km.surv(rng.exponential(size=200).round(1), rng.random(200) < 0.7),
        "survival of three causes, with entry": km.surv(
            1 + rng.exponential(size=200).round(1), rng.integers(4, size=200), event_value=1, entry=rng.random(200)
        ),
    }
    people = People.one_to_a_row(200)
    with_years = with_exposure(given["count"], pd.DataFrame({"years": rng.uniform(0.1, 5, 200)}), "years")
    return [
        *(pytest.param(*find_outcome(kind.split()[0], y, weight, None, people), id=kind) for kind, y in given.items()),
        pytest.param(*Rates.find_with(with_years, weight, people, True, "years"), id="rate"),
    ]


@pytest.mark.parametrize(("outcome", "y"), smooth_outcomes())
def test_the_derivatives_of_each_other_loss(outcome, y):
    values = np.random.default_rng(1).normal(size=(len(y), outcome.loss.n_functions)) / 2
    loss, gradient, curvature = outcome.loss.derivatives(values, y)
    for function, step in enumerate(1e-5 * np.eye(outcome.loss.n_functions)):
        above, below = outcome.loss.derivatives(values + step, y), outcome.loss.derivatives(values - step, y)
        np.testing.assert_allclose((above.loss - below.loss) / 2e-5, gradient[:, function], atol=1e-6)
        np.testing.assert_allclose(
            (above.gradient - below.gradient)[:, function] / 2e-5, curvature[:, function], atol=1e-6
        )
    outputs = outcome.outputs(values)
    np.testing.assert_allclose(outcome.link(outcome.distribution(outputs)), outputs, atol=1e-6)


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (RNG.choice(list("abcd"), 300), "classes"),
        (RNG.choice([0.5, 1.5], 300), "classes"),
        (RNG.integers(1, 6, 300), "classes"),
        (pd.Series(pd.Categorical(RNG.choice(list("abc"), 300), ordered=True)), "ordinal"),
        (RNG.normal(size=300), "continuous"),
        (RNG.integers(1000, size=300), "continuous"),
        (km.surv(RNG.random(300), RNG.random(300) < 0.5), "survival"),
    ],
)
def test_the_kind_that_y_shows(y, kind):
    assert choose_kind(y) == kind


@pytest.mark.parametrize("y", [RNG.poisson(1.7, 300), RNG.poisson(0.3, 3000), RNG.integers(20, 60, 300)])
def test_whole_numbers_that_look_like_counts_are_never_taken_for_classes_in_silence(y):
    with pytest.raises(
        ValueError, match=r"outcome='count'.*outcome='continuous'.*outcome='ordinal'.*outcome='classes'"
    ):
        km.dr(RNG.normal(size=(len(y), 2)), y)


def test_the_summary_says_that_numbers_were_taken_for_classes():
    rng = np.random.default_rng(0)
    fit = km.dr(rng.normal(size=(120, 2)), rng.integers(1, 5, 120), random_state=0)
    assert "classes without an order" in str(fit.summary())
