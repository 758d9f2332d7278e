"""`drkm4mc inspect`: the patterns of gaps in a file, and the diagnostics of a fit."""

from argparse import Namespace
from functools import partial

from drkm4mc.cli.tables import check_destination, read_training_file, require_columns
from drkm4mc.estimators.functions import dr
from drkm4mc.files.atomic import replacing
from drkm4mc.files.model_file import read_model
from drkm4mc.files.read import SUFFIXES, read_file
from drkm4mc.model.description import as_text, describe_gaps
from drkm4mc.reporting.page import Page, Section, page_of, render
from drkm4mc.reporting.plots import plot_patterns


def run(args: Namespace) -> None:
    if args.html:
        check_destination(args.html, args.file)
    if args.file.suffix.lower() not in SUFFIXES:
        page = page_of(read_model(args.file)[0])
    elif args.target is None:
        page = _page_of_gaps(args)
    else:
        X, y, groups = read_training_file(args.file, args)
        page = page_of(dr(X, y, groups=groups, random_state=args.seed, verbose=True).model_, X, y)
    print(as_text(page.title, [line for section in page.sections for line in section.lines]))
    if args.html:
        with replacing(args.html) as file:
            file.write(render(page).encode())


def _page_of_gaps(args: Namespace) -> Page:
    not_features = args.id + args.drop
    frame = read_file(args.file, not_features, args.decimal, args.sheet).frame
    require_columns(frame, not_features, args.file)
    frame = frame.drop(columns=not_features)
    return Page(
        f"Gaps in {args.file.name}",
        [Section("Gaps", describe_gaps(frame), plots={"Patterns of gaps": partial(plot_patterns, frame)})],
    )
