"""The report on a `Comparison`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from kofn.core.limits import get_work_limit
from kofn.core.table import Table
from kofn.core.text import join_with_and
from kofn.distributions.base import Posterior
from kofn.inference.comparison_result import Comparison
from kofn.inference.comparisons.arms import CountedArms
from kofn.rendering.report import Fact, Report
from kofn.reports.callables import make_constant_builder
from kofn.reports.comparisons.charts import build_comparison_figure
from kofn.reports.comparisons.formatting import get_short_arm_names
from kofn.reports.comparisons.sentences import build_comparison_sentences
from kofn.reports.comparisons.tables import build_arm_table, build_strata_table
from kofn.reports.facts import get_prior_files, make_interval_fact, make_outcome_facts

_STRATUM_ROW_COST = 0.005  # seconds for the contrasts of one arm in one stratum
_STRATA_MODEL_SCOPES = frozendict(
    fixed="the result is about those observed",
    sampled="the result is about more strata like them, and allows for their scatter",
)


def build_comparison_report(comparison: Comparison) -> Report:
    """Build a report with the leading arm, a row for each arm, and a table of any strata."""
    table = comparison.table()
    strata_table = build_strata_table(comparison)
    verdicts = None
    if "verdict" in table:
        verdicts = table["verdict"][comparison._arms.treatment_indices].tolist()
    return Report(
        title="Which arm is best?",
        table=table,
        display_table=build_arm_table(comparison),
        extra_tables={_format_strata_title(comparison): strata_table} if strata_table else {},
        build_workbook_tables=dict if strata_table else partial(_build_workbook_tables, comparison),
        build_figure=partial(build_comparison_figure, comparison, strata_table),
        build_sentences=partial(build_comparison_sentences, comparison),
        prior_files=_get_prior_files(comparison),
        subject=_make_subject_facts(comparison),
        facts=_make_prior_facts(comparison),
        build_details=make_constant_builder(_make_detail_facts(comparison)),
        verdicts=verdicts,
    )


def _format_strata_title(comparison: Comparison) -> str:
    return f"Within each {join_with_and(comparison._arms.within)}"


def _build_workbook_tables(comparison: Comparison) -> dict[str, Table]:
    """Build the table of strata that are too many for a page, if they fit the work budget."""
    table = build_strata_table(comparison, get_work_limit(_STRATUM_ROW_COST))
    return {_format_strata_title(comparison): table} if table else {}


def _get_prior_files(comparison: Comparison) -> set[Path]:
    """Return the input files that only the arms' priors came from."""
    arms = comparison._arms
    data_files = arms.arm_counts.counts._provenance.files if isinstance(arms, CountedArms) else ()
    priors = (item.prior for item in arms.distributions if isinstance(item, Posterior))
    return get_prior_files(priors, data_files)


def _make_subject_facts(comparison: Comparison) -> list[Fact]:
    """Create the fact that names the counted columns, if the arms came from a table."""
    if not isinstance(comparison._arms, CountedArms):
        return []
    counts = comparison._arms.arm_counts.counts
    arm_columns = [name for name in counts.key_columns if name not in counts.within]
    return make_outcome_facts(counts._outcome_description, arm_columns)


def _make_prior_facts(comparison: Comparison) -> list[Fact]:
    """Create facts for the priors, and for effective trials that differ from the table's."""
    arms, names = comparison._arms, get_short_arm_names(comparison)
    posteriors = [item for item in arms.distributions if isinstance(item, Posterior)]
    if len(posteriors) < len(names):
        return [Fact("Arms", _format_by_arm(names, arms.distributions))]
    priors = [posterior.prior for posterior in posteriors]
    prior_texts = {str(prior) for prior in set(priors)}  # a long prior is formatted only once
    text = prior_texts.pop() if len(prior_texts) == 1 else _format_by_arm(names, priors)
    facts = [Fact("Prior", text)]
    effective_trials = [posterior._total_n for posterior in posteriors]
    if not arms.is_matched and not np.array_equal(effective_trials, comparison.table()["n"]):
        text = _format_by_arm(names, [f"{n:,.0f}" for n in effective_trials])
        facts.append(Fact("Worth", f"{text} (in independent trials)"))
    return facts


def _make_detail_facts(comparison: Comparison) -> list[Fact]:
    """Create the facts for the interval type and the method."""
    method = "Each arm's rate has its own posterior. Probabilities are integrated, not simulated."
    if comparison._arms.is_matched:
        method += (
            " The arms are compared within each stratum or pair, and the differences averaged with "
            "Mantel-Haenszel weights. Their uncertainty is carried by effective counts, which is "
            "an approximation."
        )
    if strata_model := comparison._arms.strata_model:
        method += f" The strata are {strata_model}: {_STRATA_MODEL_SCOPES[strata_model]}."
    return [make_interval_fact(comparison._options.summary), Fact("Method", method)]


def _format_by_arm(names: list[str], values: Iterable[object]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in zip(names, values, strict=True))
