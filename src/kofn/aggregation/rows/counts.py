"""The reader for rows that hold successes, with trials or with failures."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import Any

import narwhals as nw
import polars as pl

from kofn.aggregation.error_collector import MAX_DIAGNOSTICS
from kofn.aggregation.locations import add_cell_location
from kofn.aggregation.rows import matching
from kofn.aggregation.rows.reader import (
    MEASURE_INDEX,
    Fault,
    RowReader,
    RowStatus,
    build_case_expression,
)
from kofn.aggregation.rows.share_fixes import is_valid_share, suggest_role, suggest_role_by_number
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_value
from kofn.core.validation import MAX_TRIALS
from kofn.readers import cells
from kofn.readers.source import ROW, LazyFrame

# Matches "agree %" and "day 7 %", but not the name of a count such as "over 50% cover".
_PERCENT_COLUMN_NAME = re.compile(
    r"(?i)(?<![\d ]) *%|\d %\W*$|[a-z]\d+%|(?<![a-z])(per ?cent(age)?s?|pct)(?![a-z])"
)
_MAX_FAULTY_EXAMPLES = 10 * MAX_DIAGNOSTICS  # rows; several may show the same fault in a column


class CellFault(IntEnum):
    """The reason that a single cell is not a count or a share."""

    NONE = 0
    BLANK = 1
    NOT_A_NUMBER = 2
    AMBIGUOUS = 3
    OUT_OF_RANGE = 4
    FRACTIONAL = 5


class CountRowReader(RowReader):
    """Reads rows of counts.

    For each role, such as "trials", the rows have the columns `trials_cell` (as in the source),
    `trials` (its number), `trials_blank` and `trials_ambiguous` (as 12.000 is).
    """

    def find_faults(self, sums: pl.DataFrame) -> list[Fault]:
        """Query the first row with each combination of faults, and diagnose its cells."""
        examples = self._collect_faulty_examples()
        numerator_role = next(iter(self.options.roles))
        numerator_faults = set(examples[f"{numerator_role}_fault"])
        fixes_by_fault = {CellFault.BLANK: self._suggest_blank_policies(examples, sums)}
        if share_faults := numerator_faults & self._get_share_like_faults():
            fixes_by_fault |= dict.fromkeys(share_faults, self._suggest_share_roles())
        faults = [
            Fault(row[ROW], diagnostic)
            for row in examples.iter_rows(named=True)
            for diagnostic in self._diagnose_row(row, fixes_by_fault)
        ]
        # A column of percentages explains the other faults, so it comes first.
        if numerator_faults - {CellFault.BLANK} and (error := self._diagnose_percent_name()):
            faults.insert(0, Fault(None, error))
        return faults

    def review_sums(self, sums: pl.DataFrame) -> list[Diagnostic]:
        """Raise if `successes` is named like percentages, unless every row has 100 trials."""
        has_100_trials = (sums["max_n"] == 100) & (sums["n"] == 100 * sums["rows"])
        if not has_100_trials.all() and (error := self._diagnose_percent_name()):
            raise InputError.from_diagnostics([error])
        return []

    def _parse_rows(self, frame: LazyFrame) -> LazyFrame:
        """Parse the counts, and give each row a status by the rules of `check_counts`."""
        rows = self._add_counts(self._stack_cells(frame), list(self.options.roles))
        roles = ("successes", "failures" if self.options.failures else "trials")
        k, denominator = (nw.col(role).fill_null(0.0) for role in roles)
        rows = rows.with_columns(k=k, n=k + denominator if self.options.failures else denominator)

        is_k_blank, is_denominator_blank = (nw.col(f"{role}_blank") for role in roles)
        is_partly_blank = is_k_blank | is_denominator_blank
        is_rest_blank = is_denominator_blank if self.options.out_of is None else nw.col("is_empty")
        is_impossible = (nw.col("k") > nw.col("n")) | (nw.col("n") > MAX_TRIALS)
        if self.options.blank == "skip":
            is_impossible &= ~is_partly_blank
        is_blank_allowed = self.options.blank != "error"
        status = build_case_expression(
            (is_k_blank & is_rest_blank, RowStatus.BLANK),
            *((_is_invalid_count(role), RowStatus.FAULTY) for role in roles),
            (is_impossible, RowStatus.FAULTY),
            (is_partly_blank, RowStatus.PARTLY_BLANK if is_blank_allowed else RowStatus.FAULTY),
            default=RowStatus.VALID,
        )
        return rows.with_columns(rows=nw.lit(1.0), status=status)

    def _stack_cells(self, frame: LazyFrame) -> LazyFrame:
        """Repeat each row for each measure, with a cell for each role."""
        if self.options.out_of is not None:
            frame = frame.with_columns(is_empty=self._is_empty_row())
        names = [f"{role}_cell" for role in self.options.roles]
        cells_by_measure = zip(*map(self._cast_to_common_type, self.options.roles), strict=True)
        return self._stack_measures(
            frame, [dict(zip(names, role_cells, strict=True)) for role_cells in cells_by_measure]
        )

    def _cast_to_common_type(self, role: str) -> list[nw.Expr]:
        """Return the column of `role` in each measure, as text if their types differ."""
        columns = [measure[role] for measure in self.measures]
        if len({self.schema[column] for column in columns}) == 1:
            return list(map(nw.col, columns))
        return [cells.to_unambiguous_text(nw.col(name), self.schema[name]) for name in columns]

    def _add_counts(self, rows: LazyFrame, roles: list[str]) -> LazyFrame:
        """Add the number and the flags of each of `roles`, and those of trials under `out_of`."""
        for role in roles:
            rows = self._add_count(rows, role)
        if self.options.out_of is not None:
            rows = rows.with_columns(
                trials=nw.lit(self.options.out_of, nw.Int64()).cast(nw.Float64),
                trials_blank=nw.lit(False),
                trials_ambiguous=nw.lit(False),
            )
        if "successes" in roles and "failures" not in roles:
            return _resolve_ambiguous_counts(rows)
        return rows

    def _add_count(self, rows: LazyFrame, role: str) -> LazyFrame:
        """Parse the cell of `role` into its number and its blank and ambiguous flags."""
        cell = nw.col(f"{role}_cell")
        if rows.collect_schema()[f"{role}_cell"].is_numeric():
            rows = rows.with_columns(cell.cast(nw.Float64).fill_nan(None).alias(role))
            number, is_blank, is_ambiguous = nw.col(role), nw.col(role).is_null(), nw.lit(False)
        else:
            # Nearly all cells are only digits, and skip the slower patterns.
            text, other_text = cells.to_raw_text(cell), nw.col("other_text")
            is_digits = text.str.contains("^[0-9]{1,15}$")
            rows = rows.with_columns(
                other_text=nw.when(~is_digits).then(cells.to_trimmed_text(cell))
            )
            digits_number = nw.when(other_text.is_null()).then(text).cast(nw.Float64)
            number = nw.coalesce(cells.parse_count(other_text), digits_number)
            is_blank = cells.is_blank_count(other_text).fill_null(False)
            decimal_marks = self.source.decimal_marks
            is_ambiguous = cells.is_ambiguous_number(other_text, decimal_marks).fill_null(False)
        return rows.with_columns(
            is_blank.alias(f"{role}_blank"),
            is_ambiguous.alias(f"{role}_ambiguous"),
            number.alias(role),
        )

    def _is_empty_row(self) -> nw.Expr:
        """Return whether a row has no count and, under `blank="zero"`, no leading label either."""
        columns = self.measure_columns + (
            self.leading_labels if self.options.blank == "zero" else []
        )
        blanks = (cells.is_blank(cells.to_trimmed_text(nw.col(column))) for column in columns)
        return nw.all_horizontal(*blanks, ignore_nulls=True)

    def _collect_faulty_examples(self) -> pl.DataFrame:
        """Return the first faulty row for each measure and combination of faults, in row order."""
        roles = list(self.options.roles)
        faults = {f"{role}_fault": self._classify_cell(role) for role in roles}
        faults["exceeds_trials"] = nw.col("k") > nw.col("n")
        rows = self.read_rows(self.source.frame).filter(nw.col("status") == RowStatus.FAULTY.value)
        details = rows.select(
            ROW,
            MEASURE_INDEX,
            "k",
            "n",
            *(f"{role}_cell" for role in roles),
            *(role for role in roles if role in rows.columns),
            **faults,
        )
        examples = details.unique([MEASURE_INDEX, *faults], keep="first", order_by=[ROW])
        ordered = examples.sort(ROW, MEASURE_INDEX, *faults)
        return self.source.collect(ordered.head(_MAX_FAULTY_EXAMPLES))

    def _classify_cell(self, role: str) -> nw.Expr:
        """Return the `CellFault` of the cell of `role`."""
        number = nw.col(role)
        return build_case_expression(
            (nw.col(f"{role}_blank"), CellFault.BLANK),
            (number.is_null(), CellFault.NOT_A_NUMBER),
            (nw.col(f"{role}_ambiguous"), CellFault.AMBIGUOUS),
            (~number.is_between(0, MAX_TRIALS), CellFault.OUT_OF_RANGE),
            (_is_invalid_count(role), CellFault.FRACTIONAL),
            default=CellFault.NONE,
        )

    def _get_share_like_faults(self) -> set[CellFault]:
        """Return the faults of a numerator that another role, such as `percents`, may explain."""
        return {CellFault.NOT_A_NUMBER, CellFault.FRACTIONAL}

    def _diagnose_row(
        self, row: Mapping[str, Any], fixes_by_fault: Mapping[CellFault, list[Fix]]
    ) -> Iterator[Diagnostic]:
        """Yield an error for each faulty cell of `row` or, if there is none, for the pair.

        Args:
            row: A row of `_collect_faulty_examples`.
            fixes_by_fault: The fixes for a blank cell, and for the other faults of a numerator.
        """
        measure = self.measures[row[MEASURE_INDEX]]
        numerator_role = next(iter(measure))
        error_by_role = {}
        for role in measure:
            fault = CellFault(row[f"{role}_fault"])
            if fault == CellFault.BLANK and self.options.blank == "error":
                error_by_role[role] = Diagnostic(
                    "blank-count",
                    "Another count in the row is filled in, so this may mean zero or not measured.",
                    fixes=fixes_by_fault[fault],
                )
            elif fault not in (CellFault.NONE, CellFault.BLANK):
                fixes = fixes_by_fault.get(fault, []) if role == numerator_role else []
                error_by_role[role] = self._diagnose_cell(row, role, fault, fixes)
        for role, error in (error_by_role or {numerator_role: self._diagnose_pair(row)}).items():
            yield add_cell_location(
                error, self.source, row[ROW], measure[role], row[f"{role}_cell"]
            )

    def _diagnose_cell(
        self, row: Mapping[str, Any], role: str, fault: CellFault, fixes: list[Fix]
    ) -> Diagnostic:
        """Return the error for the non-blank cell of `role`, without its location."""
        number = row[role]
        match fault:
            case CellFault.AMBIGUOUS:
                return Diagnostic(
                    "ambiguous-count",
                    f"It could mean {number / 1000:.0f} or {number:.0f}. Write it as one of those.",
                )
            case CellFault.OUT_OF_RANGE:
                message = t"{Option(role)} must be a count from 0 to 1e12, not {number:.15g}."
                return Diagnostic("out-of-range", message)
            case CellFault.FRACTIONAL:
                message = t"{Option(role)} must be a whole number, not {number:.15g}."
                return Diagnostic("fractional-count", message, fixes=fixes)
            case _:
                message = (
                    t"{Option(role)} must be a whole number in the digits 0 to 9, with no unit."
                )
                return Diagnostic("invalid-count", message, fixes=fixes)

    def _diagnose_pair(self, row: Mapping[str, Any]) -> Diagnostic:
        """Return the error for counts that are valid separately but not together."""
        k, n = row["k"], row["n"]
        if k <= n:
            message = f"Successes and failures must sum to at most 1e12, not {n:.15g}."
            return Diagnostic("out-of-range", message, values=[n])
        column = self.measures[row[MEASURE_INDEX]].get("trials")
        origin = (
            f"column {quote_value(self.column_names[column])}" if column else t"{Option('out_of')}"
        )
        return Diagnostic(
            "successes-exceed-trials",
            t"The successes ({k:.15g}) exceed the trials ({n:.15g}) given by {origin}.",
            values=[k, n],
        )

    def _suggest_blank_policies(self, examples: pl.DataFrame, sums: pl.DataFrame) -> list[Fix]:
        """Return the fixes for blank counts that leave some valid trials and no impossible row."""
        fixes = []
        has_valid_trials = sums.filter(status=RowStatus.VALID)["n"].sum() > 0
        if has_valid_trials:
            fixes.append(Fix("Skip such rows, as not measured", "tally", {"blank": "skip"}))
        # Blank trials can't be zero in a row that has successes.
        are_trials_needed = "trials_fault" in examples and (
            examples.filter(trials_fault=CellFault.BLANK)["exceeds_trials"].any()
        )
        if not are_trials_needed and sums["n"].sum() > 0:
            fixes.append(Fix("Read a blank count as zero", "tally", {"blank": "zero"}))
        return fixes

    def _suggest_share_roles(self) -> list[Fix]:
        """Return a fix for each other share role under which all the numerators are valid."""
        role = next(iter(self.options.roles))
        if self.options.failures or role == "percents":
            return []
        rows, column = self._stack_cells(self.source.frame), f"{role}_cell"
        numbers = matching.parse_numbers(replace(self.source, frame=rows), column)
        parsed = rows.select(text=cells.to_trimmed_text(nw.col(column)), number=numbers)
        text, number = nw.col("text"), nw.col("number")
        flags = parsed.filter(~cells.is_blank_count(text)).select(
            is_valid=is_valid_share(text, number, 100.0).fill_null(False).cast(nw.Int8),
            unsigned=nw.when(~text.str.ends_with("%")).then(number),
        )
        extremes = flags.select(nw.col("is_valid").min(), nw.col("unsigned").max())
        are_all_valid, max_unsigned = self.source.collect(extremes).row(0)
        if not are_all_valid:
            return []
        if not max_unsigned or max_unsigned > 1:
            return suggest_role(self, "percents", "Read the column as percentages")
        return [
            *suggest_role(self, "proportions", "Read 0.45 as 45%"),
            *suggest_role_by_number(self, "percents", "Read 0.45 as 0.45%"),
        ]

    def _diagnose_percent_name(self) -> Diagnostic | None:
        """Return the error for a value of `successes` that names percentages, if there is one."""
        names = self.options.successes
        matches = (index for index, name in enumerate(names) if _PERCENT_COLUMN_NAME.search(name))
        index = next(matches, None)
        if index is None:
            return None
        return Diagnostic(
            "percent-column",
            t"{Option('successes')} takes counts, but the name of column "
            t"{quote_value(names[index])} indicates percentages.",
            fixes=[
                *suggest_role(self, "percents", "Read the column as percentages"),
                *suggest_role_by_number(
                    self, "successes", "Confirm by number that it holds counts"
                ),
            ],
            column=self.measure_names[index],
        )


def _resolve_ambiguous_counts(rows: LazyFrame) -> LazyFrame:
    """Read a count like 12.000 as 12 or as 12000, if only one of them satisfies k <= n."""
    k, n = nw.col("successes"), nw.col("trials")
    is_k_ambiguous, is_n_ambiguous = nw.col("successes_ambiguous"), nw.col("trials_ambiguous")
    is_k_decimal = (is_k_ambiguous & ~is_n_ambiguous & (k > n)).fill_null(False)
    is_n_thousands = (is_n_ambiguous & ~is_k_ambiguous & (k * 1000 > n)).fill_null(False)
    return rows.with_columns(
        successes=nw.when(is_k_decimal).then(k / 1000).otherwise(k),
        successes_ambiguous=is_k_ambiguous & ~is_k_decimal,
        trials_ambiguous=is_n_ambiguous & ~is_n_thousands,
    )


def _is_invalid_count(role: str) -> nw.Expr:
    """Return whether the cell of `role` is neither blank nor an unambiguous count."""
    number = nw.col(role)
    clipped = number.clip(0, MAX_TRIALS)  # Spark's floor returns an integer, which can overflow
    is_count = (number == clipped.floor()).fill_null(False) & ~nw.col(f"{role}_ambiguous")
    return ~(is_count | nw.col(f"{role}_blank"))
