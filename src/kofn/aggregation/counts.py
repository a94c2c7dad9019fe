"""`Counts`: successes and trials by group, which `tally` returns and the analyses take."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kofn.core import validation
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.ignore import dismiss_checks, enforce_checks
from kofn.core.messages import Option, find_closest, quote_value, suggest_closest
from kofn.core.options import to_tuple
from kofn.core.provenance import NO_PROVENANCE, Provenance, Traceable
from kofn.core.text import pluralise
from kofn.numerics.arrays import Floats, Ints
from kofn.readers.alignment import align_by_index

_MAX_NAMING_COLUMNS = 3  # more would make a group's name too long for a sentence
_NAMING_SAMPLE_ROWS = 10_000  # the rows of a report's table, which must choose the same columns


class Breakdown(NamedTuple):
    """`Counts` split by one further column. Each array has an entry for each cell with trials.

    Attributes:
        column: The name of that column.
        group_index: Each cell's row in the `Counts`.
        value_index: Each cell's value of the column, numbered from 0.
        k: Each cell's successes.
        n: Each cell's trials.
        multiplicity: By `value_index`, how many identical values it represents. None means 1.
        row_count: How many input rows with trials were summed into the cells.
        is_numeric: Whether the values are numbers, which `value_index` then ranks.
    """

    column: str
    group_index: Ints
    value_index: Ints
    k: Floats
    n: Floats
    multiplicity: Floats | None = None
    row_count: int = 0
    is_numeric: bool = False


class SharedUnits(NamedTuple):
    """How many of the units in `column` have rows in more than one group."""

    column: str
    shared_count: int
    total_count: int


@dataclass(frozen=True, eq=False, kw_only=True)
class DataStructure:
    """What `tally` records about the input rows, for the statistical checks and the reports.

    Attributes:
        is_tallied: False for counts that were built from arrays, which have only the defaults.
        arm_layout_diagnostics: The failed checks of the rows that only `compare` reports.
        outcome_description: What was counted, by column name, such as "deaths out of ops".
        row_mode: The `rows` option.
        cluster_column: The column whose values are the replicates.
        cluster_counts: Under `cluster`, the number of distinct clusters with trials in each row of
            the counts. A cluster that spans strata is counted in each.
        candidate_strata: For rows of counts, the unused columns whose values the groups share.
        has_unexplained_overdispersion: Whether rows are overdispersed, and neither `rows` nor
            `cluster` says what they are.
        design_effect_diagnostics: The notes that explain the design effects.
        rate_diagnostics: The failed checks that concern a group's own rate, but no difference.
        identifier_breakdowns: The counts by each column that may hold strata or pairs, in a sample.
        stratum_breakdowns: The counts by each of `candidate_strata`, and by all of them together.
        period_breakdowns: The counts by each column of dates, days or weeks.
        matched_rows: For several outcome columns, the counts by each row's pattern of outcomes.
        shared_units: Under `unit`, how many units are in several groups.
    """

    is_tallied: bool = False
    arm_layout_diagnostics: tuple[Diagnostic, ...] = ()
    outcome_description: str = ""
    row_mode: str = "auto"
    cluster_column: str | None = None
    cluster_counts: Ints | None = None
    candidate_strata: tuple[str, ...] = ()
    has_unexplained_overdispersion: bool = False
    design_effect_diagnostics: tuple[Diagnostic, ...] = ()
    rate_diagnostics: tuple[Diagnostic, ...] = ()
    identifier_breakdowns: tuple[Breakdown, ...] = ()
    stratum_breakdowns: frozendict[tuple[str, ...], Breakdown] = frozendict()
    period_breakdowns: tuple[Breakdown, ...] = ()
    matched_rows: Breakdown | None = None
    shared_units: SharedUnits | None = None


_NO_STRUCTURE = DataStructure()


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Counts(Traceable):
    """`k` successes out of `n` trials for each of many groups.

    The arguments are copied, and pandas Series are aligned by their index. `tally` makes counts
    from a file or a dataframe.

    Attributes:
        k: Each group's successes.
        n: Each group's trials. A scalar argument is broadcast.
        labels: Columns by name, with one value for each group. Text is held in object arrays.
        within: The labels that name strata, such as days or centres, which `compare` adjusts for.
        design_effect: The divisor of a group's `k` and `n` in its posterior. It is 1 where the
            trials are independent. A scalar argument is broadcast.

    >>> lots = Counts([45, 38], 50, labels={"lot": ["A", "B"]})
    >>> lots
    <Counts: 83 of 100 in 2 groups, labelled by lot>
    >>> lots.n.tolist(), lots.key_columns
    ([50, 50], ('lot',))
    """

    k: Ints
    n: Ints
    labels: frozendict[str, NDArray[Any]]
    within: tuple[str, ...]
    design_effect: Floats
    _structure: DataStructure = field(default=_NO_STRUCTURE, init=False)
    _ignored_checks: tuple[str, ...] = field(default=(), init=False)

    def __init__(
        self,
        k: ArrayLike,
        n: ArrayLike,
        *,
        labels: Mapping[str, ArrayLike] | None = None,
        within: str | Iterable[str] | None = None,
        design_effect: ArrayLike | None = None,
    ) -> None:
        labels = _check_label_mapping(labels)
        k, n, design_effect, *label_values = align_by_index([k, n, design_effect, *labels.values()])
        k, n = validation.check_count_arrays(k, n)
        columns = {
            name: _copy_label_column(values, name, len(k))
            for name, values in zip(labels, label_values, strict=True)
        }
        self._store_arrays(k, n, columns, _check_design_effect(design_effect, n))
        set_fields(self, within=_check_within(within, columns))

    @classmethod
    def _from_arrays(
        cls,
        k: Ints,
        n: Ints,
        labels: Mapping[str, NDArray[Any]],
        design_effect: Floats | None,
        *,
        key_columns: tuple[str, ...],
        within: tuple[str, ...] = (),
        structure: DataStructure = _NO_STRUCTURE,
        provenance: Provenance = NO_PROVENANCE,
    ) -> Self:
        """Create counts from validated arrays, without copying them."""
        counts = object.__new__(cls)
        counts._store_arrays(k, n, labels, design_effect)
        set_fields(
            counts,
            key_columns=key_columns,
            within=within,
            _structure=structure,
            _provenance=provenance,
        )
        return counts

    @cached_property
    def key_columns(self) -> tuple[str, ...]:
        """The labels that identify a group; empty where its index does.

        They are the `by` and `within` columns of `tally`. For counts built from arrays they are all
        the labels, provided that no two groups have the same values.
        """
        keys = zip(*(column.tolist() for column in self.labels.values()), strict=True)
        try:
            return tuple(self.labels) if len(set(keys)) == len(self) else ()
        except TypeError:  # unhashable labels, such as lists
            return ()

    @property
    def _outcome_description(self) -> str:
        return self._structure.outcome_description

    def __len__(self) -> int:
        return len(self.k)

    def __repr__(self) -> str:
        # Float sums can't overflow.
        totals = f"{self.k.sum(dtype=float):,.0f} of {self.n.sum(dtype=float):,.0f}"
        labels = f", labelled by {', '.join(self.labels)}" if self.labels else ""
        return f"<Counts: {totals} in {pluralise(len(self), 'group')}{labels}>"

    def _store_arrays(
        self, k: Ints, n: Ints, labels: Mapping[str, NDArray[Any]], design_effect: Floats | None
    ) -> None:
        """Set the array fields during creation, and make them read-only."""
        for column in labels.values():
            column.flags.writeable = False
        if design_effect is None:
            design_effect = np.broadcast_to(1.0, k.shape)
        set_fields(self, k=k, n=n, labels=frozendict(labels), design_effect=design_effect)

    def _replace_fields(self, **changes: Any) -> Self:
        """Return a copy with `changes`.

        `copy.replace` would copy and validate the arrays again, and reset the private fields.
        """
        counts = object.__new__(type(self))
        set_fields(counts, **vars(self) | changes)
        return counts


def require_counts(value: object) -> Counts:
    """Return `value`, or raise `InputError` if it is not `Counts`."""
    if not isinstance(value, Counts):
        raise InputError(
            "invalid-type",
            f"counts must be Counts, not {quote_value(value)}. Create them with Counts(k, n), or "
            "from a file or dataframe with tally(...).",
        )
    return value


def add_ignored_checks(counts: Counts, codes: Collection[str]) -> Counts:
    """Return `counts` with the checks in `codes` dismissed, in its notes and in later analyses."""
    if not codes:
        return counts
    notes = dismiss_checks(counts.diagnostics, codes)
    return counts._replace_fields(
        _ignored_checks=tuple(dict.fromkeys([*counts._ignored_checks, *codes])),
        _provenance=Provenance(counts._provenance.files, tuple(notes)),
    )


def enforce_rate_checks(counts: Counts) -> Counts:
    """Raise `InputError` for any `rate_diagnostics`, or note that they were dismissed."""
    notes = enforce_checks(counts._structure.rate_diagnostics, counts._ignored_checks)
    if not notes:
        return counts
    provenance = Provenance(counts._provenance.files, (*counts.diagnostics, *notes))
    return counts._replace_fields(_provenance=provenance)


def get_effective_counts(counts: Counts) -> tuple[Floats, Floats] | tuple[Ints, Ints]:
    """Return `k` and `n` divided by the design effect, as a posterior uses them."""
    if has_design_effect(counts):
        return counts.k / counts.design_effect, counts.n / counts.design_effect
    return counts.k, counts.n


def has_design_effect(counts: Counts) -> bool:
    """Return whether any group's design effect differs from 1."""
    return bool((counts.design_effect != 1).any())


