"""`drkm4mc inspect`: the patterns of gaps in a file, and the diagnostics of a fit."""

from argparse import Namespace
from functools import partial

from drkm4mc.cli.fit import fit_file
from drkm4mc.cli.outputs import check_destination
from drkm4mc.cli.tables import not_features, reading_of, require_columns
from drkm4mc.estimators.classifiers import DoublyRobustClassifier
from drkm4mc.files.atomic import replacing
from drkm4mc.files.model_file import read_model
from drkm4mc.files.read import is_table, read_file
from drkm4mc.model.description import as_text, describe_gaps
from drkm4mc.reporting.page import Page, Section, page_of, render
from drkm4mc.reporting.plots import plot_patterns


def run(args: Namespace) -> None:
    if args.html:
        check_destination(args.html, args.file)
    if not is_table(args.file):
        page = page_of(read_model(args.file)[0])
    elif args.target is None:
        page = _page_of_gaps(args)
    else:
        page = page_of(fit_file(DoublyRobustClassifier(random_state=args.seed, verbose=True), args.file, args))
    print(as_text(page.title, [line for section in page.sections for line in section.lines]))
    if args.html:
        with replacing(args.html) as file:
            file.write(render(page).encode())


def _page_of_gaps(args: Namespace) -> Page:
    others = not_features(args)
    frame = read_file(args.file, reading_of(args), verbatim=others).frame
    require_columns(frame, others, args.file)
    frame = frame.drop(columns=others)
    return Page(
        f"Gaps in {args.file.name}",
        [Section("Gaps", describe_gaps(frame), plots={"Patterns of gaps": partial(plot_patterns, frame)})],
    )
