"""Figures as plain data, independent of any plotting library.

A mark is one graphical element of a chart. Marks with a `label` appear in the legend, and marks
with the same label share one entry.
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, Self

from numpy.typing import NDArray

from kofn.core import rounding, validation
from kofn.core.errors import InputError
from kofn.core.limits import check_size
from kofn.numerics.arrays import Floats
from kofn.rendering.units import PROPORTIONS, Units

type AxisRange = tuple[float, float]

type Role = Literal[
    "prior", "likelihood", "posterior", "exact", "simulated", "pass", "fail", "undecided"
]
VERDICTS: tuple[Role, ...] = ("pass", "fail", "undecided")

type MarkStyle = Role | int
"""The key to a mark's colour, line style and marker: its role, or its index in an overlay."""

type Quantity = Literal["number", "rate", "difference", "percent"]
"""What an axis measures. A "rate" or a "difference" follows the report's `Units`, and a "percent",
such as a lift, is always a percentage."""

MAX_PANELS = 36
"""Six by six is the largest grid that is readable on one screen."""

_MAX_SINGLE_ROW_PANELS = 3  # more would be too narrow on a page


class UnitAwareLabel(str):
    """A label or title that mentions a rate. Its string value is the text in proportions.

    Attributes:
        percent_text: The text in percentages.

    >>> label = UnitAwareLabel.from_formatter(lambda units: f"threshold {units.format_exact(0.8)}")
    >>> label, label.percent_text
    ('threshold 0.8', 'threshold 80%')
    """

    percent_text: str

    @classmethod
    def from_formatter(cls, format_label: Callable[[Units], str]) -> Self:
        """Create a label by calling `format_label` with each of the units."""
        label = cls(format_label(PROPORTIONS))
        label.percent_text = format_label(Units(percent=True))
        return label


@dataclass(frozen=True, eq=False)
class Series:
    """Points in ascending order of `x`. Sequences of numbers are converted to float arrays."""

    x: NDArray[Any]
    y: NDArray[Any]
    _: KW_ONLY
    label: str = ""
    style: MarkStyle = "posterior"

    def __post_init__(self) -> None:
        # `set_fields` would make the caller's arrays read-only.
        object.__setattr__(self, "x", validation.check_numbers(self.x, "x"))
        object.__setattr__(self, "y", validation.check_numbers(self.y, "y"))


@dataclass(frozen=True, eq=False)
class Curve(Series):
    """A line through the points. NaN leaves a gap, and infinity runs off the top of the chart."""


