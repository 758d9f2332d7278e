"""Plots of a table and a fit. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from drkm4mc.missing.patterns import Patterns
from drkm4mc.model.summary import commonest_patterns
from drkm4mc.options import check_choice
from drkm4mc.tables.classes import winners
from drkm4mc.tables.labelled import read_features, read_labelled
from drkm4mc.tables.schema import as_frame

_MOST_COLUMNS, _MOST_POINTS = 40, 3000


def new_axes(ax: Any) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    return ax


def literal(text: Any) -> str:
    """A user's text, kept from being read as a formula and cut to a length that fits."""
    text = str(text)
    return (text if len(text) <= 28 else text[:27] + "…").replace("$", r"\$")


def plot_patterns(source: Any, ax: Any = None) -> Any:
    """The commonest patterns of gaps in a table, or in a fitted model's training rows."""
    if hasattr(source, "summary_"):
        names, patterns, complete = source.schema_.names, source.summary_.patterns, source.summary_.complete_rows
    else:
        frame = as_frame(source)
        names, found = [str(name) for name in frame], Patterns.find(frame.isna().to_numpy())
        patterns, complete = commonest_patterns(found, names, range(len(names))), found.counts[-1]
    patterns, ax = [([], complete), *patterns[:15]], new_axes(ax)
    if len(names) > _MOST_COLUMNS:
        names = sorted(names, key=lambda name: not any(name in missing for missing, _ in patterns))[:_MOST_COLUMNS]
    gaps = [[name in missing for name in names] for missing, _ in patterns]
    ax.pcolormesh(np.array(gaps, float), cmap="Oranges", vmin=-0.1, vmax=1.4, edgecolors="white", linewidth=1)
    ax.set_xticks(np.arange(len(names)) + 0.5, map(literal, names), rotation=90)
    ax.set_yticks(np.arange(len(patterns)) + 0.5, [f"{rows:,}" for _, rows in patterns])
    ax.set(ylabel="rows", title="Commonest patterns (dark is missing)", ylim=(len(patterns), 0))
    return ax


def plot_propensities(fit: Any, ax: Any = None) -> Any:
    """Each class's fitted probabilities of being complete, and the floor."""
    check_is_fitted(fit, "summary_")
    if len(fit.propensity_) == 0:
        raise ValueError("This fit has no propensities: it is a CC fit, or its table had no gaps or no complete row.")
    ax = new_axes(ax)
    for code, label in enumerate(fit.classes_):
        own = fit.propensity_[fit.propensity_classes_ == code]
        ax.hist(own, np.linspace(0, 1, 26), alpha=0.55, label=f"class {literal(label)}")
    ax.axvline(fit.min_propensity_, color="black", linestyle="--", label=f"floor {fit.min_propensity_:g}")
    ax.set(xlabel="probability of being complete", ylabel="rows", title="Propensities by class")
    ax.legend()
    return ax


def plot_tuning(fit: Any, ax: Any = None) -> Any:
    """The cross-validated error over λ and σ at the chosen floor; over λ and the floor for a linear kernel."""
    check_is_fitted(fit, "summary_")
    results = fit.cv_results_
    if not results:
        raise ValueError("This fit was not cross-validated. Fit it with cv=5.")
    best, ax = np.argmin(np.round(results["criterion"] + results["penalty"], 12)), new_axes(ax)
    across, fixed = ("min_propensity", "sigma") if fit.sigma_ is None else ("sigma", "min_propensity")
    shown = results[fixed] == results[fixed][best]
    (lams, row), (others, column) = (np.unique(results[key][shown], return_inverse=True) for key in ("lam", across))
    surface = np.empty((len(lams), len(others)))
    surface[row, column] = 100 * results["error"][shown]
    image = ax.imshow(surface, origin="lower", aspect="auto", cmap="viridis_r")
    ax.figure.colorbar(image, ax=ax, label="cross-validated error, %")
    where = np.searchsorted(others, results[across][best]), np.searchsorted(lams, results["lam"][best])
    ax.plot(*where, "*", color="red", markersize=14)
    ax.set_xticks(range(len(others)), [f"{value:.2g}" for value in others])
    ax.set_yticks(range(len(lams)), [f"{value:.2g}" for value in lams])
    ax.set(xlabel=across, ylabel="lam", title="Tuning (the star was chosen)")
    return ax


def numeric_columns(fit: Any) -> dict[str, int]:
    schema = fit.schema_
    return {
        name: span.start
        for name, span, levels in zip(schema.names, schema.spans, schema.levels, strict=True)
        if not levels
    }


def plot_boundary(fit: Any, X: Any = None, y: Any = None, features: Sequence[Any] | None = None, ax: Any = None) -> Any:
    """The predicted class over two numeric columns, the others being treated as missing.

    Rows of X that have both columns are drawn too, coloured by y if it is given.
    """
    check_is_fitted(fit, "summary_")
    numeric = numeric_columns(fit)
    names = list(numeric)[:2] if features is None else [str(name) for name in features]
    if len(set(names)) != 2:
        raise ValueError(f"A boundary needs two numeric columns. The model has {list(numeric)}.")
    for name in names:
        check_choice("numeric column", name, numeric)
    pair, ax, scaling = [numeric[name] for name in names], new_axes(ax), fit.normals_.scaling
    limits = scaling.undo(np.outer([-2.5, 2.5], np.ones(len(scaling.centre))))[:, pair]
    colours = np.array([f"C{code % 10}" for code in range(len(fit.classes_))])
    if X is not None:
        labelled = None if y is None else read_labelled(fit, X, y)
        points = (read_features(fit, X) if labelled is None else labelled.X)[:, pair]
        rows = np.flatnonzero(~np.isnan(points).any(axis=1))
        rows = rows[:: 1 + len(rows) // _MOST_POINTS]
        ax.scatter(*points[rows].T, c="grey" if labelled is None else colours[labelled.y[rows]], s=12, zorder=2)
        if len(rows) and np.ptp(points[rows], axis=0).all():
            limits = np.stack([points[rows].min(axis=0), points[rows].max(axis=0)])
            limits += np.outer([-0.05, 0.05], limits[1] - limits[0])
    mesh = np.meshgrid(*np.linspace(limits[0], limits[1], 70).T)
    grid = np.full((mesh[0].size, len(scaling.centre)), np.nan)
    grid[:, pair] = np.column_stack([axis.ravel() for axis in mesh])
    values = fit._values(grid)
    values = np.hstack([-values, values]) if values.shape[1] == 1 else values
    for code, label in enumerate(fit.classes_):
        lead = (values[:, code] - np.delete(values, code, axis=1).max(axis=1)).reshape(mesh[0].shape)
        if code in winners(values):
            ax.contourf(*mesh, lead, [0, np.inf], colors=[colours[code]], alpha=0.25, zorder=1)
        ax.plot([], [], "s", color=colours[code], label=f"class {literal(label)}")
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]), title="Decision boundary")
    ax.legend()
    return ax
