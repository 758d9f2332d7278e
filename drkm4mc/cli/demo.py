"""`drkm4mc demo`: the three methods on one of the paper's data sets."""

import warnings
from argparse import Namespace

import numpy as np

from drkm4mc.assessment.sample_size import SampleSizeWarning
from drkm4mc.datasets.real import DESIGNS, paper_split
from drkm4mc.estimators.functions import cc, dr, wcc
from drkm4mc.learners.estimands import GapsMatterWarning
from drkm4mc.options import check_count
from drkm4mc.tables.ranges import FarValueWarning


def run(args: Namespace) -> None:
    for advice in (GapsMatterWarning, FarValueWarning, SampleSizeWarning):  # the paper chose the gaps and the size
        warnings.simplefilter("ignore", advice)
    splits = [paper_split(args.dataset, [args.seed, k]) for k in range(check_count("--splits", args.splits))]
    incomplete = np.mean([split.X.isna().any(axis=1).mean() for split in splits])
    print(
        f"{args.dataset}: {len(splits[0].y)} training rows, {incomplete:.0%} of them without "
        f"{' and '.join(DESIGNS[args.dataset].missing)}; {len(splits[0].y_test)} test rows.\n"
        f"Test error, mean of {len(splits)} random splits (the first run compiles the solver):",
        flush=True,
    )
    for name, method in {
        "CC   complete cases": cc,
        "WCC  weighted complete cases": wcc,
        "DR   doubly robust": dr,
    }.items():
        errors = [1 - method(s.X, s.y, random_state=args.seed).score(s.X_test, s.y_test) for s in splits]
        print(f"  {name:<30}{np.mean(errors):.1%}", flush=True)