def select_naming_labels(counts: Counts) -> list[NDArray[Any]]:
    """Return the key columns or, without any, the fewest leading labels that are unique.

    If no such labels are unique, the result is the first alone, as in a report's table.
    """
    if counts.key_columns:
        return [counts.labels[name] for name in counts.key_columns]
    columns = list(counts.labels.values())[:_MAX_NAMING_COLUMNS]
    for column_count in range(1, len(columns) + 1):
        samples = (map(str, column[:_NAMING_SAMPLE_ROWS]) for column in columns[:column_count])
        names = list(zip(*samples, strict=True))
        if len(set(names)) == len(names):
            return columns[:column_count]
    return columns[:1]


def get_group_names(counts: Counts, indices: Iterable[int]) -> list[str]:
    """Return the labels of each group in `indices` as text, or "group 3" where they are blank."""
    columns = select_naming_labels(counts)
    names = []
    for index in indices:
        name = ", ".join(str(column[index]) for column in columns)
        names.append(name if name.strip(", ") else f"group {index + 1:,}")
    return names


def _check_label_mapping(labels: Mapping[str, ArrayLike] | None) -> dict[str, ArrayLike]:
    """Check that `labels` is a mapping or None, and convert its keys to strings."""
    if labels is None:
        return {}
    if not isinstance(labels, Mapping):
        expected = 'a mapping of column names to sequences, such as {"lot": ["A", "B"]}'
        raise validation.make_type_error("labels", expected, labels)
    return {str(name): values for name, values in labels.items()}


