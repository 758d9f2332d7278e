"""The same comparisons against the installed R package. docs/from-r.md says how to run them."""

import numpy as np
import pytest
from cases import CODES, KERNELS, METHODS, all_cases, simulated
from compare import check, check_estimator
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from live import LiveR, Unavailable

from drkm4mc import r

CASES = all_cases()


@pytest.fixture(scope="session")
def live(request):
    try:
        return LiveR()
    except Unavailable as reason:
        stop = pytest.fail if request.config.getoption("--require-r") else pytest.skip
        stop(f"No live R: {reason}")


@pytest.mark.parametrize("name", CASES)
def test_cases(name, live):
    case = CASES[name]
    outputs = live.stages(case)
    check(case, outputs)
    if case.family == "":
        check_estimator(case, outputs)


@settings(max_examples=40)
@given(
    st.builds(
        simulated,
        st.sampled_from(list(CODES)),
        st.sampled_from(METHODS),
        st.sampled_from(KERNELS),
        lam=st.floats(-3, 1).map(lambda x: 10**x),
        sigma=st.floats(-2, 1).map(lambda x: 10**x),
        seed=st.integers(0, 2**31 - 1),
        n=st.integers(22, 32),
        px=st.integers(2, 4),
        pv=st.integers(1, 2),
        B=st.integers(1, 2),
    )
)
def test_generated_tables(live, case):
    assume((case.family, case.method, case.B) != ("General", "DR", 1))  # R stops with an indexing error
    check(case, live.stages(case))


@pytest.mark.parametrize("name", ["bloodData", "liverData", "VertebralData"])
def test_data_sets(name, live):
    ours = getattr(r, name)
    assert list(live.r(f"names({name})")) == list(ours)
    np.testing.assert_allclose(np.array(live.r(f"as.double(as.matrix({name}))")), ours.to_numpy().ravel(order="F"))


@pytest.mark.parametrize("seed", [0, -5, 2**31 - 1])
def test_normal_draws(seed, live):
    with r.random.drawing_from(r.random.stream(seed)):
        np.testing.assert_allclose(r.rnorm(700), np.array(live.r(f"set.seed({seed}); rnorm(700)")), atol=1e-13)
