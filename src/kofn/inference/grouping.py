"""Conversion of the groups' sums to `Counts`, with design effects and the checks of `tally`."""

import copy
import math
from collections.abc import Mapping

import numpy as np
import polars as pl

from kofn.aggregation.counts import (
    Breakdown,
    Counts,
    DataStructure,
    SharedUnits,
    add_ignored_checks,
)
from kofn.aggregation.groups.group_sums import GroupSums, sum_groups
from kofn.aggregation.options import TallyOptions
from kofn.aggregation.rows.first_pass import check_rows
from kofn.core.diagnostics import Diagnostic
from kofn.core.ignore import enforce_checks
from kofn.core.messages import quote_value
from kofn.core.provenance import Provenance
from kofn.inference.checks.fixes import make_independence_fix
from kofn.inference.checks.repeated_subjects import (
    MIN_SAMPLED_IDENTIFIERS,
    IdentifierSample,
    SubjectContext,
    check_named_subjects,
    check_repeated_subjects,
)
from kofn.inference.checks.replicate_outliers import check_replicate_outliers
from kofn.inference.checks.table_layout import check_arm_layout, check_repeated_trials
from kofn.inference.design_effects import DesignEffectEstimate, RowSums, estimate_design_effects
from kofn.numerics.arrays import Floats
from kofn.readers.conditions import parse_cutoff
from kofn.readers.files import get_source_paths
from kofn.readers.opening import open_source

_MIN_PRESENT_FRACTION = 0.5  # of the trials, for a column to be offered as strata


def read_counts(data: object, options: TallyOptions) -> Counts:
    """Read a file or dataframe, check it, and return its counts. `tally` documents the options."""
    with open_source(data, options.table_request) as source:
        checked = check_rows(source, options)
        groups = sum_groups(checked)
        groups.diagnostics.extend(enforce_checks(check_repeated_trials(checked), options.ignore))
        arm_layout_diagnostics = check_arm_layout(checked, groups)
    within = tuple(groups.labels)[len(groups.labels) - groups.stratum_column_count :]
    subject_diagnostics, rate_diagnostics = _check_subjects(groups, within, options)
    check_notes = enforce_checks(subject_diagnostics, options.ignore)

    estimate = _estimate_group_design_effects(groups, options)
    is_widened = estimate is not None and (estimate.design_effect > 1).any()
    counts = Counts._from_arrays(
        groups.sums["k"].astype(np.int64),
        groups.sums["n"].astype(np.int64),
        groups.labels,
        estimate.design_effect if estimate and is_widened else None,
        key_columns=tuple(groups.labels) if options.combines_rows else (),
        within=within,
    )
    design_effect_notes = _diagnose_design_effects(counts, estimate, groups.cluster, options)
    is_unexplained = groups.cluster is None and options.rows == "auto"
    structure = DataStructure(
        is_tallied=True,
        arm_layout_diagnostics=arm_layout_diagnostics,
        outcome_description=_describe_outcome(groups, options),
        row_mode=options.rows,
        cluster_column=groups.cluster,
        cluster_counts=groups.sums["replicates"].astype(np.int64) if groups.cluster else None,
        has_unexplained_overdispersion=bool(
            is_unexplained and estimate and estimate.is_overdispersed
        ),
        rate_diagnostics=tuple(rate_diagnostics),
        design_effect_diagnostics=tuple(design_effect_notes),
    )
    if options.may_be_compared:
        structure = _add_breakdowns(structure, groups)
    notes = (
        *groups.diagnostics,
        *_diagnose_units(groups, within),
        *check_notes,
        *design_effect_notes,
    )
    provenance = Provenance(get_source_paths(data), notes)
    counts = counts._replace_fields(_structure=structure, _provenance=provenance)
    return add_ignored_checks(counts, options.ignore)


