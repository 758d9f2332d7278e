import numpy as np
import pytest
from recorded_fits import FITS, RECORDING, outputs


@pytest.mark.parametrize("name", FITS)
def test_the_papers_machine_has_not_moved(name):
    """The tolerance allows for another processor's rounding in single precision."""
    np.testing.assert_allclose(outputs(name), np.load(RECORDING)[name], rtol=1e-4, atol=1e-4)
