"""What the plots draw."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

import drkm4mc as km


def axes():
    return Figure().subplots()


def test_the_curves_are_the_usual_ones(wards_fit, wards):
    _, gappy, y = (part[1500:1650] for part in wards)
    result = wards_fit.evaluate(gappy, y)
    risk = wards_fit.predict_proba(gappy)[:, 1]
    drawn = km.plot_roc(result, axes()).lines[1].get_xydata()
    np.testing.assert_allclose(drawn, np.column_stack(roc_curve(y, risk, drop_intermediate=False)[:2]), atol=1e-12)
    for t, benefit in km.plot_decision_curve(result, axes()).lines[0].get_xydata()[::10]:
        assert benefit == pytest.approx(np.mean((risk >= t) * np.where(y, 1, -t / (1 - t))))
    predicted, observed = km.plot_calibration(result, axes()).lines[0].get_data()
    assert (predicted.mean(), observed.mean()) == pytest.approx((risk.mean(), y.mean()), abs=0.02)


def test_an_effect_is_the_mean_prediction(wards_fit, wards):
    rows = wards[0][:100]
    value, drawn = km.plot_effect(wards_fit, "strong", rows, ax=axes()).lines[0].get_xydata()[10]
    assert drawn == pytest.approx(wards_fit.predict_proba(rows.assign(strong=value))[:, 1].mean())


def test_the_boundary_is_drawn_over_the_columns_that_matter(wards_fit):
    ax = km.plot_boundary(wards_fit, ax=axes())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("strong", "weak")
    strong, weak = ax.collections[-1].get_paths()[0].vertices.T
    assert np.polyfit(weak, strong, 1)[0] == pytest.approx(-0.35, abs=0.12)


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}])
def test_the_star_is_on_the_best_colour(options, data):
    ax = km.plot_tuning(km.dr(data.X, data.y, random_state=0, **options), axes())
    column, row = ax.lines[0].get_xydata()[0].astype(int)
    surface = ax.images[0].get_array()
    assert surface[row, column] == surface.min()
