import pytest

import drkm4mc as km


@pytest.fixture(scope="session")
def data():
    return km.gen_data(model=1, n=200, random_state=0)


@pytest.fixture(scope="session")
def fit(data):
    return km.dr(data.X, data.y, random_state=0)
