import pytest
from hypothesis import HealthCheck, settings

import drkm4mc as km

settings.register_profile(
    "quick", max_examples=20, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    return km.gen_data(model=1, n=200, random_state=0)


@pytest.fixture(scope="session")
def fit(data):
    return km.dr(data.X, data.y, random_state=0)
