"""`drkm4mc reproduce`: run one of the papers' studies."""

from argparse import Namespace

from drkm4mc.cli.parser import STUDY_FILTERS
from drkm4mc.studies.liu_goldberg import LiuGoldberg
from drkm4mc.studies.runner import Plan, Study
from drkm4mc.studies.runner import run as run_study
from drkm4mc.studies.stewart import Stewart1, Stewart2


def _study(args: Namespace) -> Study:
    if args.study.startswith("table"):
        return LiuGoldberg(args.study, args.protocol or "authors")
    if args.protocol:
        raise ValueError(f"--protocol applies to table2 and table4, not to {args.study}. Leave it out.")
    return Stewart1() if args.study == "stewart1" else Stewart2()


def run(args: Namespace) -> None:
    study = _study(args)
    only = {name: getattr(args, name) for name in STUDY_FILTERS if getattr(args, name)}
    replications = run_study(
        Plan(study, args.reps, args.seed, only), args.out, args.jobs, args.scheduler, not args.quiet
    )
    print(study.report(replications, args.out))
    print(f"Results, tables and figures are in {args.out}")
