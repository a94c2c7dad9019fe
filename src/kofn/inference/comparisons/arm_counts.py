"""`Counts` arranged by arm and by the strata that the arms share."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kofn.aggregation.counts import (
    Breakdown,
    Counts,
    DataStructure,
    get_effective_counts,
    get_group_names,
)
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.messages import Option, Private, quote_value, quote_values
from kofn.core.text import join_with_and, pluralise
from kofn.inference.comparisons.names import check_arm_count
from kofn.inference.comparisons.strata import Cells, StrataModel, number_combinations
from kofn.numerics.arrays import Bools, Ints

MAX_NAMED_ITEMS = 5  # strata or arms in one message, to keep it short


@dataclass(frozen=True, eq=False, kw_only=True)
class ArmCounts:
    """The arms in some `counts`, as `build_arm_counts` finds them.

    Attributes:
        counts: The input, with a row for each arm and stratum.
        arm_columns: The labels that name an arm.
        names: Each arm's name.
        arm_index: The arm of each row of `counts`, numbered from 0.
        stratum_index: The stratum of each row, likewise. Without `within`, all are 0.
        is_included: For each row, whether it has trials in a stratum that another arm shares.
        k: Each arm's observed successes in the included rows.
        n: Each arm's observed trials in the included rows.
        cells: The effective counts by stratum or by pair; None if the arms are independent.
        strata_model: The model that was requested for the strata.
        diagnostics: Notes on the excluded strata and rows, and on arms that lack some.
    """

    counts: Counts
    arm_columns: tuple[str, ...]
    names: list[str]
    arm_index: Ints
    stratum_index: Ints
    is_included: Bools
    k: Ints
    n: Ints
    cells: Cells | None = None
    strata_model: StrataModel = "auto"
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def stratum_column(self) -> str | None:
        """The column that names the strata, if there is exactly one."""
        return self.counts.within[0] if len(self.counts.within) == 1 else None

    @cached_property
    def shared_rows_by_stratum(self) -> dict[Any, Ints]:
        """The included rows of each stratum in arm order, keyed by its label or tuple of labels."""
        if not self.counts.within:
            return {}
        included = np.flatnonzero(self.is_included)
        rows: Ints = included[np.lexsort((self.arm_index[included], self.stratum_index[included]))]
        starts: Ints = np.unique(self.stratum_index[rows], return_index=True)[1]
        columns = (self.counts.labels[name] for name in self.counts.within)
        labels = [_to_python_keys(column.take(rows[starts])) for column in columns]
        keys = zip(*labels, strict=True) if len(labels) > 1 else labels[0]
        return dict(zip(keys, np.split(rows, starts[1:]), strict=True))

    @cached_property
    def rows_by_stratum(self) -> dict[Any, Ints]:
        """The entries of `shared_rows_by_stratum` that have every arm, in one row if matched."""
        cells = self.cells
        if cells is None or not self.counts.within:
            return {}
        strata = cells.stratum_index if cells.block_index is None else cells.block_index
        is_complete = np.isin(self.stratum_index, strata[cells.is_complete()])
        items = self.shared_rows_by_stratum.items()
        return {key: rows for key, rows in items if is_complete[rows[0]]}

    @cached_property
    def stratum_counts(self) -> Ints:
        """The number of each arm's included rows, which is that of its strata."""
        return np.bincount(self.arm_index[self.is_included], minlength=len(self.names))

    @cached_property
    def shared_stratum_count(self) -> int:
        """The number of strata that two or more arms share."""
        return len(np.unique(self.stratum_index[self.is_included]))

    def find_disjoint_arms(self, reference_index: int) -> list[int]:
        """Return the indices of the matched arms that share no stratum or pair with an arm."""
        if self.cells is None:
            return []
        arm_index, stratum_index = self.cells.arm_index, self.cells.stratum_index
        is_shared = np.isin(stratum_index, stratum_index[arm_index == reference_index])
        return sorted(set(range(len(self.names))) - set(np.unique(arm_index[is_shared]).tolist()))

    def build_cells(self, k: NDArray[Any], n: NDArray[Any]) -> Cells:
        """Return the included cells that have trials, given `k` and `n` by row of `counts`."""
        multiplicity = np.ones(len(k))
        cells = Cells(
            len(self.names), self.arm_index, self.stratum_index, 1.0 * k, 1.0 * n, multiplicity
        )
        return cells.take(self.is_included & (n > 0))

    def split_cells(self, breakdown: Breakdown) -> Cells:
        """Return the included cells, with each stratum split by the column of `breakdown`."""
        rows, value_index = breakdown.group_index, breakdown.value_index
        if breakdown.multiplicity is None:
            multiplicity = np.ones(len(rows))
        else:
            multiplicity = breakdown.multiplicity[value_index]
        stratum_index = number_combinations(self.stratum_index[rows], value_index)
        cells = Cells(
            len(self.names),
            self.arm_index[rows],
            stratum_index,
            breakdown.k,
            breakdown.n,
            multiplicity,
        )
        return cells.take(self.is_included[rows])

    def select_stratum(self, key: Any) -> ArmCounts:
        """Return the arms in the stratum at `key` of `shared_rows_by_stratum`."""
        rows, matched_rows = self.shared_rows_by_stratum[key], self.counts._structure.matched_rows
        if matched_rows:
            is_inside = np.isin(matched_rows.group_index, rows)
            arm_index = self.arm_index[matched_rows.group_index[is_inside]]
            matched_rows = matched_rows._replace(
                group_index=np.searchsorted(self.arm_index[rows], arm_index),
                value_index=matched_rows.value_index[is_inside],
                k=matched_rows.k[is_inside],
                n=matched_rows.n[is_inside],
            )
        counts = _select_rows(self.counts, rows, self.arm_columns)._replace_fields(
            _structure=DataStructure(matched_rows=matched_rows), _provenance=self.counts._provenance
        )
        return build_arm_counts(counts)


