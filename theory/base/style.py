"""One publication style. Series differ in dash or marker as well as colour, for greyscale.

Matplotlib takes long to load, so importing this module does not load it: drawing does.
"""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from cycler import cycler

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
else:
    Axes = Colormap = object

COLOURS = ["#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777"]
DASHES: list[Any] = [
    "-",
    "--",
    "-.",
    ":",
    (0, (5, 1, 1, 1, 1, 1)),
    (0, (8, 2)),
    (0, (2, 2)),
    (0, (1, 3)),
]
MARKERS = "os^Dv<>P"
TEXT_WIDTH = 6.5  # inches

SETTINGS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS) + cycler(linestyle=DASHES),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "errorbar.capsize": 1.5,
    "figure.constrained_layout.use": True,
    "figure.figsize": (4.5, 3.2),
    "font.family": "STIXGeneral",
    "font.size": 9,
    "image.cmap": "gray",
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "mathtext.fontset": "stix",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}


def publication() -> AbstractContextManager[None]:
    import matplotlib

    return matplotlib.rc_context(SETTINGS)


def panels(columns: int = 1, rows: int = 1, height: float = 2.6, **options: Any) -> Any:
    """A figure as wide as a page of text, and its axes. `height` is that of one row."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(TEXT_WIDTH if columns > 1 else 4.5, height * rows))
    return figure, figure.subplots(rows, columns, **options)


def line(series: int) -> dict[str, Any]:
    """Keyword arguments that draw series number `series` as a line."""
    return {"color": COLOURS[series % 8], "linestyle": DASHES[series % 8]}


def points(series: int) -> dict[str, Any]:
    """Keyword arguments that draw series number `series` as open markers."""
    return {
        "color": COLOURS[series % 8],
        "marker": MARKERS[series % 8],
        "markerfacecolor": "white",
        "markeredgewidth": 0.8,
        "linestyle": "none",
    }


def success_colours() -> Colormap:
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("success", ["#5b7f9b", "#ffffff"])


def literal(text: str) -> str:
    """A user's text, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def new_axes() -> Axes:
    """On a figure that pyplot knows, and so can show."""
    import matplotlib.pyplot as plt

    return plt.subplots()[1]
