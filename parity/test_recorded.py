"""Replaying R's recorded outputs. No R is needed."""

import numpy as np
import pytest
from cases import all_cases
from compare import check, check_estimator, train
from recording import load

from drkm4mc import r

RECORDED = load()
BASE = [name for name, (case, _) in RECORDED.items() if case.family == ""]


def test_every_case_is_recorded():
    assert list(RECORDED) == list(all_cases())


@pytest.mark.parametrize("name", RECORDED)
def test_r_interface(name):
    check(*RECORDED[name])


@pytest.mark.parametrize("name", BASE)
def test_plain_estimators(name):
    check_estimator(*RECORDED[name])


@pytest.mark.parametrize(
    "name", [f"{family}-{method}-RBF-0.1" for family in ("base", "G", "General") for method in ("WCC", "DR")]
)
def test_a_one_percent_change_in_one_weight_is_caught(name, monkeypatch):
    right = r.weights.Closures.weights

    def wrong(self, table, method):
        weights = right(self, table, method)
        weights.observed[np.where(table.complete, weights.observed, np.inf).argmin()] *= 1.01
        return weights

    monkeypatch.setattr(r.weights.Closures, "weights", wrong)
    with pytest.raises(AssertionError, match="^(objective|f).*: differs"):
        check(*RECORDED[name])


@pytest.mark.parametrize("name", ["base-CC-RBF-0.01", "base-WCC-RBF-0.01", "base-DR-RBF-10.0", "readme-DR"])
def test_the_repairs_leave_r_s_fit_alone_where_it_is_right(name):
    case, outputs = RECORDED[name]
    test = case.test.copy()
    test[:, -2] = 1
    f = r.decisionValues(train(case, outputs, r_defects=False), test)
    np.testing.assert_allclose(f, outputs["f"], atol=1e-5)
