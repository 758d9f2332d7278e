"""Plots of a table and a fit. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.assessment.explaining.effects import background, influence
from drkm4mc.assessment.tasks.class_task import ClassTask
from drkm4mc.learners.tuning.search import choose_winner
from drkm4mc.missing.patterns import Patterns
from drkm4mc.model.description import ListedPattern, commonest_patterns
from drkm4mc.model.fitted import Fitted, FittedModel, model_of
from drkm4mc.options import check_choice
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.reporting.axes import literal, new_axes
from drkm4mc.tables.frames import TableLike, as_frame
from drkm4mc.tables.people import People

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COLUMNS = 40
_MOST_PATTERNS = 15
_MOST_POINTS = 3000
_MESH_SIZE = 40
_BACKGROUND_ROWS = 20


def plot_patterns(source: TableLike | Fitted | FittedModel, ax: Axes | None = None) -> Axes:
    """The commonest patterns of gaps in a table, or in a fitted model's training rows.

    Parameters
    ----------
    source : array-like or DataFrame of shape (n_rows, n_columns), or a fitted estimator
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    return _draw_patterns(*_patterns_of(source), ax)


def plot_common_patterns(table: TableLike, people: People, ax: Axes | None = None) -> Axes:
    """The same for a page that others will read, without the patterns of a handful of people."""
    return _draw_patterns(*_patterns_of(table, people), ax)


def _draw_patterns(names: list[str], patterns: list[ListedPattern], ax: Axes | None) -> Axes:
    if len(names) > _MOST_COLUMNS:
        with_gaps = {name for missing, _ in patterns for name in missing}
        names = sorted(names, key=lambda name: name not in with_gaps)[:_MOST_COLUMNS]
    gaps = np.array([[name in missing for name in names] for missing, _ in patterns], float)
    ax = new_axes(ax)
    ax.pcolormesh(gaps, cmap="Oranges", vmin=-0.1, vmax=1.4, edgecolors="white", linewidth=1)
    ax.set_xticks(np.arange(len(names)) + 0.5, map(literal, names), rotation=90)
    ax.set_yticks(np.arange(len(patterns)) + 0.5, [f"{rows:,}" for _, rows in patterns])
    ax.set(ylabel="rows", title="Commonest patterns (dark is missing)", ylim=(len(patterns), 0))
    return ax


def _patterns_of(
    source: TableLike | Fitted | FittedModel, people: People | None = None
) -> tuple[list[str], list[ListedPattern]]:
    """The columns' names, and the complete rows followed by the commonest patterns."""
    if isinstance(source, FittedModel) or hasattr(source, "get_params"):
        model = model_of(source)
        return model.schema.names, [([], model.summary.complete_rows), *model.summary.patterns[:_MOST_PATTERNS]]
    frame = as_frame(source)
    names = [str(name) for name in frame]
    patterns = Patterns.find(frame.isna().to_numpy())
    commonest = commonest_patterns(patterns, names, range(len(names)), people)
    return names, [([], patterns.counts[-1]), *commonest[:_MOST_PATTERNS]]


def plot_propensities(fit: Fitted | FittedModel, ax: Axes | None = None) -> Axes:
    """Each class's fitted probabilities of being complete, and the floor.

    Parameters
    ----------
    fit : fitted WCC or DR estimator
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    model = model_of(fit)
    propensities = model.propensities
    floor = model.summary.min_propensity
    if floor is None or not propensities.counts.any():
        raise ValueError("This fit has no propensities: it is a CC fit, or its table had no gaps or no complete row.")
    ax = new_axes(ax)
    names = map(literal, model.outcome.stratum_names)
    for name, counts in zip(names, propensities.counts, strict=True):
        ax.stairs(counts, np.linspace(0, 1, len(counts) + 1), fill=True, alpha=0.55, label=name)
    ax.axvline(floor, color="black", linestyle="--", label=f"floor {floor:g}")
    ax.set(xlabel="probability of being complete", ylabel="rows", title="Propensities")
    ax.legend()
    return ax


def plot_tuning(fit: Fitted | FittedModel, ax: Axes | None = None) -> Axes:
    """The score that chose the settings: the cross-validated criterion, with the penalty for unusual values.

    It is drawn over λ and σ at the chosen floor, or over λ and the floor for a kernel without σ. For the learnt
    kernel it is the last of its two searches.

    Parameters
    ----------
    fit : fitted, cross-validated estimator
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    model = model_of(fit)
    results = model.cv_results
    if not results:
        raise ValueError("This fit was not cross-validated. Fit it with cv=5.")
    if "weighted" in results:
        is_last = results["weighted"] == results["weighted"][-1]
        results = {name: values[is_last] for name, values in results.items()}
    if "imputed_share" in results:  # a model of format 3 searched over this too
        share = results["imputed_share"]
        is_shown = (share == share[choose_winner(results)]) | (results["min_propensity"] == 1)
        results = {name: values[is_shown] for name, values in results.items()}
    best = choose_winner(results)
    across = "min_propensity" if model.summary.sigma is None else "sigma"
    shown = (results["min_propensity"] == results["min_propensity"][best]) | (across == "min_propensity")
    lams, row = np.unique(results["lam"][shown], return_inverse=True)
    others, column = np.unique(results[across][shown], return_inverse=True)
    surface = np.empty((len(lams), len(others)))
    surface[row, column] = (results["criterion"] + results["penalty"])[shown]

    ax = new_axes(ax)
    image = ax.imshow(surface, origin="lower", aspect="auto", cmap="viridis_r")
    ax.figure.colorbar(image, ax=ax, label="criterion + penalty (lower is better)")
    star = np.searchsorted(others, results[across][best]), np.searchsorted(lams, results["lam"][best])
    ax.plot(*star, "*", color="red", markersize=14)
    ax.set_xticks(range(len(others)), [f"{value:.2g}" for value in others])
    ax.set_yticks(range(len(lams)), [f"{value:.2g}" for value in lams])
    ax.set(xlabel=across, ylabel="lam", title="Tuning (the star was chosen)")
    return ax


