"""Rendering of charts as matplotlib figures and images. Only `draw_figure` uses pyplot."""

import copy
import io
import math
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

lazy import matplotlib
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.transforms import blended_transform_factory

from kofn.core.errors import InputError
from kofn.core.messages import Option
from kofn.core.validation import make_type_error
from kofn.rendering.chart import Chart, ChartGrid, FigureSpec, Forest
from kofn.rendering.figures.warnings import MissingGlyphWarning
from kofn.rendering.units import PROPORTIONS, Units
lazy from kofn.rendering.figures import fonts, forest, layout
lazy from kofn.rendering.figures.pyplot_figure import create_pyplot_figure

type ImageFormat = Literal["png", "svg", "pdf"]

_CSS_PIXELS_PER_INCH = 96
_PAGE_DPI = 216  # a single chart is then 1,500 pixels wide
_SLIDE_DPI = 144  # a slide is then 1,920 pixels wide
_SCREEN_FONT_SIZE = 10.5  # in points: 14 CSS pixels

_SLIDE_FONT_SIZES = (24, 20, 18, 16, 14, 12, 10)
"""In points, for a grid with one column, two columns, and so on."""

_MAX_SLIDE_FOREST_ROWS = 18  # more rows continue in another column, so that labels stay large
_MAX_SLIDE_FOREST_COLUMNS = 3  # more would leave the intervals too little width
_MAX_PRINTED_FOREST_ROWS = 40  # one page of A4 or Letter

_SAVE_RC_PARAMS: frozendict[str, Any] = frozendict(
    {
        "savefig.bbox": "standard",  # keeps the size of the figure
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "svg.fonttype": "none",  # text stays searchable, and the viewer supplies missing glyphs
    }
)
_RC_PARAMS_LOCK = threading.RLock()
_REUSABLE_FIGURES: list[Figure] = []  # guarded by `_RC_PARAMS_LOCK` when popping


def draw_figure(spec: FigureSpec, ax: Axes | None = None) -> Any:
    """Draw `spec` on `ax`, or on a new pyplot figure.

    Returns:
        The `Axes` of a `Chart`, or the `Figure` of a `ChartGrid`.
    """
    if ax is None:
        figure = layout.draw_grid(create_pyplot_figure(), ChartGrid.from_figure(spec))
        _warn_on_missing_glyphs(figure)
        return figure if isinstance(spec, ChartGrid) else figure.axes[0]
    if isinstance(spec, ChartGrid):
        raise InputError(
            "conflicting-options",
            t"A grid of panels can't be drawn on one Axes. Omit {Option('ax')}.",
        )
    if not isinstance(ax, Axes):
        raise make_type_error("ax", "one matplotlib Axes, as from `plt.subplots()`", ax)
    layout.draw_on_axes(spec, ax)
    _warn_on_missing_glyphs(ax)
    return ax


def build_figure(spec: FigureSpec, medium: layout.Medium = "page") -> Figure:
    """Build a figure that pyplot doesn't manage. For a "phone", charts form a single column."""
    return layout.draw_grid(Figure(), ChartGrid.from_figure(spec), medium)


def build_slide(spec: FigureSpec) -> Figure:
    """Build a 16:9 figure, in the largest font that its panels allow."""
    grid = _split_forest_into_columns(ChartGrid.from_figure(spec))
    row_count, column_count = grid.shape
    # A slide is wider than it is high, so several rows count as one more than their number.
    panels_across = max(column_count, row_count + 1 if row_count > 1 else 1)
    font_size = _SLIDE_FONT_SIZES[min(panels_across, len(_SLIDE_FONT_SIZES)) - 1]
    title_sizes = {"axes.titlesize": 1.05 * font_size, "figure.titlesize": _SLIDE_FONT_SIZES[0]}
    with _override_rc_params(_make_font_rc_params(font_size) | title_sizes):
        return build_figure(_remove_repeated_axis_labels(grid), "slide")