def _check_subjects(
    groups: GroupSums, within: tuple[str, ...], options: TallyOptions
) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """Run the checks for repeated subjects, unless `cluster` already accounts for dependence.

    Returns:
        The diagnostics for any analysis, and those that concern only the groups' own rates.
    """
    if groups.cluster is not None or not groups.breakdowns.identifiers:
        return [], []
    samples = []
    for column, identifier in groups.breakdowns.identifiers.items():
        for table, trial_step in ((identifier.by_value, 1), (identifier.by_trial, identifier.step)):
            if table is not None:
                row_counts = None if groups.has_single_trials else table["rows"].to_numpy()
                cells = _to_breakdown(column, table, identifier.is_numeric)
                samples.append(IdentifierSample(cells, trial_step, row_counts))
    arm_labels = [labels for name, labels in groups.labels.items() if name not in within]
    levels = [
        np.unique(labels.astype(str), return_inverse=True)[1]
        for labels in (arm_labels if len(arm_labels) > 1 else ())
    ]
    has_matched_rows = options.is_wide and options.has_outcomes and not groups.unit
    context = SubjectContext(groups.arm_indices, levels, groups.unit, within, has_matched_rows)
    diagnostics = check_repeated_subjects(samples, context)
    if not context.has_arms or any(item.code == "repeated-subjects" for item in diagnostics):
        return diagnostics, []
    return diagnostics, check_named_subjects(samples, context)


def _describe_outcome(groups: GroupSums, options: TallyOptions) -> str:
    """Return a phrase such as "deaths out of ops", or "" if each group has its own column."""
    if options.is_wide:
        return ""
    phrase, *denominators = groups.column_names
    if options.success:
        are_cutoffs = all(map(parse_cutoff, options.success))
        phrase += " is " + (" and " if are_cutoffs else " or ").join(options.success)
    if groups.unit:
        return f"{phrase}, for each {groups.unit}"
    if "failures" in options.roles:
        return f"{phrase} against {denominators[0]}"
    if options.out_of is not None:
        denominators = [f"{options.out_of:,}"]
    return " out of ".join([phrase, *denominators])


def _estimate_group_design_effects(
    groups: GroupSums, options: TallyOptions
) -> DesignEffectEstimate | None:
    """Estimate design effects from clusters, pooled columns or rows; None without replicates."""
    are_single_trials = (options.has_outcomes and not options.has_replicate_columns) or groups.unit
    are_summed = options.rows == "sum" or not options.combines_rows
    if are_summed or (are_single_trials and not groups.cluster):
        return None
    if groups.across_strata is None:
        return estimate_design_effects(_to_row_sums(groups.sums))
    # An arm's strata are combined later, so each needs the design effect of the whole clusters.
    by_arm = estimate_design_effects(_to_row_sums(groups.across_strata))
    return by_arm._replace(
        design_effect=by_arm.design_effect[groups.arm_indices],
        is_outlier=by_arm.is_outlier[groups.arm_indices],
    )


def _to_row_sums(sums: Mapping[str, Floats]) -> RowSums:
    return RowSums(*(sums[name] for name in RowSums._fields))


def _to_breakdown(column: str, table: pl.DataFrame, is_numeric: bool = False) -> Breakdown:
    group_index, value_index, k, n = (table[name].to_numpy() for name in ("row", "value", "k", "n"))
    return Breakdown(
        column,
        group_index,
        value_index,
        k,
        n,
        row_count=int(table["rows"].sum()),
        is_numeric=is_numeric,
    )


def _to_breakdowns(tables: Mapping[str, pl.DataFrame]) -> tuple[Breakdown, ...]:
    """Convert the non-empty `tables`, which are keyed by column name."""
    return tuple(_to_breakdown(column, table) for column, table in tables.items() if len(table))


