"""One self-contained HTML page of a fit's summary and plots."""

import base64
import io
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

from drkm4mc.reporting.plots import numeric_columns, plot_boundary, plot_patterns, plot_propensities, plot_tuning

_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
th { text-align: left; vertical-align: top; padding-right: 1.5rem; white-space: nowrap }
img { width: 35rem; max-width: 100%; margin-top: 1.5rem }
"""

Plots = dict[str, Callable[..., Any]]


def plots_of(fit: Any, X: Any = None, y: Any = None) -> Plots:
    """The plots that apply to a fit, by their descriptions."""
    plots: Plots = {"Patterns of gaps": partial(plot_patterns, fit)}
    if len(fit.propensity_):
        plots["Propensities by class"] = partial(plot_propensities, fit)
    if fit.cv_results_:
        plots["Tuning surface"] = partial(plot_tuning, fit)
    if len(numeric_columns(fit)) >= 2:
        plots["Decision boundary"] = partial(plot_boundary, fit, X, y)
    return plots


def png(plot: Callable[..., Any]) -> bytes:
    from matplotlib.figure import Figure

    figure, image = Figure(figsize=(6.4, 4.8), dpi=120, layout="constrained"), io.BytesIO()
    plot(ax=figure.subplots())
    figure.savefig(image, format="png")
    return image.getvalue()


def render(title: str, lines: list[tuple[str, str]], plots: Plots) -> str:
    rows = "\n".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in lines)
    images = "\n".join(
        f'<img alt="{name}" src="data:image/png;base64,{base64.b64encode(png(plot)).decode()}">'
        for name, plot in plots.items()
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n<table>\n{rows}\n</table>\n{images}\n</body></html>\n"
    )
