"""The installed R package, through rpy2. Nothing here installs anything."""

import os
from pathlib import Path

import numpy as np

VARIABLE = "DRKM4MC_R_SOURCE"


class Unavailable(Exception):
    pass


class LiveR:
    def __init__(self):
        try:
            from rpy2 import robjects
        except Exception as error:  # without R, rpy2 fails in several ways
            raise Unavailable(f"rpy2 cannot start R ({error}); install R and the 'parity' extra") from error
        self.robjects, self.r = robjects, robjects.r
        for package in ("drkm4mc", "MASS"):
            if not self.r(f'isTRUE(suppressMessages(requireNamespace("{package}", quietly = TRUE)))')[0]:
                raise Unavailable(f"the R package {package} is not installed")
        self.folder = Path(os.environ.get(VARIABLE, "")).resolve()
        if not all((self.folder / name).exists() for name in ("ModelPS1.RDS", "ModelImp1.RDS")):
            raise Unavailable(f"{VARIABLE} must name the folder with the R repository's ModelPS1.RDS and ModelImp1.RDS")
        self.r.source(str(Path(__file__).with_name("stages.R")))

    def matrix(self, array):
        return self.r.matrix(self.robjects.FloatVector(array.ravel(order="F")), nrow=len(array))

    def versions(self):
        packages = ["drkm4mc", "modopt.matlab", "ROI", "quadprog", "kernlab", "MASS"]
        found = {name: self.r(f'as.character(packageVersion("{name}"))')[0] for name in packages}
        return {"R": self.r("as.character(getRversion())")[0], **found}

    def stages(self, case):
        """R's outputs as flat arrays, matrices by column. NA arrives as NaN."""
        settings = case.family, case.method, case.kernel, case.lam, case.sigma, case.px, case.B, case.seed
        out = self.r["stages"](str(self.folder), *settings, self.matrix(case.train), self.matrix(case.test))
        return {name: np.array(list(value)) for name, value in zip(out.names, out, strict=True)}
