"""The candidates for λ and σ of a Gaussian or linear machine."""

from drkm4mc.learners.paper.machine.kernels import Kernel
from drkm4mc.learners.paper.machine.losses import QUADRATIC, MarginLoss
from drkm4mc.learners.tuning.grid import Axis
from drkm4mc.options import Candidates, check_positive

USUAL_LAM_QUADRATIC = 2.0  # times 1/n. Larger is smoother: less variance, more bias
USUAL_LAM_OTHER = 0.7  # times 1/n, for the other losses, whose slopes are gentler
USUAL_SIGMA = 0.6  # over the columns' total variance. Larger follows finer shapes, and needs more rows
LAM_DECADES = (1.5, 1.0, 0.5, 0.0, -0.5, -1.0, -1.5)  # about the usual value. More values cost time
SIGMA_DECADES = (-1.0, -0.5, 0.0, 0.5, 1.0)  # each costs a kernel matrix in every fold


def lam_axis(lam: Candidates, kernel: Kernel, loss: MarginLoss, rows: int, variance: float) -> Axis:
    """`variance` is the sum of the columns' variances as the kernel sees them."""
    if lam is not None:
        return Axis.given("lam", lam, check_positive, falling=True)
    usual = (USUAL_LAM_QUADRATIC if loss.kind == QUADRATIC else USUAL_LAM_OTHER) / rows
    if kernel.is_linear:
        usual *= variance
    return Axis.around(usual, LAM_DECADES)


def sigma_axis(sigma: Candidates, kernel: Kernel, variance: float) -> Axis | None:
    if sigma is None:
        axis = Axis.around(USUAL_SIGMA / variance, SIGMA_DECADES)
    else:
        axis = Axis.given("sigma", sigma, check_positive, falling=False)
    return None if kernel.is_linear else axis
