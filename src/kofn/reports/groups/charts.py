"""The figure of a table of groups: a forest of their intervals."""

import numpy as np

from kofn.core.text import format_level
from kofn.distributions.base import Distribution
from kofn.inference.group_findings import (
    compute_estimate_shifts,
    find_prior_pulled_rows,
    find_threshold_crossings,
)
from kofn.inference.group_table import GroupTable
from kofn.inference.shrink import Shrinkage
from kofn.numerics.arrays import Floats
from kofn.rendering.chart import Chart, Curve, Forest
from kofn.reports.charts.densities import make_threshold_lines
from kofn.reports.groups.names import select_name_columns
from kofn.reports.intervals import format_interval_name

_MIN_VISIBLE_SHIFT = 0.25  # sds from an estimate to its observed rate; nearer markers overlap
_POPULATION_LEVEL = 0.99  # the probability under the drawn part of a population's density
_POPULATION_SAMPLE_COUNT = 200  # a curve looks smooth at a slide's size


def build_group_chart(table: GroupTable) -> Chart:
    """Build a forest with a row for each row of `table`, over the population if there is one."""
    results, options = table._result_columns, table._summary_options
    population = _make_population_curve(table.population) if isinstance(table, Shrinkage) else None
    is_shrunken = population is not None
    label = f"estimate and {format_interval_name(options)}"
    name_columns = select_name_columns(table._counts).values() if table._counts.labels else ()
    forest = Forest(
        results["mean"],
        results["lower"],
        results["upper"],
        labels=tuple(column.repeat(table._rows_per_group) for column in name_columns),
        categories=results.get("prior", results.get("verdict")),
        observed=results["observed"] if is_shrunken or _has_visible_shift(table) else None,
        label=label,
        population=population,
    )
    return Chart(
        (forest, *make_threshold_lines(options.bounds)),
        title=f"Each group's {'shrunken ' if is_shrunken else ''}{label}",
        subtitle=_format_subtitle(table),
        x_label="Rate",
        x_quantity="rate",
    )


def _has_visible_shift(table: GroupTable) -> bool:
    """Return whether the default prior or a design effect moves a mean off its observed rate."""
    if len(find_prior_pulled_rows(table)):
        return True
    results = table._result_columns
    if "design_effect" not in results:
        return False
    return bool((compute_estimate_shifts(table) > _MIN_VISIBLE_SHIFT * results["sd"]).any())


def _format_subtitle(table: GroupTable) -> str:
    """Explain decided rows whose interval crosses the threshold, or return "" if there are none."""
    certainty = table._summary_options.certainty
    if not certainty:
        return ""
    if (table._result_columns["verdict"][find_threshold_crossings(table)] == "undecided").all():
        return ""
    return (
        f"with verdicts at {format_level(certainty)} certainty, which lets a bar's tip cross the "
        "line"
    )


def _make_population_curve(population: Distribution) -> Curve:
    """Sample the density of `population` over its central range."""
    lower, upper = population.interval(_POPULATION_LEVEL)
    margin = (upper - lower) / 10  # extends the curve to 0 or 1 if that is near
    start, stop = max(lower - margin, 0), min(upper + margin, 1)
    # The two ends are dropped, since the density may be infinite at 0 or 1.
    rates: Floats = np.linspace(start, stop, _POPULATION_SAMPLE_COUNT)[1:-1]
    return Curve(rates, population.pdf(rates), label="population")
