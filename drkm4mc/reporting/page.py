"""One self-contained HTML page of a fit's summary and plots."""

import base64
from dataclasses import dataclass
from functools import partial
from html import escape

from numpy.typing import ArrayLike

from drkm4mc.model.description import Lines
from drkm4mc.model.fitted import FittedModel
from drkm4mc.reporting.axes import Plot, png
from drkm4mc.reporting.plots import plot_boundary, plot_patterns, plot_propensities, plot_tuning
from drkm4mc.tables.frames import TableLike

_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
th { text-align: left; vertical-align: top; padding-right: 1.5rem; white-space: nowrap }
img { width: 35rem; max-width: 100%; margin-top: 1.5rem }
"""


@dataclass(frozen=True)
class Page:
    """`plots` are keyed by their descriptions."""

    title: str
    lines: Lines
    plots: dict[str, Plot]


def page_of(model: FittedModel, X: TableLike | None = None, y: ArrayLike | None = None) -> Page:
    """A fit's summary, with the plots that apply to it."""
    plots: dict[str, Plot] = {"Patterns of gaps": partial(plot_patterns, model)}
    if len(model.propensities.values):
        plots["Propensities by class"] = partial(plot_propensities, model)
    if model.cv_results:
        plots["Tuning surface"] = partial(plot_tuning, model)
    if len(model.schema.numeric_columns) >= 2:
        plots["Decision boundary"] = partial(plot_boundary, model, X, y)
    return Page(model.summary.title, model.summary.lines(), plots)


def render(page: Page) -> str:
    rows = "\n".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in page.lines)
    images = "\n".join(
        f'<img alt="{name}" src="data:image/png;base64,{base64.b64encode(png(plot)).decode()}">'
        for name, plot in page.plots.items()
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(page.title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(page.title)}</h1>\n<table>\n{rows}\n</table>\n{images}\n</body></html>\n"
    )
