"""The look that all figures share, and how they become files."""

import io
import logging
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager, suppress
from functools import cache, wraps
from typing import Any, NamedTuple, ParamSpec

import matplotlib.style
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font, StyleFlags
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import StrMethodFormatter

from ral_ray.errors import UserError
from ral_ray.reporting.arms import Arm
from ral_ray.reporting.results import Results
from ral_ray.reporting.wording import printable

PAGE_WIDTH = 6.75  # inches: the text width of a two-column paper
LABELS_AXIS = "Labelled texts"
PLAIN_NUMBERS = "{x:,g}"
GUIDE: dict[str, Any] = {"color": "0.45", "linestyle": (0, (1, 2)), "linewidth": 1.1}

_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d62728", "#8e44ad", "#56b4e9", "#8c564b", "#e377c2", "#9a9a00"]
_FONT = "DejaVu Sans"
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
}

Palette = Mapping[str, dict[str, Any]]
P = ParamSpec("P")


class NothingToDraw(UserError):
    """The results have no data for a figure."""


class PaperFigure(Figure):
    """Keeps the style in which it was made, whoever saves or shows it."""

    pdf_font_type = 42  # TrueType, since publishers refuse Type 3 fonts

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with paper_style(), matplotlib.rc_context({"pdf.fonttype": self.pdf_font_type}):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """For notebooks."""
        self.savefig(png := io.BytesIO(), format="png", dpi=130)
        return png.getvalue()


@contextmanager
def paper_style() -> Iterator[None]:
    """Figures are drawn and rendered inside this, whatever the user's own matplotlib settings are."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")  # `_fonts_for` has said so
        yield


def in_paper_style(draw: Callable[P, PaperFigure]) -> Callable[P, PaperFigure]:
    """Also gives the figure's texts the installed fonts that their scripts need."""

    @wraps(draw)
    def styled(*arguments: P.args, **options: P.kwargs) -> PaperFigure:
        with paper_style():
            figure = draw(*arguments, **options)
            texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
            characters = {ord(each) for text in texts for each in text.get_text() if each.isprintable()}
            fonts = _fonts_for(frozenset(characters - _font(font_manager.findfont(_FONT)).characters))
        for text in texts:
            text.set_fontfamily([_FONT, *(font.family for font in fonts)])
        if not all(font.is_truetype for font in fonts):
            figure.pdf_font_type = 3  # matplotlib would embed them as TrueType, which makes an invalid PDF
        return figure

    return styled


class _Font(NamedTuple):
    family: str
    characters: frozenset[int]
    is_truetype: bool


@cache
def _font(path: str) -> _Font:
    """It has no characters unless it is a regular font with outlines."""
    with suppress(OSError, RuntimeError):  # a damaged file
        font = FT2Font(path)
        if font.scalable and font.style_flags == StyleFlags.NORMAL and (table := font.get_sfnt_table("maxp")):
            return _Font(font.family_name, frozenset(font.get_charmap()), table["version"][0] == 1)
    return _Font("", frozenset(), False)


@cache
def _fonts_for(missing: frozenset[int]) -> list[_Font]:
    fonts: list[_Font] = []
    # Matplotlib's own list is cached, and lacks the fonts that were installed later.
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: ("Sans" not in path, not path.endswith("Regular.ttf"), path)):
        if missing and missing & (font := _font(path)).characters:
            font_manager.fontManager.addfont(path)
            fonts.append(font)
            missing -= font.characters
    if missing:
        logging.getLogger("ral_ray").warning(
            "No installed font has %s, so figures show boxes. Install one, such as Noto, and report again",
            " ".join(map(chr, sorted(missing)[:5])),
        )
    return fonts


def require(data: Sized, what: str) -> None:
    if not len(data):
        raise NothingToDraw(f"the results have no {what}")


def palette_of(results: Results) -> Palette:
    """Unfinished strategies get a colour too, so that resuming a run recolours nothing."""
    return make_palette(results.trials["strategy"])


def palette_by_title(results: Results, arms: list[Arm]) -> Palette:
    """For a panel that shows all of a dataset's settings."""
    titles = [arm.title for arm in arms]
    palette = make_palette(titles) if any(arm.setting for arm in arms) else palette_of(results)
    return {title: palette[title] for title in titles}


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


def panels(
    title: str, count: int = 1, columns: int = 2, height: float = 2.4
) -> tuple[PaperFigure, list[Axes]]:
    """A titled figure with `count` panels in reading order: a page wide, or less for a single panel."""
    columns = min(columns, count)
    rows = -(-count // columns)
    width = PAGE_WIDTH if columns > 1 else 0.7 * PAGE_WIDTH
    figure = PaperFigure(figsize=(width, height * rows + 0.25), layout="constrained")
    figure.suptitle(short(title, 60))  # not bold: embedding a second font would make each PDF twice as slow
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


def heading(*lines: str, length: int = 50) -> str:
    """A panel's title, with a line for each grid value."""
    return "\n".join(
        short(part, length)
        for line in lines
        for part in re.split(r", ?(?=[\w.]+=)| (?=\[[\w.]+=)", line)
        if part
    )


def short(name: str, length: int) -> str:
    """Cuts the middle, since variants of a name tend to differ at its ends."""
    name = printable(name)
    return name if len(name) <= length else f"{name[: length // 2]}…{name[1 - length // 2 :]}"


def render(figure: Figure) -> dict[str, bytes]:
    """The figure's files by suffix. They carry no date, so a rebuilt report has the same bytes."""
    png, pdf = io.BytesIO(), io.BytesIO()
    # Left on, the layout would be solved for each file, at the cost of an extra drawing each.
    if layout := figure.get_layout_engine():
        with paper_style():
            layout.execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(png, format="png", dpi=200)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
