"""A study's table for the terminal, as Markdown and as LaTeX."""

from pathlib import Path

import pandas as pd

from drkm4mc import __version__

_LATEX = str.maketrans({"_": r"\_", "%": r"\%", "&": r"\&", "#": r"\#", "×": r"$\times$"})


def run_notes(replications: pd.DataFrame) -> list[str]:
    """A line on the fits that failed, which no statistic includes, and one if another version made the results."""
    failed = replications[replications["failure"] != ""]
    notes = ["No fit failed."]
    if not failed.empty:
        notes = [
            f"{len(failed)} of {len(replications)} fits failed and have no score; replications.csv gives each "
            f"reason. The first: {failed['failure'].iloc[0]}"
        ]
    version = replications.attrs["version"]
    return notes if version == __version__ else [*notes, f"These results were made with drkm4mc {version}."]


def yes_or_no(verdicts: pd.Series) -> pd.Series:
    """Nullable booleans as text, blank where there is no verdict."""
    return verdicts.map({True: "yes", False: "no"}).fillna("")


def write_tables(title: str, table: pd.DataFrame, notes: list[str], folder: Path) -> str:
    """Write table.md and table.tex, and return the same as plain text."""
    header = list(table.columns)
    rows = table.astype(str).to_numpy().tolist()
    (folder / "table.md").write_text(_markdown(title, header, rows, notes), encoding="utf-8")
    (folder / "table.tex").write_text(_latex(title, header, rows, notes), encoding="utf-8")
    return "\n".join([title, table.to_string(index=False), *notes])


def _markdown(title: str, header: list[str], rows: list[list[str]], notes: list[str]) -> str:
    rule = ["---"] * len(header)
    grid = ["| " + " | ".join(row) + " |" for row in [header, rule, *rows]]
    return "\n".join([f"# {title}", "", *notes, "", *grid, ""])


def _latex_row(row: list[str]) -> str:
    return " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"


def _latex(title: str, header: list[str], rows: list[list[str]], notes: list[str]) -> str:
    alignment = "l" * len(header)
    caption = " ".join([title + ".", *notes]).translate(_LATEX)
    latex = [
        r"% Needs \usepackage{longtable}",
        rf"\begin{{longtable}}{{{alignment}}}",
        rf"\caption{{{caption}}} \\",
        rf"\hline {_latex_row(header)} \hline \endfirsthead",
        rf"\hline {_latex_row(header)} \hline \endhead",
        *map(_latex_row, rows),
        r"\hline \end{longtable}",
        "",
    ]
    return "\n".join(latex)
