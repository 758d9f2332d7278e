"""`drkm4mc fit`: train on a file and save the model."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from drkm4mc.cli.tables import add_training_options, check_destination, read_training_file
from drkm4mc.estimators.classifiers import ESTIMATORS
from drkm4mc.files.read import SUFFIXES
from drkm4mc.machine.kernels import KERNELS
from drkm4mc.machine.losses import LOSSES
from drkm4mc.missing.imputers import IMPUTERS
from drkm4mc.missing.propensity import LINKS


def register(commands: Any) -> None:
    parser = commands.add_parser("fit", help="train on a file and save the model")
    parser.add_argument("train", type=Path, metavar="TRAIN", help="CSV, TSV, xlsx, Parquet, .rds or .rda")
    parser.add_argument("--out", required=True, type=Path, metavar="MODEL")
    add_training_options(parser)
    parser.add_argument("--method", choices=list(ESTIMATORS), default="dr", help="default: dr")
    parser.add_argument("--quiet", action="store_true", help="no progress bars and no summary")
    options = parser.add_argument_group("options of the estimator")
    for name, choices in {"kernel": KERNELS, "loss": LOSSES, "imputer": IMPUTERS, "propensity": LINKS}.items():
        options.add_argument(f"--{name}", choices=list(choices))
    for name in ("lam", "sigma", "min-propensity"):
        options.add_argument(f"--{name}", type=float, nargs="+", metavar="X", help="one value, or several to search")
    options.add_argument("--class-weight", choices=["balanced"])
    options.add_argument("--n-imputations", type=int, metavar="M")
    options.add_argument("--max-memory", metavar="SIZE", help="such as 8GB (default: 3GB)")
    options.add_argument("--jobs", type=int, dest="n_jobs", metavar="N")
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    check_destination(args.out, args.train)
    if args.out.suffix.lower() in SUFFIXES:
        raise ValueError(
            f"--out is the model's file, and {args.out} is named like a table. Use a name such as model.npz."
        )
    X, y = read_training_file(args.train, args)
    model = ESTIMATORS[args.method](random_state=args.seed, verbose=not args.quiet)
    model.set_params(
        **{name: value for name, value in vars(args).items() if name in model.get_params() and value is not None}
    )
    model.fit(X, y).id_columns_ = args.id
    model.save(args.out)
    if not args.quiet:
        print(f"{model.summary()}\nSaved to {args.out}")