def plot_boundary(
    fit: Fitted | FittedModel,
    X: TableLike | None = None,
    y: ArrayLike | None = None,
    features: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The prediction over two numeric columns, averaged over typical values of the others.

    With two classes it is shaded by probability, and a line marks the boundary if it passes through. With more, it
    is shaded by the likeliest class.

    Parameters
    ----------
    fit : fitted estimator
    X : array-like or DataFrame of shape (n_rows, n_columns), optional
        Its rows that have both columns are drawn too.
    y : array-like of shape (n_rows,), optional
        Colours those rows.
    features : pair of column names, optional
        By default, the two that matter most.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    model = model_of(fit)
    n_classes = len(classes_of(model, "plot_boundary"))
    names = _two_numeric_columns(model, features)
    pair = [model.schema.numeric_columns[name] for name in names]
    colours = np.array([f"C{code % 10}" for code in range(n_classes)])
    limits = np.array([model.ranges.low, model.ranges.high])[:, pair]
    limits += np.outer([-0.5, 0.5], limits[0] == limits[1])
    ax = new_axes(ax)
    if X is not None:
        points = _scatter_rows(ax, model, X, y, pair, colours)
        if len(points) and np.ptp(points, axis=0).all():
            margin = 0.05 * np.ptp(points, axis=0)
            limits = np.stack([points.min(axis=0) - margin, points.max(axis=0) + margin])
    _shade_classes(ax, model, pair, limits, colours)
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]), title="Decision boundary")
    if ax.get_legend_handles_labels()[0]:
        ax.legend()
    return ax


def _two_numeric_columns(model: FittedModel, features: Sequence[str | int] | None) -> list[str]:
    numeric = model.schema.numeric_columns
    if features is None:
        by_influence = (model.schema.names[column] for column in np.argsort(-influence(model), kind="stable"))
        features = [name for name in by_influence if name in numeric][:2]
    names = [str(name) for name in features]
    if len(set(names)) != 2:
        raise ValueError(f"A boundary needs two numeric columns. The model has {list(numeric)}.")
    for name in names:
        check_choice("numeric column", name, numeric)
    return names


def _scatter_rows(
    ax: Axes, model: FittedModel, X: TableLike, y: ArrayLike | None, pair: list[int], colours: np.ndarray
) -> np.ndarray:
    """Draw the rows that have both columns, and return them: shape (n_drawn, 2)."""
    labelled = None if y is None else model.read_labelled(X, y)
    points = (model.schema.read(X) if labelled is None else labelled.X)[:, pair]
    rows = np.flatnonzero(~np.isnan(points).any(axis=1))
    rows = rows[:: 1 + len(rows) // _MOST_POINTS]
    ax.scatter(
        points[rows, 0],
        points[rows, 1],
        c="grey" if labelled is None else colours[labelled.y[rows]],
        s=14,
        edgecolors="white",
        linewidths=0.4,
        zorder=2,
    )
    return points[rows]


def _shade_classes(ax: Axes, model: FittedModel, pair: list[int], limits: np.ndarray, colours: np.ndarray) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    mesh = np.meshgrid(*np.linspace(limits[0], limits[1], _MESH_SIZE).T)
    others = background(model, None)
    others = others[:: len(others) // _BACKGROUND_ROWS] if model.schema.width > 2 else others[:1]
    probabilities = np.zeros((mesh[0].size, len(classes_of(model))))
    for row in others:
        points = np.tile(row, (mesh[0].size, 1))
        points[:, pair] = np.column_stack([axis.ravel() for axis in mesh])
        probabilities += ClassTask.of(classes_of(model)).forecast(model, model.values(points)) / len(others)
    surfaces = probabilities.T.reshape(-1, *mesh[0].shape)

    if len(surfaces) == 2:
        negative, positive = classes_of(model).order
        shades = LinearSegmentedColormap.from_list("classes", [colours[negative], "white", colours[positive]])
        image = ax.contourf(*mesh, surfaces[positive], np.linspace(0, 1, 21), cmap=shades, alpha=0.6, zorder=1)
        kind = "probability" if model.rule.has_probabilities else "score"
        ax.figure.colorbar(image, ax=ax, label=f"{kind} of {literal(classes_of(model).labels[positive])}")
        if surfaces[1].min() < 0.5 < surfaces[1].max():
            ax.contour(*mesh, surfaces[1], [0.5], colors="black", linewidths=1)
        return
    for code, label in enumerate(classes_of(model).labels):
        lead = surfaces[code] - np.delete(surfaces, code, axis=0).max(axis=0)
        if lead.max() > 0:
            ax.contourf(*mesh, lead, [0, np.inf], colors=[colours[code]], alpha=0.25, zorder=1)
        ax.plot([], [], "s", color=colours[code], label=f"class {literal(label)}")
