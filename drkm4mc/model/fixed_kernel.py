"""The rule of a machine with a fixed kernel: f on scaled columns, averaged over what a row's gaps might hold."""

from dataclasses import dataclass

import numpy as np

from drkm4mc.constants import PREDICTION_TASK_CELLS
from drkm4mc.machine.kernels import Expansion
from drkm4mc.missing.completion import Completion, average_over_gaps
from drkm4mc.missing.scaling import Scaling


@dataclass(frozen=True)
class FixedKernelRule:
    scaling: Scaling
    function: Expansion
    completion: Completion
    n_jobs: int | None = 1
    verbose: bool = False

    def at_complete_rows(self, X: np.ndarray) -> np.ndarray:
        return self.function(self.scaling(X))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        # Small enough blocks that a long prediction is shared among the cores and can be interrupted.
        block_rows = max(64, PREDICTION_TASK_CELLS // max(1, len(self.function.centres)))
        label = "predicting" if self.verbose else None
        return average_over_gaps(self.at_complete_rows, X, self.completion, self.n_jobs, block_rows, label)
