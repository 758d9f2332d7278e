import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import drkm4mc as km


@pytest.fixture(scope="session")
def data():
    return km.gen_data(model=1, n=200, random_state=0)


@pytest.fixture(scope="session")
def fit(data):
    return km.dr(data.X, data.y, random_state=0)


@pytest.fixture(scope="session")
def corrected_fit(data):
    """A fit whose floor is low, so that its sample has correction copies with negative weights."""
    return km.dr(data.X, data.y, min_propensity=0.05, random_state=0)


@pytest.fixture(scope="session")
def patients():
    """Numbers, text and booleans, each with gaps, and a label that depends on all three."""
    rng, n = np.random.default_rng(0), 240
    table = pd.DataFrame(
        {
            "age": rng.integers(20, 80, n).astype(float),
            "dose": rng.gamma(2, size=n).round(2),
            "ward": rng.choice(["east", "north", "süd"], n),
            "smoker": rng.random(n) < 0.4,
        }
    )
    risk = (table.age - 50) / 10 + 2 * (table.ward == "north") - 2 * table.smoker + rng.normal(size=n)
    table = km.make_gaps(table, list(table), 0.12, together=False, random_state=1)
    return table, pd.Series(np.where(risk > 0, "ill", "well"), name="outcome")


@pytest.fixture(scope="session")
def wards():
    """`strong` and `weak` drive the label, and so does the level "b"."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["noise", "weak", "strong"])
    X["ward"] = rng.choice(list("abc"), 3000)
    y = (rng.random(3000) < expit(2 * X["strong"] + 0.7 * X["weak"] + (X["ward"] == "b"))).astype(int)
    return X, X.mask(rng.random(X.shape) < 0.15), y


@pytest.fixture(scope="session")
def wards_fit(wards):
    _, gappy, y = wards
    return km.dr(gappy[:1500], y[:1500], random_state=0)
