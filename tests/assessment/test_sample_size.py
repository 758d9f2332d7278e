"""Riley's criteria, beside the worked examples of Riley and others (BMJ, 2020) and of their pmsampsize."""

import warnings

import numpy as np
import pytest
from scipy.special import entr, expit
from sklearn.metrics import log_loss, roc_auc_score

import drkm4mc as km
from drkm4mc.assessment.sample_size import for_a_number, for_a_risk, r2_from_auc


def test_the_published_examples():
    most_r2 = 1 - np.exp(-2 * (entr(0.174) + entr(0.826)))
    assert np.ceil(list(for_a_risk(24, 0.288, most_r2, 0.174).values())).tolist() == [623, 662, 221]
    assert np.ceil(max(for_a_risk(30, 0.051, 0.555, 0.13).values())) == 5143
    assert max(for_a_number(25, 0.2).values()) == 918


def test_the_r2_of_an_auc_is_that_of_a_simulation():
    rng = np.random.default_rng(0)
    y = rng.random(200_000) < 0.2
    risk = expit(np.log(0.25) + 1.2 * (rng.normal(size=len(y)) + 1.2 * y) - 0.72)
    simulated = 1 - np.exp(2 * (log_loss(y, risk) - log_loss(y, np.full(len(y), y.mean()))))
    assert r2_from_auc(roc_auc_score(y, risk), 0.2) == pytest.approx(simulated, abs=0.003)


@pytest.mark.parametrize(("n_columns", "warns"), [(2, False), (25, True)])
def test_a_fit_warns_of_too_few_rows(n_columns, warns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, n_columns))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        km.dr(X, X[:, 0] + rng.logistic(size=200) > 0, random_state=0)
    assert any(warning.category is km.SampleSizeWarning for warning in caught) == warns
