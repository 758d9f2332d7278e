import pickle

import numpy as np
import pytest
import sklearn
from joblib import parallel_config
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import drkm4mc as km
from drkm4mc import strategies

SMALL = {"lam": [0.01, 0.001], "sigma": 0.3, "cv": 3, "n_jobs": 1}
MACHINE = km.KernelMachine(tol=1e-14)


def expected_failures(estimator):
    if not isinstance(estimator, km.GapClassifier | km.GapRegressor):
        return {}
    reason = "a weight is relative, so calibration counts a row of weight 3 as less evidence than three rows"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [
        km.DoublyRobustClassifier(**SMALL),
        km.WeightedCompleteCaseClassifier(**SMALL),
        km.CompleteCaseClassifier(**SMALL),
        km.DoublyRobustClassifier(cv=2, n_components=20, n_jobs=1),
        km.DoublyRobustRegressor(cv=2, n_components=20, n_jobs=1),
        km.CompleteCaseRegressor(cv=2, n_components=20, n_jobs=1),
        MACHINE,
        strategies.MeanImputationClassifier(MACHINE),
        strategies.KNNImputationClassifier(MACHINE),
        strategies.MultipleImputationClassifier(MACHINE),
        strategies.OracleClassifier(MACHINE),
        strategies.PatternMixtureClassifier(MACHINE),
        strategies.ExpectedKernelClassifier([0.01, 0.001], 0.3, cv=2),
        strategies.ExponentialFamilyClassifier(0.01, 0.3),
        strategies.GeometricMarginClassifier(0.01),
        strategies.ProbabilityConstraintClassifier(0.01),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_search_and_pickle(data):
    pipeline = make_pipeline(
        StandardScaler(), km.DoublyRobustClassifier(sigma=1, min_propensity=0.3, cv=None, random_state=0)
    )
    search = GridSearchCV(pipeline, {"doublyrobustclassifier__lam": [100, 0.003]}).fit(data.X, data.y)
    assert search.best_params_ == {"doublyrobustclassifier__lam": 0.003}
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(search)).decision_function(data.X), search.decision_function(data.X)
    )


@pytest.mark.parametrize("wrap", [make_pipeline, lambda model: GridSearchCV(make_pipeline(model), {}, cv=2)])
def test_a_wrapped_propensity_model_gets_the_weights(wrap, data):
    weight = np.where(np.isnan(data.X[:, 1]), 1, 5)

    def weights(model):
        return km.augment(data.X, data.y, "wcc", propensity=model, sample_weight=weight, random_state=0).weight

    np.testing.assert_allclose(weights(wrap(LogisticRegression())), weights(LogisticRegression()))
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no sample_weight"):
        weights(wrap(KNeighborsClassifier()))


@pytest.mark.parametrize(
    "estimator",
    [strategies.KNNImputationClassifier(MACHINE), km.DoublyRobustClassifier(imputer="donors", random_state=0, **SMALL)],
)
def test_pandas_output_changes_nothing(estimator, data):
    expected = estimator.fit(data.X, data.y).decision_function(data.X)
    with sklearn.config_context(transform_output="pandas"):
        np.testing.assert_array_equal(estimator.fit(data.X, data.y).decision_function(data.X), expected)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_multiprocessing_backend(n_jobs, data, fit):
    with parallel_config(backend="multiprocessing"):
        refit = km.dr(data.X, data.y, n_jobs=n_jobs, random_state=0)
        assert len(km.compare(data.X, data.y, strategies=["mean"], cv=2, n_jobs=n_jobs).table) == 1
    np.testing.assert_array_equal(refit.decision_function(data.X), fit.decision_function(data.X))


def test_numpys_global_seed_repeats_a_result():
    def values(seed):
        np.random.seed(seed)
        d = km.gen_data(1, 100)
        return km.dr(d.X, d.y).decision_function([[0.5, 0.2]])

    assert values(1) == values(1) != values(2)


@pytest.mark.parametrize("scale", [1e307, 1e-320])
@pytest.mark.parametrize("estimator", [km.DoublyRobustClassifier(random_state=0), MACHINE])
def test_only_the_ratios_of_weights_matter(estimator, scale, data):
    expected = estimator.fit(data.X_full, data.y).decision_function(data.X_full)
    weighted = estimator.fit(data.X_full, data.y, sample_weight=np.full(200, scale))
    np.testing.assert_allclose(weighted.decision_function(data.X_full), expected, atol=0.02)
