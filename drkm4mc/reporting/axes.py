"""What the plots share. matplotlib is loaded only once something is drawn."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Plot = Callable[..., "Axes"]  # draws on the axes given as `ax`

_LONGEST_LABEL = 28


def new_axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def literal(text: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's text, kept from being read as a formula and cut to a length that fits."""
    shown = str(text)
    if len(shown) > longest:
        shown = shown[: longest - 1] + "…"
    return shown.replace("$", r"\$")


def png(plot: Plot, inches: tuple[float, float] = (6.4, 4.8)) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=inches, dpi=120, layout="constrained")
    plot(ax=figure.subplots())
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()
