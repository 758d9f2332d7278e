"""The Gaussian and the linear kernel, and functions written as a sum of either."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from drkm4mc.learners.paper.machine.arithmetic import as_columns, rbf
from drkm4mc.options import check_choice
from drkm4mc.parallel import blocks, in_threads

KERNEL_BLOCK_CELLS = 2**18  # the processor's cache against Python's overhead
KERNEL_TASK_CELLS = 2**23
KERNEL_BLOCK_LEAST_ROWS = 16  # however many centres there are: the cache against the cost of a call


@dataclass(frozen=True)
class GaussianKernel:
    """exp(-σ‖x - x′‖²). A function is a sum of kernels at some centres."""

    sigma: float = 1.0

    name: ClassVar[str] = "rbf"
    is_linear: ClassVar[bool] = False

    def with_sigma(self, sigma: float | None) -> Self:
        return self if sigma is None else replace(self, sigma=float(sigma))

    def gram(self, points: np.ndarray) -> np.ndarray:
        """The kernel matrix, shape (n_points, n_points), in double precision."""
        return rbf(points, as_columns(points), self.sigma)

    def condense(self, points: np.ndarray, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centres and coefficients that a function needs, from a coefficient on every point.

        `points` has shape (n_points, n_columns) and `coef` shape (n_points, n_functions).
        """
        used = coef.any(axis=1)
        return points[used], coef[used]

    def combine(
        self, X: np.ndarray, centres: np.ndarray, coef: np.ndarray, n_jobs: int | None, dtype: DTypeLike
    ) -> np.ndarray:
        """Σ coef[j] k(x, centres[j]) for each row x, shape (n_rows, n_functions)."""
        columns = as_columns(centres, dtype)
        coef = coef.astype(dtype, copy=False)
        n_centres = max(1, len(coef))
        rows_per_block = max(KERNEL_BLOCK_LEAST_ROWS, KERNEL_BLOCK_CELLS // n_centres)
        values = np.empty((len(X), coef.shape[1]))

        def evaluate(task: slice) -> None:
            for block in blocks(task.stop - task.start, rows_per_block):
                values[task][block] = rbf(X[task][block], columns, self.sigma) @ coef

        list(in_threads(evaluate, blocks(len(X), KERNEL_TASK_CELLS // n_centres), n_jobs))
        return values


@dataclass(frozen=True)
class LinearKernel:
    """xᵀx′. A function needs no centres: its coefficients are the columns' slopes."""

    name: ClassVar[str] = "linear"
    is_linear: ClassVar[bool] = True
    sigma: ClassVar[None] = None

    def with_sigma(self, sigma: float | None) -> Self:
        return self

    def gram(self, points: np.ndarray) -> np.ndarray:
        """The kernel matrix, shape (n_points, n_points)."""
        return points @ points.T

    def condense(self, points: np.ndarray, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """No centres, and the slopes, shape (n_columns, n_functions)."""
        return points[:0].copy(), points.T @ coef

    def combine(
        self, X: np.ndarray, centres: np.ndarray, coef: np.ndarray, n_jobs: int | None, dtype: DTypeLike
    ) -> np.ndarray:
        """The slopes applied to each row, shape (n_rows, n_functions)."""
        return X @ coef


Kernel = GaussianKernel | LinearKernel
KERNELS: dict[str, Kernel] = {kernel.name: kernel for kernel in (GaussianKernel(), LinearKernel())}


def make_kernel(name: str, sigma: float = 1.0) -> Kernel:
    """The kernel of this name. The linear kernel ignores `sigma`."""
    check_choice("kernel", name, KERNELS)
    return KERNELS[name].with_sigma(sigma)


@dataclass(frozen=True)
class Expansion:
    """Functions f(x) = intercept + Σ coef[j] k(x, centres[j]).

    Attributes
    ----------
    centres : ndarray of shape (n_centres, n_columns)
        Empty with the linear kernel.
    coef : ndarray of shape (n_centres, n_functions), or (n_columns, n_functions) with the linear kernel
    intercept : ndarray of shape (n_functions,)
    """

    kernel: Kernel
    centres: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray

    @classmethod
    def from_points(cls, kernel: Kernel, points: np.ndarray, coef: np.ndarray, offset: float = 0.0) -> Self:
        """From coefficients on every point, for the kernel plus the constant `offset`."""
        centres, kept_coef = kernel.condense(points, coef)
        return cls(kernel, centres, kept_coef, intercept=offset * coef.sum(axis=0))

    def __call__(self, X: np.ndarray, n_jobs: int | None = 1, dtype: DTypeLike = np.float64) -> np.ndarray:
        """The values at each row, shape (n_rows, n_functions)."""
        return self.kernel.combine(X, self.centres, self.coef, n_jobs, dtype) + self.intercept
