"""The report on a predictive distribution of the number of successes."""

from functools import partial

from kofn.core.column_formats import Row
from kofn.core.table import Table
from kofn.core.text import format_level, pluralise
from kofn.distributions.binomial import Binomial
from kofn.distributions.predictive import Predictive
from kofn.engine.summary_options import DEFAULT_LEVEL, Bounds, SummaryOptions
from kofn.numerics.arrays import Ints
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.rendering.report import Fact, Report
from kofn.rendering.units import Units
from kofn.reports.charts.counts import build_count_chart, format_predictive_title
from kofn.reports.formatting import format_expected_count
from kofn.reports.thresholds import describe_rate_bounds, format_threshold_probability

_EXACT_COLUMNS = (
    Column("Successes", "k", "A possible number of successes."),
    Column("Probability", "probability", "The probability of exactly that many.", unit="rate"),
)
_SIMULATED_COLUMN = Column(
    "Simulated", "simulated", "Its share of the simulated experiments.", unit="rate"
)


def build_prediction_report(
    predictive: Predictive,
    level: float = DEFAULT_LEVEL,
    bounds: Bounds | None = None,
    draws: Ints | None = None,
) -> Report:
    """Build the report on `predictive`.

    Its table has a row for each count or, if there are too many trials, one row of summary.

    Args:
        predictive: The distribution of the count.
        level: The minimum probability of the prediction interval.
        bounds: A range of counts whose probability is stated and shaded.
        draws: Simulated counts, whose relative frequencies are shown beside the probabilities.
    """
    if predictive.n <= predictive._compute_max_table_trials():
        table = build_count_table(predictive, draws)
    else:
        table = _build_summary_table(predictive, level, bounds)
    has_known_rate = isinstance(predictive, Binomial)
    return Report(
        title=format_predictive_title(predictive),
        table=table,
        build_figure=partial(build_count_chart, predictive, draws, bounds),
        build_sketch=partial(build_count_chart, predictive),
        build_sentences=partial(_build_sentences, predictive, level, bounds),
        facts=[] if has_known_rate else [Fact("Rate", str(predictive._rate_distribution))],
    )


def build_count_table(predictive: Predictive, draws: Ints | None = None) -> Table:
    """Build a display table of each count's probability, and its frequency in any `draws`."""
    columns = _EXACT_COLUMNS if draws is None else (*_EXACT_COLUMNS, _SIMULATED_COLUMN)
    return DisplayTable(predictive._build_table(draws), *columns)


def describe_prediction(predictive: Predictive, level: float, rate_clause: str = "") -> str:
    """Describe the mean, sd and interval of the count. `rate_clause` follows the trials.

    >>> describe_prediction(Binomial(20, 0.5), 0.95)
    'about 10 successes in 20 trials (sd 2.2), and 6 to 14 with at least 95% probability'
    """
    mean = format_expected_count(predictive.mean())
    lower, upper = predictive.interval(level)
    noun = "success" if mean == "1" else "successes"
    text = f"{mean} {noun} in {pluralise(predictive.n, 'trial')}{rate_clause}"
    if not predictive.var():
        return f"exactly {text}"
    interval = f"{lower:,} to {upper:,}" if lower < upper else f"exactly {lower:,}"
    sd = format_expected_count(predictive.std())
    return f"about {text} (sd {sd}), and {interval} with at least {format_level(level)} probability"


def _build_sentences(
    predictive: Predictive, level: float, bounds: Bounds | None, units: Units
) -> list[str]:
    """State the probability of any `bounds`, and then the expected count."""
    rate_clause = ""
    if isinstance(predictive, Binomial):
        rate_clause = f" at p = {units.format_exact(predictive.p)}"
    expectation = f"Expect {describe_prediction(predictive, level, rate_clause)}."
    if not bounds:
        return [expectation]
    probability = format_threshold_probability(predictive, SummaryOptions(bounds=bounds), units)
    event = describe_rate_bounds(bounds)  # the default units leave counts unscaled
    return [f"The probability that the count is {event} is {probability}.", expectation]


def _build_summary_table(predictive: Predictive, level: float, bounds: Bounds | None) -> Table:
    """Build one row with the mean and the interval, for counts that are too many to list."""
    lower, upper = predictive.interval(level)
    row = {"mean": predictive.mean(), "lower": lower, "upper": upper}
    if bounds:
        row["prob"] = predictive._compute_probability(bounds)
    table = Table._from_rows([row], formats={"mean": _format_mean_cell})
    return DisplayTable(
        table._with_provenance(predictive._provenance),
        Column("Expected", "mean", "The mean number of successes."),
        Column(f"{format_level(level)} interval", ("lower", "upper"), "Where most counts fall."),
    )


def _format_mean_cell(mean: float, _row: Row) -> str:
    return format_expected_count(mean)