def build_arm_counts(counts: Counts, strata_model: StrataModel = "auto") -> ArmCounts:
    """Find the arms, strata and matched rows in `counts`. Strata of one arm are excluded."""
    arms = _build_stratified_arms(counts) if counts.within else _build_independent_arms(counts)
    if len(set(arms.names)) < len(arms.names):
        duplicate = next(name for name in arms.names if arms.names.count(name) > 1)
        raise InputError(
            "duplicate-arms",
            t"Two arms are named {quote_value(duplicate)}. Give each a unique name or, for a file, "
            t"combine the rows of an arm with {Option('by')}.",
            values=[duplicate],
        )
    if matched_rows := counts._structure.matched_rows:
        arms = _pair_by_row(arms, matched_rows)
    if not counts.within:
        return arms
    notes = (*arms.diagnostics, *_diagnose_incomplete_arms(arms))
    return copy.replace(arms, strata_model=strata_model, diagnostics=notes)


def make_disjoint_arms_error(arms: ArmCounts, indices: Sequence[int], partner: str) -> InputError:
    """Create the error for the arms at `indices`, which share no stratum or row with `partner`."""
    within, names = arms.counts.within, [arms.names[index] for index in indices]
    quoted_names = quote_values(names, MAX_NAMED_ITEMS)
    if not within:
        return InputError(
            "no-matched-rows",
            t"Outcome columns are compared row by row, but no row has an outcome both for "
            t"{quoted_names} and for {partner}. To compare the columns in each group of rows, use "
            t"{Option('within')} in place of {Option('by')}.",
            values=names,
        )
    return InputError(
        "no-shared-strata",
        t"No value of {_quote_columns(within)} has trials both for {quoted_names} and for "
        t"{partner}. Select arms that share strata with {Option('where')}. If each value belongs "
        t"to one arm, use {Option('cluster')} in place of {Option('within')}.",
        column=arms.stratum_column,
        values=names,
    )


