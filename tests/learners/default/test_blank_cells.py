"""A gap that says nothing changes nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import drkm4mc as km
from drkm4mc.learners.default.inputs.flags import Flags
from drkm4mc.tables.people import People

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.TableWarning")

TESTS = ["first", "second", "third"]
USELESS = ["never_blank", "sometimes_blank", "blank_with_scan", "ward"]


def risk(fit, X, **options):
    return fit.predict_proba(X, **options)[:, 1]


def clinic(n, seed):
    """Three tests are each ordered for 90% of the ill and 15% of the rest. The `USELESS` columns are noise."""
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.4
    full = pd.DataFrame(rng.normal(size=(n, 8)), columns=[*TESTS, "age", "scan", *USELESS[:3]])
    full[[*TESTS, "age"]] += 0.7 * y[:, None]
    full["scan"] += 2 * y
    full["ward"] = rng.choice(["east", "west", "north"], n)
    gappy = full.copy()
    for name in TESTS:
        gappy.loc[rng.random(n) > np.where(y, 0.9, 0.15), name] = np.nan
    gappy.loc[rng.random(n) > np.where(y, 0.8, 0.4), ["scan", "blank_with_scan"]] = np.nan
    for name in ("age", "sometimes_blank"):
        gappy.loc[rng.random(n) < 0.1, name] = np.nan
    return full, gappy, y


@pytest.fixture(scope="module")
def fit():
    return km.dr(*clinic(3000, 0)[1:], future_gaps="same", random_state=0)


@pytest.fixture(scope="module")
def new():
    return clinic(100, 1)[0]


def test_an_untested_row_stays_at_low_risk(fit, new):
    untested = new.assign(**dict.fromkeys([*TESTS, "scan", "blank_with_scan", "age", "sometimes_blank"], np.nan))
    for changed in (untested, untested.assign(never_blank=np.nan), untested.assign(ward="a new one")):
        assert risk(fit, changed).max() < 0.02


@settings(max_examples=60)
@given(
    estimand=st.sampled_from(["same", "random"]),
    lacking=st.sets(st.sampled_from([*TESTS, "age", "scan", *USELESS])),
    useless=st.sampled_from(USELESS),
)
def test_blanking_an_unused_column_moves_no_risk_whatever_else_the_row_lacks(fit, new, estimand, lacking, useless):
    """The fit gives noise a little weight, so the yardstick is what other values of that column would do."""
    rows = new.assign(**dict.fromkeys(lacking - {useless}, np.nan))
    before = risk(fit, rows, future_gaps=estimand)
    by_blank = np.abs(risk(fit, rows.assign(**{useless: np.nan}), future_gaps=estimand) - before)
    swapped = rows.assign(**{useless: rows[useless].to_numpy()[::-1]})
    by_value = np.abs(risk(fit, swapped, future_gaps=estimand) - before)
    assert by_blank.mean() < 0.03
    assert by_blank.max() < by_value.max() + 0.03


def test_a_row_with_too_many_gaps_keeps_the_most_telling():
    gaps = np.zeros((100, 5), bool)
    for column in range(4):
        gaps[20 * column : 20 * column + 30, column] = True  # no row lacks more than two
    flags = Flags.fit(gaps, People.one_to_a_row(len(gaps))).ranked(
        np.array([1, 1, 1, 0, 1]), np.array([1, 3, 2, 0]), gaps
    )
    assert flags.unfamiliar(np.ones((1, 5), bool)).tolist() == [[True, False, False, False, True]]
    assert not flags.unfamiliar(np.array([[True, True, False, True, False]])).any()


def case_cohort(n, seed):
    """Histology, coded 1 or 2, and a grade are read only for the cases and a sixth of the rest."""
    rng = np.random.default_rng(seed)
    full = pd.DataFrame({"histology": 1.0 + (rng.random(n) < 0.12), "stage": rng.integers(1, 5, n)})
    full["grade"] = rng.choice(["a", "b", "c"], n)
    y = rng.random(n) < expit(-5 + 2 * full["histology"] + 0.4 * full["stage"] - (full["grade"] == "b"))
    propensity = np.where(y, 1, 1 / 6)
    is_unread = rng.random(n) > propensity
    return full.mask(is_unread[:, None] & (full.columns != "stage")), y, propensity


@pytest.fixture(scope="module", params=["auto", "known", "rbf", "linear"])
def cohort_fit(request):
    gappy, y, propensity = case_cohort(1500, 0)
    options = {"propensity": propensity} if request.param == "known" else {"kernel": request.param}
    return km.dr(gappy, y, random_state=0, **options)


@given(stage=st.floats(1, 4), lacking=st.sets(st.sampled_from(["histology", "grade"]), min_size=1), data=st.data())
def test_under_the_papers_answer_a_risk_lies_among_those_of_its_completions(cohort_fit, stage, lacking, data):
    values = {"histology": [1.0, 2.0], "stage": [stage], "grade": ["a", "b", "c"]}
    values |= {name: [data.draw(st.sampled_from(own))] for name, own in values.items() if name not in lacking}
    completions = pd.MultiIndex.from_product(values.values(), names=values).to_frame(index=False)
    possible = risk(cohort_fit, completions)
    pending = risk(cohort_fit, completions[:1].assign(**dict.fromkeys(lacking, np.nan)))[0]
    assert possible.min() - 1e-9 <= pending <= possible.max() + 1e-9