@dataclass(frozen=True, eq=False)
class Area(Series):
    """A filled region from zero up to the points, such as an interval under a density."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Masses(Series):
    """Probabilities `y` at the points `x`, drawn as stems or as `bars`.

    The bars of several series are drawn side by side, but a stem is always at its exact `x`. Bars
    become stems if they would be too thin to see, or would hide a curve.
    """

    bars: bool = False


@dataclass(frozen=True, eq=False)
class Dots(Series):
    """A marker at each point."""


@dataclass(frozen=True)
class ReferenceLine:
    """A line across the whole chart, such as a threshold. It is vertical unless `horizontal`."""

    position: float
    _: KW_ONLY
    label: str = ""
    horizontal: bool = False


@dataclass(frozen=True)
class Bands:
    """Full-height shading over each of the x `ranges`, which highlights point masses."""

    ranges: tuple[AxisRange, ...]
    _: KW_ONLY
    label: str = ""
    style: MarkStyle = "posterior"


@dataclass(frozen=True, eq=False)
class Forest:
    """A forest plot. All arrays have one value per row. Rows too many to label are sorted.

    Attributes:
        point: The point estimates.
        lower: The lower ends of the intervals.
        upper: The upper ends of the intervals.
        labels: Columns whose cells are joined to name each row. By default, rows count from 1.
        categories: Text, such as a verdict, that selects each row's colour and legend entry.
        observed: The observed rates, drawn as hollow markers. NaN omits one.
        label: The legend label of the intervals, if there are no `categories`.
        population: The density of the rates that the rows come from, shaded behind them.
        row_range: The rows to draw, if the forest is split over several axes. By default, all.
    """

    point: Floats
    lower: Floats
    upper: Floats
    _: KW_ONLY
    labels: tuple[NDArray[Any], ...] = ()
    categories: NDArray[Any] | None = None
    observed: Floats | None = None
    label: str = ""
    population: Series | None = None
    row_range: range | None = None


type Mark = Curve | Area | Masses | Dots | ReferenceLine | Bands | Forest


@dataclass(frozen=True, eq=False)
class Chart:
    """One pair of axes and the marks on it. Each `y` field mirrors the `x` field, unless listed.

    Attributes:
        subtitle: Smaller text under the title.
        x_range: The limits of the x axis. By default, the extent of the marks.
        y_range: By default, from zero to the highest finite value within `x_range`. Set it to cap
            an unbounded density.
        integer_x_ticks: Whether ticks are restricted to integers.
        x_quantity: What the x axis measures.
        percent: Whether rates are shown as percentages. `convert_units` sets it.

    >>> chart = Chart((Curve([0, 1], [0, 2]), Masses([0.5], [0.3])), y_label="Density")
    >>> len(chart.get_marks(Curve)), chart.has_mass_axis
    (1, True)
    """

    marks: tuple[Mark, ...]
    _: KW_ONLY
    title: str = ""
    subtitle: str = ""
    x_label: str = ""
    y_label: str = ""
    x_range: AxisRange | None = None
    y_range: AxisRange | None = None
    integer_x_ticks: bool = False
    integer_y_ticks: bool = False
    x_quantity: Quantity = "number"
    y_quantity: Quantity = "number"
    percent: bool = False

    def convert_units(self, units: Units) -> Chart:
        """Return the chart with its tick labels and each `UnitAwareLabel` in `units`.

        The data are unchanged.
        """
        if self.percent or not units.percent:
            return self
        marks = (replace(mark, label=_get_percent_text(mark.label)) for mark in self.marks)
        return replace(
            self,
            marks=tuple(marks),
            title=_get_percent_text(self.title),
            subtitle=_get_percent_text(self.subtitle),
            x_label=_get_percent_text(self.x_label, self.x_quantity),
            y_label=_get_percent_text(self.y_label, self.y_quantity),
            percent=True,
        )

    def format_tick(self, quantity: Quantity, value: float, span: float) -> str:
        """Format the tick at `value`, on an axis of `quantity` whose range has length `span`."""
        if quantity == "percent" or (self.percent and quantity != "number"):
            suffix = "" if quantity == "difference" else "%"
            return rounding.format_tick(100 * value, 100 * span) + suffix
        return rounding.format_tick(value, span)

    def get_marks[M](self, mark_type: type[M]) -> list[M]:
        """Return the marks that are instances of `mark_type`, in order."""
        return [mark for mark in self.marks if isinstance(mark, mark_type)]

    @property
    def has_mass_axis(self) -> bool:
        """Whether point masses need a second y axis, because the first one measures density."""
        return bool(self.get_marks(Masses) and self.get_marks(Curve))


@dataclass(frozen=True, eq=False)
class ChartGrid:
    """Charts in a grid, in row-major order. `columns=None` selects the shape automatically.

    >>> ChartGrid((Chart(()),) * 6).shape
    (2, 3)
    """

    charts: tuple[Chart, ...]
    _: KW_ONLY
    title: str = ""
    columns: int | None = None
    share_x: bool = False
    share_y: bool = False

    def __post_init__(self) -> None:
        if not self.charts:
            raise InputError("no-figure", "A figure needs at least one panel, but none was given.")
        advice = "Give fewer items, or make several figures."
        check_size("The figure", len(self.charts), MAX_PANELS, "panels", advice=advice)
        if self.columns is not None and validation.check_count(self.columns, "columns") == 0:
            advice = " Omit it to select the grid automatically."
            raise validation.make_range_error("columns", "at least 1", 0, advice)

    @classmethod
    def from_figure(cls, spec: FigureSpec) -> ChartGrid:
        """Return a grid unchanged, or a single chart as a grid with one panel."""
        return spec if isinstance(spec, ChartGrid) else cls((spec,))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns. By default, a few charts form a row; more, a square."""
        chart_count = len(self.charts)
        default_column_count = chart_count
        if chart_count > _MAX_SINGLE_ROW_PANELS:
            default_column_count = math.ceil(math.sqrt(chart_count))
        column_count = min(chart_count, int(self.columns or default_column_count))
        return math.ceil(chart_count / column_count), column_count


type FigureSpec = Chart | ChartGrid


def _get_percent_text(label: str, quantity: Quantity = "number") -> str:
    """Return `label` in percentages, with the unit appended if it labels a difference."""
    text = label.percent_text if isinstance(label, UnitAwareLabel) else label
    return f"{text} (points)".strip() if quantity == "difference" else text
