"""The look that all figures share, and how they become files."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import StrMethodFormatter

from ral_ray.reporting.cells import printable

PAGE_WIDTH = 6.75  # inches: the text width of a two-column paper
LABELS_AXIS = "Labelled texts"
PLAIN_NUMBERS = "{x:,g}"
GUIDE: dict[str, Any] = {"color": "0.45", "linestyle": (0, (1, 2)), "linewidth": 1.1}

_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d62728", "#8e44ad", "#56b4e9", "#8c564b", "#e377c2", "#9a9a00"]
_MARKERS = "os^vPX<>ph"
_SETTINGS = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "lines.linewidth": 1.3,
    "figure.constrained_layout.wspace": 0.06,
    "figure.constrained_layout.hspace": 0.06,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1.2,
    "axes.formatter.useoffset": False,
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}

Palette = Mapping[str, dict[str, Any]]


@contextmanager
def paper_style() -> Iterator[None]:
    """Figures are drawn and rendered inside this, whatever the user's own matplotlib settings are."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # The page has each name in full, in the browser's fonts.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


def make_palette(strategies: Iterable[str]) -> Palette:
    """Line properties by strategy: `random` is black, and dashes tell apart those that share a colour."""
    palette: dict[str, dict[str, Any]] = {"random": {"color": "black", "linestyle": dashes(0)}}
    for index, strategy in enumerate(sorted(set(strategies) - set(palette))):
        lap, colour = divmod(index, len(_COLOURS))
        palette[strategy] = {"color": _COLOURS[colour], "linestyle": dashes(lap)}
    return palette


def dashes(index: int) -> str | tuple[int, tuple[float, ...]]:
    """Solid, dashed, then a dash with ever more dots."""
    return (0, (4, 1.5, *(1, 1.5) * (index - 1))) if index else "solid"


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def panels(dataset: str, count: int = 1, columns: int = 2, height: float = 2.4) -> tuple[Figure, list[Axes]]:
    """A titled figure with `count` panels in reading order: a page wide, or less for a single panel."""
    columns = min(columns, count)
    rows = -(-count // columns)
    width = PAGE_WIDTH if columns > 1 else 0.7 * PAGE_WIDTH
    figure = Figure(figsize=(width, height * rows + 0.25), layout="constrained")
    figure.suptitle(short(dataset, 60), fontweight="bold")
    all_axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in all_axes:
        axes.xaxis.set_major_formatter(StrMethodFormatter(PLAIN_NUMBERS))
        axes.locator_params(axis="x", nbins=5, integer=True, min_n_ticks=1)
    return figure, all_axes


def same_scale(all_axes: list[Axes]) -> None:
    for axes in all_axes:
        for other in all_axes:
            axes.update_datalim(other.dataLim.get_points(), updatex=False)
        axes.autoscale_view()


def add_legend(figure: Figure, entries: Mapping[str, dict[str, Any]]) -> None:
    """A legend under the panels, from line properties by name. The figure grows to hold it."""
    names = [textwrap.fill(printable(name), 40) for name in entries]
    lines = [name.split("\n") for name in names]
    inches = np.array([0.52 + 0.065 * max(map(len, entry)) for entry in lines])  # handle, gaps and letters
    for rows in range(1, len(names) + 1):
        columns = np.array_split(np.arange(len(names)), -(-len(names) // rows))
        if sum(inches[column].max() for column in columns) <= figure.get_figwidth():
            break
    handles = [Line2D([], [], **properties) for properties in entries.values()]
    figure.legend(handles, names, loc="outside lower center", ncols=len(columns))
    tallest = max(sum(len(lines[entry]) for entry in column) for column in columns)
    figure.set_figheight(figure.get_figheight() + 0.17 * tallest)


def short(name: str, length: int) -> str:
    """Cuts the middle, since variants of a name tend to differ at its ends."""
    name = printable(name)
    return name if len(name) <= length else f"{name[: length // 2]}…{name[1 - length // 2 :]}"


def render(figure: Figure) -> dict[str, bytes]:
    """The figure's files by suffix. They carry no date, so a rebuilt report has the same bytes."""
    png, pdf = io.BytesIO(), io.BytesIO()
    # Left on, the layout would be solved for each file, at the cost of an extra drawing each.
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(png, format="png", dpi=200)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
