"""The report on the sample size for a target interval width."""

from functools import partial

import numpy as np

from kofn.core.column_formats import make_number_formats
from kofn.core.table import Table
from kofn.core.text import format_level, pluralise
from kofn.distributions.base import Distribution
from kofn.engine.summary_options import DEFAULT_LEVEL
from kofn.planning.limits import check_planning_prior
from kofn.planning.precision import find_min_trials
from kofn.planning.width_curve import compute_width_curve
from kofn.rendering.chart import Chart, Curve, Dots, ReferenceLine
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.rendering.report import Fact, Report
from kofn.rendering.units import Units
from kofn.reports.plans.sentences import append_duration, make_size_fact
from kofn.reports.plans.tables import make_duration_cells


def build_width_report(
    width: float, prior: object, level: float = DEFAULT_LEVEL, per_day: float | None = None
) -> Report:
    """Build the report on the fewest trials whose interval at `level` has an expected `width`."""
    distribution = check_planning_prior(prior)
    n, expected_width = find_min_trials(width, distribution, level)
    row = {"n": n, "width": expected_width, "level": level} | make_duration_cells(n, per_day)
    description = "The width from end to end, averaged over the results that the prior expects."
    return Report(
        title=f"A study of {pluralise(n, 'trial')}",
        table=DisplayTable(
            Table._from_rows([row], formats=make_number_formats("width", digits=3)),
            Column("Trials", "n", "The size of the study."),
            Column("Expected width", "width", description, unit="difference", thresholds=[width]),
        ),
        build_figure=partial(_build_chart, distribution, level, n, expected_width, width),
        build_sentences=partial(_build_sentences, n, width, level, per_day),
        subject=[make_size_fact(f"{n:,}", n, per_day)],
        facts=[Fact("Prior", str(distribution))],
    )


def _build_sentences(
    n: int, target_width: float, level: float, per_day: float | None, units: Units
) -> list[str]:
    """State the size and any duration."""
    width = units.format_exact_difference(target_width) + units.difference_suffix
    sentence = (
        f"It takes {pluralise(n, 'trial')} to expect a {format_level(level)} interval no wider "
        f"than {width}."
    )
    return [append_duration(sentence, n, per_day)]


def _build_chart(
    prior: Distribution, level: float, n: int, width_at_n: float, target_width: float
) -> Chart:
    """Build a chart of the expected width against the size, with `n` and the target marked."""
    marks = (
        Curve(*compute_width_curve(prior, level, n, width_at_n)),
        ReferenceLine(target_width, label="wanted width", horizontal=True),
        Dots(np.array([n]), np.array([width_at_n]), label=f"n = {n:,}"),
    )
    return Chart(
        marks,
        title=f"Expected width of the {format_level(level)} interval",
        x_label="Trials n",
        y_label="Width",
        integer_x_ticks=True,
        y_quantity="difference",
    )
