"""Options and settings shared by tests/ and parity/."""

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=20, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--require-r", action="store_true", help="fail, rather than skip, the live tests without R")
    parser.addoption("--record-r", action="store_true", help="record R's outputs first, and show the differences")


def pytest_sessionstart(session):
    if session.config.getoption("--record-r"):
        import live
        import recording

        try:
            recording.record(live.LiveR())
        except live.Unavailable as reason:
            raise pytest.UsageError(f"Cannot record: {reason}") from reason
        print(recording.report())
