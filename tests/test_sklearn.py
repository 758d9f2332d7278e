import pickle

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import drkm4mc as km
from drkm4mc import strategies

SMALL = {"lam": [0.01, 0.001], "sigma": 0.3, "cv": 3, "n_jobs": 1}
MACHINE = km.KernelMachine(tol=1e-14)


def expected_failures(estimator):
    if not isinstance(estimator, km.GapClassifier):
        return {}
    reason = "a weight is relative, so calibration counts a row of weight 3 as less evidence than three rows"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [
        km.DoublyRobustClassifier(**SMALL),
        km.WeightedCompleteCaseClassifier(**SMALL),
        km.CompleteCaseClassifier(**SMALL),
        km.DoublyRobustClassifier(cv=2, n_components=20, n_jobs=1),
        MACHINE,
        strategies.MeanImputationClassifier(MACHINE),
        strategies.KNNImputationClassifier(MACHINE),
        strategies.MultipleImputationClassifier(MACHINE),
        strategies.OracleClassifier(MACHINE),
        strategies.PatternMixtureClassifier(MACHINE),
        strategies.ExpectedKernelClassifier([0.01, 0.001], 0.3, cv=2),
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