def _copy_label_column(values: ArrayLike, name: str, group_count: int) -> NDArray[Any]:
    """Copy `values` to a flat array. Anything but numbers and dates stays a Python object."""
    try:
        # Fixed-width text would cost its longest value on every row.
        is_text = isinstance(values, list | tuple) and str in set(map(type, values))
        column = np.array(values, dtype=object if is_text else None)
    except ValueError:  # ragged input
        column = np.array(None)
    if column.shape != (group_count,):
        raise InputError(
            "shape-mismatch",
            f"The label {quote_value(name)} must be a flat sequence with one value for each of the "
            f"{group_count:,} groups, not {quote_value(values)}.",
            column=name,
        )
    return column.astype(object) if column.dtype.kind in "UST" else column


def _check_design_effect(design_effect: ArrayLike | None, n: Ints) -> Floats | None:
    """Check that `design_effect` is positive, and return a copy with the shape of `n`."""
    if design_effect is None:
        return None
    effects = validation.check_numbers(design_effect, "design_effect")
    if effects.shape not in ((), n.shape):
        raise InputError(
            "shape-mismatch",
            t"{Option('design_effect')} must be one number, or one for each of the {len(n):,} "
            t"groups, not {quote_value(design_effect)}.",
        )
    effects = np.broadcast_to(effects, n.shape).copy()
    if len(n):
        for extreme in (effects.min(), effects.max()):
            validation.check_positive(extreme, "design_effect")
        validation.check_effective_count((n / effects).max(), "n over design_effect")
    return effects


def _check_within(within: str | Iterable[str] | None, labels: Collection[str]) -> tuple[str, ...]:
    """Check that each name in `within` is one of `labels`, and return them without repeats."""
    names = tuple(dict.fromkeys(map(str, to_tuple(within))))
    for name in names:
        if name in labels:
            continue
        fixes = []
        if closest := find_closest(name, labels):
            corrected = [closest if other == name else other for other in names]
            options = {"within": corrected if len(names) > 1 else closest}
            fixes.append(Fix(f"Use the label {quote_value(closest)}", "Counts", options))
        raise InputError(
            "unknown-column",
            t"{Option('within')} names {quote_value(name)}, which is not a key of "
            t"{Option('labels')}.{suggest_closest(name, labels)}",
            fixes=fixes,
            column=name,
        )
    return names