def number_labels(counts: Counts, columns: Sequence[str]) -> Ints:
    """Number each row's combination of the label `columns` from 0, in order of first appearance."""
    codes = [np.zeros(len(counts), dtype=np.int64)]
    for labels in (counts.labels[name] for name in columns):
        if labels.dtype == object:
            code_by_label: dict[Any, int] = {}
            # NaN is not equal to itself, yet all missing labels are one label.
            keys = (label if label == label else None for label in labels.tolist())
            numbers = [code_by_label.setdefault(key, len(code_by_label)) for key in keys]
            codes.append(np.array(numbers, dtype=np.int64))
        else:
            codes.append(np.unique(labels, return_inverse=True)[1])
    return number_combinations(*codes)


def _build_independent_arms(counts: Counts) -> ArmCounts:
    """Make each row of `counts` an arm."""
    arm_count = len(counts)
    check_arm_count(arm_count)
    return ArmCounts(
        counts=counts,
        arm_columns=counts.key_columns,
        names=get_group_names(counts, range(arm_count)),
        arm_index=np.arange(arm_count),
        stratum_index=np.zeros(arm_count, dtype=np.int64),
        is_included=np.ones(arm_count, dtype=bool),
        k=counts.k,
        n=counts.n,
    )


def _build_stratified_arms(counts: Counts) -> ArmCounts:
    """Make each combination of the labels that are not in `counts.within` an arm."""
    label_columns = counts.key_columns or counts.labels
    arm_columns = tuple(name for name in label_columns if name not in counts.within)
    arm_index, stratum_index = (
        number_labels(counts, arm_columns),
        number_labels(counts, counts.within),
    )
    first_rows = np.unique(arm_index, return_index=True)[1]
    arm_count = len(first_rows)
    check_arm_count(arm_count)
    if not counts.key_columns:
        raise InputError(
            "duplicate-arms",
            t"Two rows of the counts have the same arm and stratum. Sum them, or let tally combine "
            t"them with {Option('by', list(arm_columns))}.",
        )
    arms_per_stratum = np.bincount(stratum_index[counts.n > 0], minlength=stratum_index.max() + 1)
    is_included: Bools = (arms_per_stratum[stratum_index] > 1) & (counts.n > 0)
    k, n = np.zeros((2, arm_count), dtype=np.int64)
    np.add.at(k, arm_index, counts.k * is_included)
    np.add.at(n, arm_index, counts.n * is_included)
    arms = ArmCounts(
        counts=counts,
        arm_columns=arm_columns,
        names=get_group_names(_select_rows(counts, first_rows, arm_columns), range(arm_count)),
        arm_index=arm_index,
        stratum_index=stratum_index,
        is_included=is_included,
        k=k,
        n=n,
    )
    _check_every_arm_is_shared(arms)
    is_unshared: Bools = arms_per_stratum < 2
    notes = (_diagnose_excluded_strata(arms, is_unshared),) if is_unshared.any() else ()
    return copy.replace(
        arms, cells=arms.build_cells(*get_effective_counts(counts)), diagnostics=notes
    )


def _pair_by_row(arms: ArmCounts, matched_rows: Breakdown) -> ArmCounts:
    """Make each input row that has two or more outcomes a stratum, weighted by 1/design effect."""
    cells = arms.split_cells(matched_rows)
    rows = matched_rows.group_index[arms.is_included[matched_rows.group_index]]
    is_shared, notes = cells.is_shared(), arms.diagnostics
    if not is_shared.all():
        notes += (_diagnose_excluded_rows(cells.take(~is_shared)),)
    cells, rows = cells.take(is_shared), rows[is_shared]
    arms = copy.replace(arms, is_included=np.isin(np.arange(len(arms.counts)), rows))
    _check_every_arm_is_shared(arms)
    k, n = (cells.sum_by_arm(values).round().astype(np.int64) for values in (cells.k, cells.n))
    effect_sums = np.bincount(cells.stratum_index, arms.counts.design_effect[rows])
    arms_per_row = np.bincount(cells.stratum_index)[cells.stratum_index]
    cells = cells._replace(
        multiplicity=cells.multiplicity / (effect_sums[cells.stratum_index] / arms_per_row),
        block_index=arms.stratum_index[rows] if arms.counts.within else None,
    )
    return copy.replace(arms, k=k, n=n, cells=cells, diagnostics=notes)


