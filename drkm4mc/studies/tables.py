"""A study's table for the terminal, as Markdown and as LaTeX."""

from pathlib import Path

import pandas as pd

_LATEX = str.maketrans({"_": r"\_", "%": r"\%", "&": r"\&", "#": r"\#", "×": r"$\times$"})


def failures(replications: pd.DataFrame) -> list[str]:
    """A line on the fits that failed, which no statistic includes."""
    failed = replications[replications["failure"] != ""]
    if failed.empty:
        return ["No fit failed."]
    return [
        f"{len(failed)} of {len(replications)} fits failed and have no score; replications.csv gives each "
        f"reason. The first: {failed['failure'].iloc[0]}"
    ]


def write_tables(title: str, table: pd.DataFrame, notes: list[str], folder: Path) -> str:
    """Write table.md and table.tex, and return the same as plain text."""
    header, rows = list(table.columns), table.astype(str).to_numpy().tolist()
    grid = ["| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]]
    (folder / "table.md").write_text("\n".join([f"# {title}", "", *notes, "", *grid, ""]), encoding="utf-8")
    lines = [" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in [header, *rows]]
    latex = [
        r"% Needs \usepackage{longtable}",
        rf"\begin{{longtable}}{{{'l' * len(header)}}}",
        rf"\caption{{{' '.join([title + '.', *notes]).translate(_LATEX)}}} \\",
        rf"\hline {lines[0]} \hline \endfirsthead",
        rf"\hline {lines[0]} \hline \endhead",
        *lines[1:],
        r"\hline \end{longtable}",
        "",
    ]
    (folder / "table.tex").write_text("\n".join(latex), encoding="utf-8")
    return "\n".join([title, table.to_string(index=False), *notes])
