"""The tolerances allow for another processor's rounding in single precision."""

import numpy as np
import pytest
from recorded_fits import DEFAULT_FITS, PAPER_FITS, default_outputs, paper_outputs, recording_of


@pytest.mark.parametrize("name", PAPER_FITS)
def test_the_papers_machine_has_not_moved(name):
    np.testing.assert_allclose(paper_outputs(name), np.load(recording_of("paper"))[name], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", DEFAULT_FITS)
def test_the_default_learner_has_not_moved(name):
    np.testing.assert_allclose(default_outputs(name), np.load(recording_of("default"))[name], rtol=0, atol=5e-4)
