"""One self-contained HTML page of text, tables and plots. A user's text is always escaped."""

import base64
import os
from dataclasses import dataclass, field
from functools import partial
from html import escape

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.assessment.explaining.effects import influence
from drkm4mc.files.atomic import replacing
from drkm4mc.model.description import Lines
from drkm4mc.model.fitted import FittedModel
from drkm4mc.reporting.axes import Plot, png
from drkm4mc.reporting.influence import plot_effect
from drkm4mc.reporting.plots import plot_boundary, plot_patterns, plot_propensities, plot_tuning
from drkm4mc.tables.frames import TableLike

_SHOWN_EFFECTS = 4
_PAGE_INCHES = 12.0
_PLOTS_IN_A_ROW = 3
_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; max-width: 66rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ccc }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: 0.2rem 1.5rem 0.2rem 0; border: 0 }
thead th { border-bottom: 1px solid #888 }
tbody th { font-weight: 500; min-width: 9rem }
h3 { font-size: 1rem; margin-bottom: 0 }
p { margin: 0.4rem 0 }
.plots { display: flex; margin-top: 1rem; break-inside: avoid }
.plots img { flex: 1; min-width: 0; width: 100%; height: auto; align-self: flex-start }
.wide tbody th { min-width: 0 }
@media screen { .wide { overflow-x: auto } }
h2, h3 { break-after: avoid }
tr { break-inside: avoid }
@page { margin: 14mm }
@media print { body { font-size: 9pt; max-width: none; margin: 0; padding: 0 }
  h2 { margin-top: 1.2rem } th, td { padding: 0.1rem 0.6rem 0.1rem 0 } .wide { font-size: 8pt } }
@media screen and (max-width: 40rem) { .plots { flex-direction: column } }
"""


@dataclass(frozen=True)
class Section:
    """`tables` are keyed by their captions, and `plots` by their descriptions."""

    heading: str
    lines: Lines = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    plots: dict[str, Plot] = field(default_factory=dict)
    plot_inches: float = 3.7


@dataclass(frozen=True)
class Page:
    title: str
    sections: list[Section]


def page_of(model: FittedModel, X: TableLike | None = None, y: ArrayLike | None = None) -> Page:
    """A fit's summary, with the plots that apply to it. Rows are drawn only if X is given."""
    plots: dict[str, Plot] = {}
    if len(model.schema.numeric_columns) >= 2 and model.outcome.levels:
        plots["Decision boundary"] = partial(plot_boundary, model, X, y)
    if model.rule.has_probabilities:
        leading = (model.schema.names[column] for column in np.argsort(-influence(model), kind="stable"))
        for name in [name for name in leading if name in model.predictors][:_SHOWN_EFFECTS]:
            plots[f"Effect of {name}"] = partial(plot_effect, model, name)

    diagnostics: dict[str, Plot] = {"Patterns of gaps": partial(plot_patterns, model)}
    if model.propensities.counts.any():
        diagnostics["Propensities"] = partial(plot_propensities, model)
    if model.cv_results:
        diagnostics["Tuning"] = partial(plot_tuning, model)
    summary = model.summary
    sections = [
        Section("Summary", summary.lines(), plots=plots),
        Section("Details", summary.details(), plots=diagnostics),
    ]
    return Page(summary.title, sections)


def _render_section(section: Section) -> str:
    parts = [f"<h2>{escape(section.heading)}</h2>"]
    if section.lines:
        rows = (f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in section.lines)
        parts += ["<table>", *rows, "</table>"]
    for caption, table in section.tables.items():
        parts += [
            f"<h3>{escape(caption)}</h3>" if caption else "",
            f'<div class="wide">{table.to_html(border=0, index_names=False, justify="left")}</div>',
        ]
    parts += [f"<p>{escape(note)}</p>" for note in section.notes]
    names = list(section.plots)
    n_rows = -(-len(names) // _PLOTS_IN_A_ROW)
    for row in np.array_split(np.arange(len(names)), n_rows) if names else ():  # each row of plots fills the width
        inches = _PAGE_INCHES / len(row), section.plot_inches
        images = (_image(names[place], png(section.plots[names[place]], inches)) for place in row)
        parts += ['<div class="plots">', *images, "</div>"]
    return "\n".join(parts)


def _image(description: str, content: bytes) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(content).decode()}">'


def write_page(page: Page, path: str | os.PathLike[str]) -> None:
    content = render(page).encode()
    with replacing(path) as file:
        file.write(content)


def render(page: Page) -> str:
    sections = "\n".join(map(_render_section, page.sections))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width"><meta name="generator" content="drkm4mc">'
        f"<title>{escape(page.title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(page.title)}</h1>\n{sections}\n</body></html>\n"
    )