def _add_breakdowns(structure: DataStructure, groups: GroupSums) -> DataStructure:
    """Return `structure` with the fields that only the checks of `compare` read."""
    identifiers, periods, strata, matched_table = groups.breakdowns
    identifier_breakdowns = []
    for column, (by_value, by_trial, _, is_numeric, present_fraction) in identifiers.items():
        # Rows of counts that could be paired are overdispersed anyway.
        if groups.has_single_trials and present_fraction >= _MIN_PRESENT_FRACTION:
            has_enough_values = (
                by_value is not None and by_value["value"].n_unique() >= MIN_SAMPLED_IDENTIFIERS
            )
            table = by_value if has_enough_values or by_trial is None else by_trial
            if table is not None:
                identifier_breakdowns.append(_to_breakdown(column, table, is_numeric))
    return copy.replace(
        structure,
        candidate_strata=groups.candidate_strata,
        identifier_breakdowns=tuple(identifier_breakdowns),
        stratum_breakdowns=frozendict(
            (columns, _to_breakdown(columns[0], table)) for columns, table in strata.items()
        ),
        period_breakdowns=_to_breakdowns(periods),
        matched_rows=None if matched_table is None else _to_matched_rows(matched_table),
        shared_units=None if groups.unit is None else SharedUnits(groups.unit, *groups.unit_counts),
    )


def _to_matched_rows(table: pl.DataFrame) -> Breakdown:
    """Convert the sums by pattern of outcomes to single trials, with each pattern's frequency."""
    cells = _to_breakdown("row", table)
    multiplicity = np.zeros(cells.value_index.max() + 1)
    multiplicity[cells.value_index] = cells.n
    return cells._replace(k=cells.k / cells.n, n=np.ones(len(cells.n)), multiplicity=multiplicity)


def _diagnose_units(groups: GroupSums, within: tuple[str, ...]) -> list[Diagnostic]:
    """Return the note that defines a trial under `unit`."""
    if groups.unit is None:
        return []
    stratum = ", in its first stratum" if within else ""
    message = (
        f"Each {quote_value(groups.unit)} is one trial{stratum}: a success if any of its rows is."
    )
    return [Diagnostic("units-as-trials", message, column=groups.unit, values=within)]


def _diagnose_design_effects(
    counts: Counts,
    estimate: DesignEffectEstimate | None,
    cluster_column: str | None,
    options: TallyOptions,
) -> list[Diagnostic]:
    """Return notes on which intervals are widened and by how much, or on why none is."""
    if cluster_column:
        noun = f"values of {quote_value(cluster_column)}"
    else:
        noun = "columns" if options.has_replicate_columns else "rows"
    is_requested = options.rows == "replicates" or cluster_column not in (None, *counts.within)
    if estimate is None or not estimate.has_replicates:
        message = f"No group has {noun} that can be compared, so nothing is widened."
        return [Diagnostic("no-replicates", message, column=cluster_column)] if is_requested else []
    width_ratio = math.sqrt(estimate.design_effect.max())
    if width_ratio == 1:
        message = f"The {noun} differ no more than by chance, so nothing is widened."
        return (
            [Diagnostic("no-overdispersion", message, column=cluster_column)]
            if is_requested
            else []
        )

    if estimate.is_overdispersed:
        extent = "more than chance explains"
    else:
        extent = "more than is usual, if maybe by chance"
    if width_ratio >= 2:
        comparison = f"{width_ratio:,.1f} times as wide as"
    else:
        comparison = f"{max(width_ratio - 1, 0.01):.0%} wider than"
    widening_note = Diagnostic(
        "intervals-widened",
        f"Within a group, the {noun} differ {extent}. To allow for that, intervals are up to "
        f"{comparison} if every trial were independent.",
        fixes=[] if cluster_column else [make_independence_fix("Add the rows up regardless")],
        column=cluster_column,
        values=[width_ratio],
    )
    outlier_notes = check_replicate_outliers(
        counts, estimate.is_outlier, noun, are_clusters=bool(cluster_column)
    )
    return [*outlier_notes, widening_note]
