"""The public names: their signatures, their docstrings, and the options that they refuse."""

import doctest
import inspect
from typing import get_args

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import drkm4mc as km
from drkm4mc import options, r
from drkm4mc.criteria import CRITERIA
from drkm4mc.datasets.real import DESIGNS
from drkm4mc.estimators.classifiers import ESTIMATORS
from drkm4mc.learners.paper.machine.kernels import KERNELS
from drkm4mc.learners.paper.machine.losses import LOSSES
from drkm4mc.missing.imputation.imputers import IMPUTERS
from drkm4mc.studies.protocols import PROTOCOLS
from drkm4mc.validation.comparison import STRATEGIES

PUBLIC = {
    name: thing
    for module in (km, km.strategies, km.stability, r)
    for name in module.__all__
    if inspect.isfunction(thing := getattr(module, name)) or inspect.isclass(thing)
}
WITH_EXAMPLES = [name for name, thing in PUBLIC.items() if ">>>" in (thing.__doc__ or "")]


@pytest.mark.parametrize("name", [name for name, thing in PUBLIC.items() if inspect.isfunction(thing)])
def test_a_public_function_documents_its_parameters_and_result(name):
    text = inspect.getdoc(PUBLIC[name])
    assert "Returns\n-------" in text
    assert [parameter for parameter in inspect.signature(PUBLIC[name]).parameters if parameter not in text] == []


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


def test_the_main_names_have_examples():
    assert {"dr", "wcc", "cc", "compare", "augment", "DoublyRobustClassifier"} <= set(WITH_EXAMPLES)


def test_dr_has_its_estimators_options_and_defaults():
    defaults = {name: parameter.default for name, parameter in inspect.signature(km.dr).parameters.items()}
    for about_rows in ("X", "y", "groups", "sample_weight"):
        del defaults[about_rows]
    assert defaults == km.DoublyRobustRegressor().get_params() | km.DoublyRobustClassifier().get_params()


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        (
            {"cv": None, "lam": 0.01, "min_propensity": 0.1, "sigma": 1},
            "nor cv=None, since it learns its kernel",
        ),
        ({"standardize": False}, "cannot take standardize=False, since it always makes robust scores"),
        ({"loss": "hinge"}, "cannot take loss='hinge', since it has the logistic loss"),
    ],
)
def test_the_summary_says_why_an_option_selected_the_papers_learner(option, reason, data):
    text = str(km.dr(data.X, data.y, random_state=0, **option).summary())
    assert "the paper's machine with the RBF kernel" in text
    assert reason in text
    assert "paper's machine" not in str(km.dr(data.X, data.y, kernel="rbf", random_state=0, **option).summary())


def test_a_search_has_sigma_only_with_the_gaussian_kernel(fit, data):
    assert "sigma" not in fit.cv_results_
    assert len(set(km.cc(data.X, data.y, sigma=[0.1, 1], random_state=0).cv_results_["sigma"])) == 2


@pytest.mark.parametrize(
    ("literal", "known"),
    [
        (options.MethodName, ESTIMATORS),
        (options.KernelName, KERNELS),
        (options.LossName, LOSSES),
        (options.ImputerName, IMPUTERS),
        (options.CriterionName, CRITERIA),
        (options.StrategyName, STRATEGIES),
        (options.DatasetName, DESIGNS),
        (options.ProtocolName, PROTOCOLS),
    ],
)
def test_the_types_list_the_values_that_work(literal, known):
    assert set(get_args(literal)) == set(known)


@pytest.mark.parametrize(
    ("method", "option"),
    [("cc", "imputer"), ("cc", "propensity"), ("cc", "min_propensity"), ("wcc", "imputer"), ("wcc", "n_imputations")],
)
def test_an_option_that_a_method_does_not_use_is_refused(method, option, data):
    with pytest.raises(TypeError, match=option):
        getattr(km, method)(data.X, data.y, **{option: 1})
    with pytest.raises(TypeError, match=option):
        ESTIMATORS[method](**{option: 1})


def test_unused_models_and_known_propensities_are_refused(data):
    with pytest.raises(ValueError, match="CC does not use propensities"):
        km.CompleteCaseClassifier().fit(data.X, data.y, propensity=data.propensity)
    with pytest.raises(ValueError, match="WCC imputes nothing"):
        km.augment(data.X, data.y, "wcc", imputer="em")


def test_the_base_class_is_no_estimator():
    with pytest.raises(TypeError, match="abstract"):
        km.GapClassifier()


@pytest.mark.parametrize("kind", [km.DoublyRobustClassifier, km.KernelMachine, km.strategies.GeometricMarginClassifier])
def test_a_fit_that_fails_leaves_the_estimator_as_it_was(kind, data):
    estimator = kind(lam=-1)
    with pytest.raises(ValueError, match="positive"):
        estimator.fit(data.X_full, data.y)
    with pytest.raises(NotFittedError):
        estimator.predict(data.X_full)
    before = estimator.set_params(lam=0.01).fit(data.X_full, data.y).decision_function(data.X_full)
    with pytest.raises(ValueError, match="positive"):
        estimator.set_params(lam=-1).fit(data.X_full[:, :1], data.y + 5)
    assert (estimator.n_features_in_, estimator.classes_.tolist()) == (2, [-1, 1])
    np.testing.assert_array_equal(estimator.decision_function(data.X_full), before)