def _check_every_arm_is_shared(arms: ArmCounts) -> None:
    """Raise `InputError` if an arm has no included row. If none has, the first is not named."""
    indices: list[int] = np.flatnonzero(arms.stratum_counts == 0).tolist()
    if indices:
        first = int(len(indices) == len(arms.names))
        raise make_disjoint_arms_error(arms, indices[first:], "another arm")


def _diagnose_incomplete_arms(arms: ArmCounts) -> list[Diagnostic]:
    """Return a note on the arms that lack strata which other arms share, if there are any."""
    within, stratum_counts = arms.counts.within, arms.stratum_counts
    total = arms.shared_stratum_count
    indices: list[int] = np.flatnonzero(stratum_counts < total).tolist()
    if not indices:
        return []
    items = [f"{quote_value(arms.names[index])} has {stratum_counts[index]:,}" for index in indices]
    if len(items) > MAX_NAMED_ITEMS:
        items[MAX_NAMED_ITEMS:] = [f"{len(items) - MAX_NAMED_ITEMS:,} more lack some"]
    message = (
        f"Of the {total:,} values of {_quote_columns(within)}, {join_with_and(items)}. Each "
        "difference uses those that its own two arms share, and estimates are adjusted to match."
    )
    names = [arms.names[index] for index in indices]
    return [Diagnostic("incomplete-arms", message, column=arms.stratum_column, values=names)]


def _diagnose_excluded_strata(arms: ArmCounts, is_unshared: Bools) -> Diagnostic:
    """Create the note on the strata that `is_unshared` marks."""
    counts = arms.counts
    first_rows = np.unique(arms.stratum_index, return_index=True)[1][is_unshared]
    excluded_count = len(first_rows)
    strata = _select_rows(counts, first_rows, counts.within)
    names = get_group_names(strata, range(min(excluded_count, MAX_NAMED_ITEMS)))
    suffix = f" and {excluded_count - len(names):,} more" if excluded_count > len(names) else ""
    excluded_trials = counts.n[~arms.is_included].sum(dtype=float)
    listing = Private(f" ({quote_values(names)}{suffix})")
    return Diagnostic(
        "incomplete-strata",
        t"Left out for lacking an arm: {excluded_count:,} of the {len(is_unshared):,} values of "
        t"{_quote_columns(counts.within)}{listing}, with "
        t"{excluded_trials:,.0f} of the {counts.n.sum(dtype=float):,.0f} trials.",
        column=arms.stratum_column,
        values=[excluded_count, int(excluded_trials), *names],
    )


def _diagnose_excluded_rows(incomplete_cells: Cells) -> Diagnostic:
    """Create the note on matched rows that have only one arm's outcome."""
    first_cells = np.unique(incomplete_cells.stratum_index, return_index=True)[1]
    row_count = int(incomplete_cells.multiplicity[first_cells].sum())
    message = f"Left out for lacking an outcome in some column: {pluralise(row_count, 'row')}."
    return Diagnostic("unmatched-rows", message, values=[row_count])


def _quote_columns(names: Sequence[str]) -> str:
    return join_with_and([quote_value(name) for name in names])


def _to_python_keys(labels: NDArray[Any]) -> list[Any]:
    """Convert `labels` to Python values. `tolist` alone would give nanosecond times as integers."""
    if labels.dtype.kind == "M":
        days = labels.astype("datetime64[D]")
        labels = days if (days == labels).all() else labels.astype("datetime64[us]")
    return list(labels.tolist())


def _select_rows(counts: Counts, rows: Ints, columns: Sequence[str]) -> Counts:
    """Return the `rows` of `counts`, with the labels in `columns` as their keys."""
    labels = {name: counts.labels[name][rows] for name in columns}
    k, n, design_effect = counts.k[rows], counts.n[rows], counts.design_effect[rows]
    return Counts._from_arrays(k, n, labels, design_effect, key_columns=tuple(columns))
