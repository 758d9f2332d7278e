"""The kernel's small mechanisms. `benchmarks/ablation.py` has what each earns on real tables."""

import numpy as np
import pytest

import drkm4mc as km
from drkm4mc.learners.default import fitting
from drkm4mc.learners.default.kernel import ard


def results_of(monkeypatch, module, name):
    """A list that gathers what a function returns from now on."""
    results, function = [], getattr(module, name)

    def recording(*arguments):
        results.append(function(*arguments))
        return results[-1]

    monkeypatch.setattr(module, name, recording)
    return results


@pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning")
def test_the_steps_follow_sharp_additive_shapes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 8))
    truth = np.sign(np.sin(3 * X)).sum(axis=1)
    fit = km.dr(X[:1000], truth[:1000] + rng.normal(size=1000), kernel="learnt", cv=3, random_state=0)
    assert np.mean((fit.predict(X[1000:]) - truth[1000:]) ** 2) < truth.var() / 3


def test_a_rare_class_has_its_say_in_each_block(monkeypatch):
    """A plain sample of 256 rows would have two or three of it."""
    blocks = results_of(monkeypatch, ard, "_draw_block")
    X, y = np.random.default_rng(0).normal(size=(6000, 3)), np.arange(6000) % 100 == 0
    km.dr(X, y, kernel="learnt", cv=[(np.arange(5000), np.arange(5000, 6000))], random_state=0)
    assert np.mean([y[block].sum() for block in blocks]) > 10


def test_a_flag_starts_with_less_weight_the_fewer_gaps_it_has(monkeypatch):
    problems = results_of(monkeypatch, fitting, "prepare")
    X = np.random.default_rng(0).normal(size=(2000, 3))
    X[:1600, 1] = X[-15:, 2] = np.nan
    km.dr(X, np.arange(2000) % 2, kernel="learnt", cv=2, random_state=0)
    column, _, _, common_flag, rare_flag = problems[0].terms.first_guess
    assert [common_flag, rare_flag] == pytest.approx([column, column / 10])