def render_image(
    spec: FigureSpec,
    image_format: ImageFormat,
    *,
    units: Units = PROPORTIONS,
    title: str = "",
    slide: bool = False,
) -> bytes:
    """Return the contents of an image file, with `title` added to the charts' own titles.

    Warns:
        MissingGlyphWarning: If a PNG or PDF has characters that no installed font covers.

    >>> render_image(Chart(()), "pdf")[:4]
    b'%PDF'
    """
    grid = _apply_display_options(spec, units, title)
    figure = build_slide(grid) if slide else build_figure(grid)
    if image_format == "svg":
        return _render_svg_element(figure).encode()
    buffer = io.BytesIO()
    figure.set_dpi(_SLIDE_DPI if slide else _PAGE_DPI)
    _save_figure(figure, buffer, image_format)
    _warn_on_missing_glyphs(figure)
    return buffer.getvalue()


def render_inline_svg(spec: FigureSpec, *, units: Units = PROPORTIONS, narrow: bool = False) -> str:
    """Return `<svg>` markup for an HTML page, or for a `narrow` screen.

    Unless `narrow`, a tall forest plot is split into one element for each printed page.
    """
    grid = _apply_display_options(spec, units, title="")
    if narrow:
        return _render_svg_element(build_figure(grid, "phone"))
    row_count = max(map(forest.count_labelled_rows, grid.charts))
    page_count = max(math.ceil(row_count / _MAX_PRINTED_FOREST_ROWS), 1)
    pages = zip(*(forest.split_chart(chart, page_count) for chart in grid.charts), strict=True)
    figures = (build_figure(copy.replace(grid, charts=charts)) for charts in pages)
    return "".join(map(_render_svg_element, figures))


def render_quick_svg(chart: Chart, *, width: float = 720, height: float = 420) -> str:
    """Return an `<svg>` element of `width` by `height` CSS pixels, fast enough to animate.

    This is thread-safe. The font size is fixed: to enlarge it, request fewer pixels and scale
    the element.

    >>> render_quick_svg(Chart((), title="7 of 10")).count(">7 of 10</text>")
    1
    """
    with _override_rc_params(_make_font_rc_params(_SCREEN_FONT_SIZE)):
        figure = _acquire_empty_figure()
        figure.set_size_inches(width / _CSS_PIXELS_PER_INCH, height / _CSS_PIXELS_PER_INCH)
        layout.draw_on_axes(chart, figure.axes[0])
        _pin_axis_labels(figure.axes[0])
        svg = _render_svg_element(figure)
    if not (chart.has_mass_axis or chart.get_marks(Forest)):  # these restyle the ticks
        _REUSABLE_FIGURES.append(figure)
    return svg


def _apply_display_options(spec: FigureSpec, units: Units, title: str) -> ChartGrid:
    """Convert `spec` to `units` and add `title`. A single chart's title joins its subtitle."""
    grid = ChartGrid.from_figure(spec)
    charts = tuple(chart.convert_units(units) for chart in grid.charts)
    chart = charts[0]
    if title and len(charts) == 1 and forest.count_labelled_rows(chart) <= _MAX_SLIDE_FOREST_ROWS:
        subtitle = ", ".join(text for text in (chart.title, chart.subtitle) if text)
        return copy.replace(grid, charts=(copy.replace(chart, title=title, subtitle=subtitle),))
    return copy.replace(grid, charts=charts, title=title or grid.title)


def _split_forest_into_columns(grid: ChartGrid) -> ChartGrid:
    """Split a single forest plot that is too tall for a slide. Other grids are unchanged."""
    chart = grid.charts[0]
    column_count = math.ceil(forest.count_labelled_rows(chart) / _MAX_SLIDE_FOREST_ROWS)
    if len(grid.charts) > 1 or column_count <= 1:
        return grid
    untitled_chart = copy.replace(chart, title="", subtitle="")
    parts = forest.split_chart(untitled_chart, min(column_count, _MAX_SLIDE_FOREST_COLUMNS))
    return ChartGrid(tuple(parts), title=grid.title or chart.title)


