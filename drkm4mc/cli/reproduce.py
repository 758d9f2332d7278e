"""`drkm4mc reproduce`: run one of the papers' studies."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from drkm4mc.studies.liu_goldberg import LiuGoldberg
from drkm4mc.studies.protocols import PROTOCOLS
from drkm4mc.studies.runner import Plan, Study
from drkm4mc.studies.runner import run as run_study
from drkm4mc.studies.stewart import Stewart1, Stewart2

FILTERS = {
    "model": "table2",
    "n": "table2",
    "dataset": "table4",
    "p": "stewart1",
    "bayes": "stewart1",
    "missing": "stewart1",
    "boundary": "stewart2",
    "mechanism": "both of Stewart's",
    "beta": "both of Stewart's",
    "method": "any study",
}


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "reproduce", help="rerun a published study", description="Rerun a study. Repeat a command to resume it."
    )
    parser.add_argument("study", choices=["table2", "table4", "stewart1", "stewart2"])
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="folder for results, tables and figures")
    parser.add_argument("--protocol", choices=PROTOCOLS, help="for table2 and table4 (default: authors)")
    parser.add_argument("--reps", type=int, default=100, help="replications (default: 100)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    parser.add_argument("--quiet", action="store_true", help="no progress bar")
    filters = parser.add_argument_group("filters")
    for name, studies in FILTERS.items():
        filters.add_argument(f"--{name}", nargs="+", action="extend", help=f"values to keep, in {studies}")
    parser.set_defaults(run=run)


def _study(args: Namespace) -> Study:
    if args.study.startswith("table"):
        return LiuGoldberg(args.study, args.protocol or "authors")
    if args.protocol:
        raise ValueError(f"--protocol applies to table2 and table4, not to {args.study}. Leave it out.")
    return Stewart1() if args.study == "stewart1" else Stewart2()


def run(args: Namespace) -> None:
    study = _study(args)
    only = {name: getattr(args, name) for name in FILTERS if getattr(args, name)}
    replications = run_study(
        Plan(study, args.reps, args.seed, only), args.out, args.jobs, args.scheduler, not args.quiet
    )
    print(study.report(replications, args.out))
    print(f"Results, tables and figures are in {args.out}")
