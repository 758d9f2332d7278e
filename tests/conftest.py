import numpy as np
import pandas as pd
import pytest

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