def _remove_repeated_axis_labels(grid: ChartGrid) -> ChartGrid:
    """Remove each x label that the panel below repeats, and each y label that the left one has."""
    _, column_count = grid.shape
    charts = []
    for index, chart in enumerate(grid.charts):
        index_below = index + column_count
        if index_below < len(grid.charts) and grid.charts[index_below].x_label == chart.x_label:
            chart = copy.replace(chart, x_label="")
        if index % column_count and grid.charts[index - 1].y_label == chart.y_label:
            chart = copy.replace(chart, y_label="")
        charts.append(chart)
    return copy.replace(grid, charts=tuple(charts))


def _warn_on_missing_glyphs(artist: Figure | Axes) -> None:
    """Emit one `MissingGlyphWarning`, attributed to kofn's caller, if any text shows boxes."""
    if characters := fonts.find_missing_characters(artist):
        package_directory = str(Path(__file__).parents[2])
        warnings.warn(MissingGlyphWarning(characters), skip_file_prefixes=(package_directory,))


def _acquire_empty_figure() -> Figure:
    """Return a figure filled by one empty `Axes`.

    A used figure is cleared if there is one, since creating ticks takes a third of a draw.
    """
    if not _REUSABLE_FIGURES:
        figure = Figure()
        figure.set_layout_engine("none")
        figure.add_axes((0, 0, 1, 1))
        return figure
    figure = _REUSABLE_FIGURES.pop()
    (ax,) = figure.axes
    for artist in [*ax.lines, *ax.collections, *ax.texts, ax.get_legend()]:
        if artist is not None:
            artist.remove()
    ax.set(title="", position=(0, 0, 1, 1))
    for text in (ax.title, ax.xaxis.label, ax.yaxis.label):  # these may have fallback fonts
        text.set_fontfamily(matplotlib.rcParams["font.family"])
    return figure


def _pin_axis_labels(ax: Axes) -> None:
    """Fix the axis labels at the figure's edges, which avoids measuring the ticks at each draw."""
    inches = ax.figure.dpi_scale_trans
    inset = fonts.LINE_HEIGHT * _SCREEN_FONT_SIZE / layout.POINTS_PER_INCH
    ax.xaxis.set_label_coords(0.5, inset, blended_transform_factory(ax.transAxes, inches))
    ax.yaxis.set_label_coords(inset, 0.5, blended_transform_factory(inches, ax.transAxes))


def _make_font_rc_params(font_size: float) -> dict[str, Any]:
    """Return rc parameters that replace the user's font sizes with `font_size`."""
    names = "font.size", "axes.labelsize", "xtick.labelsize", "ytick.labelsize", "legend.fontsize"
    return dict.fromkeys(names, font_size) | {"axes.titlesize": "large"}


@contextmanager
def _override_rc_params(rc_params: Mapping[Any, Any]) -> Iterator[None]:
    """Set matplotlib's global `rc_params` for the block, which one thread enters at a time."""
    with _RC_PARAMS_LOCK, matplotlib.rc_context(dict(rc_params)):
        yield


def _save_figure(figure: Figure, file: IO[Any], image_format: ImageFormat, **options: Any) -> None:
    """Write `figure` regardless of the user's `savefig` settings. `options` go to `savefig`."""
    # SVG ids are hashes. Salting them by size keeps two layouts of a figure distinct in one page.
    salt = str(figure.get_size_inches())
    rc_params = {**_SAVE_RC_PARAMS, "savefig.format": image_format, "svg.hashsalt": salt}
    with _override_rc_params(rc_params):
        if engine := figure.get_layout_engine():  # savefig would spend a whole extra draw on it
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(file, dpi=figure.dpi, **options)


def _render_svg_element(figure: Figure) -> str:
    """Return `figure` as an `<svg>` element, without an XML prolog or metadata."""
    buffer = io.StringIO()
    empty_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    _save_figure(figure, buffer, "svg", metadata=empty_metadata)
    document = buffer.getvalue()
    return document[document.index("<svg") :]
