"""`drkm4mc inspect`: the patterns of gaps in a file, and the diagnostics of a fit."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from drkm4mc.cli.tables import add_training_options, check_destination, read_training_file, require_columns
from drkm4mc.estimators.functions import dr, load
from drkm4mc.files.atomic import replacing
from drkm4mc.files.read import SUFFIXES, read_file
from drkm4mc.model.summary import as_text, describe_gaps
from drkm4mc.reporting.page import Plots, plots_of, render
from drkm4mc.reporting.plots import plot_patterns


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "inspect",
        help="show the gaps in a file, or the diagnostics of a model",
        description="Describe a saved model or the gaps in a table. With --target, fit the table first.",
    )
    parser.add_argument("file", type=Path, metavar="MODEL_OR_TABLE")
    parser.add_argument("--html", "--out", type=Path, metavar="PAGE", help="also write one HTML page with the plots")
    add_training_options(parser, target_required=False)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    if args.html:
        check_destination(args.html, args.file)
    is_table = args.file.suffix.lower() in SUFFIXES
    if is_table and args.target is None:
        frame = read_file(args.file, args.id + args.drop, args.decimal, args.sheet).frame
        require_columns(frame, args.id + args.drop, args.file)
        frame = frame.drop(columns=args.id + args.drop)
        title, lines = f"Gaps in {args.file.name}", describe_gaps(frame)
        plots: Plots = {"Patterns of gaps": partial(plot_patterns, frame)}
    else:
        data = read_training_file(args.file, args) if is_table else ()
        model = dr(*data, random_state=args.seed, verbose=True) if is_table else load(args.file)
        title, lines, plots = model.summary().title, model.summary().lines(), plots_of(model, *data)
    print(as_text(title, lines))
    if args.html:
        with replacing(args.html) as file:
            file.write(render(title, lines, plots).encode())
