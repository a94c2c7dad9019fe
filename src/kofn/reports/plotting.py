"""The public functions that draw several results in one figure: `plot` and `overlay`."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Unpack, cast

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_value
from kofn.core.result import Result
from kofn.distributions.coercion import prior
from kofn.engine.summary_options import SummaryOptions, Threshold
lazy from kofn.rendering.axis_ranges import build_aligned_grid
lazy from kofn.rendering.chart import MAX_PANELS, ChartGrid
lazy from kofn.rendering.figures.figure import draw_figure
lazy from kofn.reports.charts.layouts import check_item_count
lazy from kofn.reports.charts.overlays import MAX_OVERLAID_ITEMS, build_overlay
lazy from kofn.reports.dispatch import build_figure


def plot(
    *items: object,
    columns: int | None = None,
    titles: Sequence[str] | None = None,
    level: float = 0.95,
    hdi: bool = False,
    **threshold: Unpack[Threshold],
) -> Figure:
    """Draw each result in its own panel, or panels if its figure has several.

    Panels share their axes unless that would make one of them unreadably narrow or flat.

    Args:
        *items: Results, or anything that `prior` accepts. One list of them also works.
        columns: The number of grid columns. By default the grid is nearly square.
        titles: A title for each panel.
        level: The probability of the shaded intervals.
        hdi: Shade highest-density regions instead of equal-tailed intervals.
        **threshold: `above`, `at_least`, `below` or `at_most`: the range of rates to shade.

    >>> import kofn
    >>> len(plot(kofn.Likelihood(3, 4), kofn.Likelihood(300, 400)).axes)
    2
    """
    options = SummaryOptions.from_keywords(level, hdi, threshold)
    unpacked_items = _unpack_items(items)
    check_item_count(len(unpacked_items), MAX_PANELS)
    results = (item if isinstance(item, Result) else prior(item) for item in unpacked_items)
    charts = [
        chart
        for result in results
        for chart in ChartGrid.from_figure(build_figure(result, options)).charts
    ]
    check_item_count(len(charts), MAX_PANELS)
    if titles is not None:
        _check_name_count(titles, len(charts), "titles")
        charts = [
            copy.replace(chart, title=str(title), subtitle="")
            for chart, title in zip(charts, titles, strict=True)
        ]
    return cast("Figure", draw_figure(build_aligned_grid(charts, columns)))


def overlay(
    *items: object,
    labels: Sequence[str] | None = None,
    ax: Axes | None = None,
    level: float = 0.95,
    hdi: bool = False,
    **threshold: Unpack[Threshold],
) -> Axes:
    """Draw several distributions on one pair of axes, such as successive posteriors.

    Args:
        *items: Distributions of the rate, likelihoods (each scaled to a peak of 1) or predictive
            distributions, all of one kind. One list, or one mapping by label, also works.
        labels: A legend entry for each item. By default they name what differs between the items.
        ax: The axes to draw on. By default, those of a new figure.
        level: The probability of the shaded intervals.
        hdi: Shade the highest-density region of each distribution.
        **threshold: `above`, `at_least`, `below` or `at_most`: the range of rates to shade.

    >>> import kofn
    >>> steps = [kofn.Uniform().update(k, n) for k, n in [(3, 4), (30, 40)]]
    >>> overlay(*steps).get_ylabel()
    'Density'
    """
    if len(items) == 1 and isinstance(items[0], Mapping):
        labels = labels or list(map(str, items[0]))
        items = tuple(items[0].values())
    unpacked_items = _unpack_items(items)
    options = SummaryOptions.from_keywords(level, hdi, threshold)
    check_item_count(len(unpacked_items), MAX_OVERLAID_ITEMS)
    if labels is not None:
        _check_name_count(labels, len(unpacked_items), "labels")
    chart = build_overlay(unpacked_items, options, list(map(str, labels or ())))
    return cast("Axes", draw_figure(chart, ax))


def _unpack_items(items: Sequence[object]) -> Sequence[object]:
    """Return the elements of `items[0]` if it is the only item and a collection, else `items`."""
    match items:
        case [Iterable() as collection] if not isinstance(collection, str | Result):
            return list(collection)
    return items


def _check_name_count(names: Sequence[str], item_count: int, option_name: str) -> None:
    """Raise `InputError` unless `names` is a list of length `item_count`."""
    if isinstance(names, str) or len(names) != item_count:
        raise InputError(
            "shape-mismatch",
            t"{Option(option_name)} must be a list with one entry for each of the {item_count} "
            t"items, not {quote_value(names)}.",
            values=[item_count],
        )
