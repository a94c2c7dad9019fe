"""The reader for rows that hold the outcome of one trial each."""

import difflib
from dataclasses import replace

import narwhals as nw
import polars as pl

from kofn.aggregation.error_collector import MAX_DIAGNOSTICS
from kofn.aggregation.locations import add_cell_location
from kofn.aggregation.options import MAX_MATCHED_VALUES, TallyOptions, to_option_value
from kofn.aggregation.rows import matching
from kofn.aggregation.rows.blanks import BLANK_AS_FAILURE_FIX
from kofn.aggregation.rows.filters import MAX_EXCLUDED_VALUES
from kofn.aggregation.rows.labels import SIMILAR_LABEL_FIXES
from kofn.aggregation.rows.reader import (
    MEASURE_INDEX,
    Fault,
    RowReader,
    RowStatus,
    build_case_expression,
)
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import (
    Option,
    Private,
    Text,
    find_closest,
    quote_value,
    quote_values,
    suggest_closest,
)
from kofn.readers import cells
from kofn.readers.backends import add_row_ids
from kofn.readers.conditions import Condition, parse_cutoff
from kofn.readers.source import ROW, LazyFrame, Source

_MAX_LISTED_VALUES = 10  # of the outcomes that a message lists, or that are searched for a typo
_MIN_TYPO_SIMILARITY = 0.7  # difflib's ratio for "prat" and "part" is 0.75


class OutcomeRowReader(RowReader):
    """Reads rows of outcomes, adding the cell as `raw_text` and as `normalised_text`.

    Under a cutoff all cells may differ, so only `raw_text` is kept, and only for faulty rows.

    Attributes:
        success_values: The values of `success` that a cell must equal.
        cutoffs: The values of `success` that are conditions, such as ">=100" and "!=ND".
    """

    review_columns = ("raw_text", "normalised_text", MEASURE_INDEX)

    def __init__(self, source: Source, options: TallyOptions) -> None:
        super().__init__(source, options)
        self.success_values: list[str] = []
        self.cutoffs: list[Condition] = []
        for value in options.success:
            if cutoff := _parse_valid_cutoff(value):
                self.cutoffs.append(cutoff)
            else:
                self.success_values.append(value)
        self._has_mixed_types = len({self.schema[column] for column in self.measure_columns}) > 1
        # Where a column's own type or decimal mark matters, it is tested before stacking.
        self._column_predicates: list[nw.Expr] = []
        if self.cutoffs or self._has_mixed_types:
            self._column_predicates = [
                self._build_success_predicate(source, column) for column in self.measure_columns
            ]
        else:
            stacked = replace(source, frame=self._stack_cells(source.frame))
            self._stacked_predicate = self._build_success_predicate(stacked, "cell")
        if self.row_id_column:
            self.replace_frame(add_row_ids(source, self.row_id_column))
        if options.blank == "zero":
            self.replace_frame(self.source.frame.filter(~self._is_empty_row()))

    def read_individual_rows(self, sums: pl.DataFrame) -> LazyFrame:
        """Look up each cell among the texts in `sums`, unless it was tested before stacking."""
        cell = nw.col("cell")
        if self._column_predicates:
            is_success = nw.col("is_success").fill_null(False)
            is_blank = cells.is_blank(cells.to_trimmed_text(cell))
        else:
            is_success, is_blank = (
                cells.is_one_of(cells.to_raw_text(cell), subset["raw_text"].unique().to_list())
                for subset in (sums.filter(pl.col("k") > 0), sums.filter(status=RowStatus.BLANK))
            )
        blank_status = RowStatus.VALID if self.options.blank == "zero" else RowStatus.BLANK
        one = nw.lit(1).cast(nw.Float64)
        status = build_case_expression(
            (is_blank & ~is_success, blank_status), default=RowStatus.VALID
        )
        rows = self._add_measure_label(self._stack_cells(self.source.frame))
        return rows.with_columns(k=is_success.cast(nw.Float64), n=one, rows=one, status=status)

    def check_blank_rows(self, sums: pl.DataFrame) -> None:
        """Raise `InputError` if `blank="error"` and the blank outcomes may be the failures.

        Logs often leave a failure blank. The signs are that every observed outcome is a success,
        or that some `unit` has no observed outcome.
        """
        observed = sums.filter(status=RowStatus.VALID)
        if self.options.blank != "error" or len(observed) == len(sums):
            return
        texts = (cells.to_trimmed_text(nw.col(column)) for column in self.measure_columns)
        is_blank = nw.all_horizontal(*map(cells.is_blank, texts), ignore_nulls=True)
        rows = self.source.frame.with_columns(is_blank=is_blank.cast(nw.Int8))
        if (observed["k"] == observed["n"]).all():
            rows = rows.filter(~self._is_empty_row())
            evidence = "Every outcome that is not blank is a success"
        elif self.unit:
            rows = rows.filter(~cells.is_empty(nw.col(self.unit), self.schema[self.unit]))
            rows = rows.group_by(self.unit).agg(nw.col(ROW, "is_blank").min())
            evidence = f"No row of that {quote_value(self.column_names[self.unit])} has an outcome"
        else:
            return
        if row := self.source.find_first_row(rows.filter(nw.col("is_blank") == 1).select(ROW)):
            error = Diagnostic(
                "blank-outcome",
                f"{evidence}, so a blank may mean a failure or not measured.",
                fixes=[
                    BLANK_AS_FAILURE_FIX,
                    Fix("Skip such rows, as not measured", "tally", {"blank": "skip"}),
                ],
            )
            raise InputError.from_diagnostics(
                [add_cell_location(error, self.source, row[ROW], self.measure_columns[0], None)]
            )

    def find_faults(self, sums: pl.DataFrame) -> list[Fault]:
        """Diagnose the first cell in each column that is neither a success nor a failure."""
        sums = sums.with_columns(value=pl.col("raw_text").str.strip_chars(cells.WHITESPACE))
        faulty = sums.filter(status=RowStatus.FAULTY).sort(ROW, MEASURE_INDEX, "value")
        if self.cutoffs:
            fixes = self._suggest_cutoff_exceptions(faulty["value"].unique(maintain_order=True))
        else:
            fixes = self._suggest_success_values(sums)
        faults = []
        first_rows = faulty.unique(MEASURE_INDEX, keep="first", maintain_order=True)
        for row in first_rows.head(MAX_DIAGNOSTICS).iter_rows(named=True):
            is_in_column = pl.col(MEASURE_INDEX) == row[MEASURE_INDEX]
            invalid_values = faulty.filter(is_in_column)["value"].unique(maintain_order=True)
            error = self._diagnose_cells(invalid_values, sums.filter(is_in_column), fixes)
            column = self.numerator_columns[row[MEASURE_INDEX]]
            error = add_cell_location(error, self.source, row[ROW], column, row["raw_text"])
            faults.append(Fault(row[ROW], error))
        return faults

    def review_sums(self, sums: pl.DataFrame) -> list[Diagnostic]:
        """Check for a mistyped `success`, and list the failures, in which typos would hide."""
        if self.cutoffs:
            return self._review_cutoffs(sums)
        if not self.success_values:
            return []
        failure_sums = sums.filter(k=0, status=RowStatus.VALID)
        failures = failure_sums["normalised_text"].unique().sort().to_list()
        absent_values = self._find_absent_values(sums)
        if len(failures) > 1:
            self._check_absent_values(absent_values, failures)
        alternatives = " or ".join(map(quote_value, self.success_values))
        failure_listing = quote_values(failures, _MAX_LISTED_VALUES)
        if absent_values == self.success_values:
            listing = Private(f": all are {failure_listing or 'blank'}")
            message = t"No outcome is {alternatives}{listing}."
            return [self._note_absent_success(message, absent_values)]
        notes = [
            self._note_absent_success(f"No outcome is {quote_value(value)}.", [value])
            for value in absent_values
        ]
        if len(failures) > 1:
            listing = Private(failure_listing, f"{len(failures):,} different values")
            notes.append(
                Diagnostic(
                    "several-failure-values",
                    t"Every outcome but {alternatives} was counted as a failure: {listing}.",
                    column=self._outcome_name,
                    values=failures[:_MAX_LISTED_VALUES],
                )
            )
        return notes

    @property
    def _outcome_name(self) -> str | None:
        """The user's name for the column of outcomes, or None if there are several."""
        return None if self.options.is_wide else self.measure_names[0]

    def _build_success_predicate(self, source: Source, column: str) -> nw.Expr:
        """Return whether a cell equals any success value or meets all cutoffs; null if unknown."""
        if not self.options.success:
            text = cells.normalise_for_matching(nw.col(column))
            is_boolean = text.is_in(cells.TRUE_VALUES + cells.FALSE_VALUES)
            return nw.when(is_boolean).then(text.is_in(cells.TRUE_VALUES))
        alternatives = [self._match_value(source, column, value) for value in self.success_values]
        if self.cutoffs:
            is_observed = ~cells.is_blank(cells.to_trimmed_text(nw.col(column)))
            requirements = (
                ~matching.match_value(source, column, cutoff.value)
                if cutoff.operator == "!="
                else matching.evaluate_inequality(source, column, cutoff)
                for cutoff in self.cutoffs
            )
            alternatives.append(nw.all_horizontal(is_observed, *requirements, ignore_nulls=False))
        return nw.any_horizontal(*alternatives, ignore_nulls=False)

    def _match_value(self, source: Source, column: str, value: str) -> nw.Expr:
        """Return whether a cell equals `value`, under the `alike` option."""
        if self.options.alike != "keep":  # `review_sums` finds any variants, with no further scan
            return matching.match_value(source, column, value)
        matches = matching.find_spellings(source, column, value).select_matches("keep")
        return cells.is_one_of(cells.to_raw_text(nw.col(column)), matches)

    def _is_empty_row(self) -> nw.Expr:
        """Return whether a row is a gap in a sheet. With one column, it is a blank outcome."""
        columns = list(self.column_names)[self.source.part_label_count : len(self.source.names)]
        if self.source.numbering != "spreadsheet" or len(columns) == 1:
            return nw.col(ROW) < 0  # always false
        empties = (cells.is_empty(nw.col(column), self.schema[column]) for column in columns)
        return nw.all_horizontal(*empties, ignore_nulls=True)

    def _stack_cells(self, frame: LazyFrame) -> LazyFrame:
        """Repeat each row for each measure, with its `cell` and any per-column `is_success`."""
        columns_by_measure = [
            {"cell": cell.cast(nw.String) if self._has_mixed_types else cell}
            for cell in map(nw.col, self.measure_columns)
        ]
        for columns, predicate in zip(columns_by_measure, self._column_predicates, strict=False):
            columns["is_success"] = predicate
        return self._stack_measures(frame, columns_by_measure)

    def _parse_rows(self, frame: LazyFrame) -> LazyFrame:
        """Count equal cells first where possible, so that each distinct text is parsed once."""
        by = [column for column in self.by if column != self.measure_label]
        rows = self._stack_cells(frame)
        if self._column_predicates:
            rows = rows.with_columns(rows=nw.lit(1))
        else:
            equal_cells = rows.group_by(*by, MEASURE_INDEX, "cell")
            rows = equal_cells.agg(nw.col(ROW).min(), nw.len().alias("rows"))
            rows = rows.with_columns(is_success=self._stacked_predicate)
        cell, is_success, n = nw.col("cell"), nw.col("is_success"), nw.col("rows").cast(nw.Float64)
        is_blank = cells.is_blank(cells.to_trimmed_text(cell)) & ~is_success.fill_null(False)
        raw_text, normalised_text = cells.to_raw_text(cell), cells.normalise_for_matching(cell)
        if self.cutoffs:
            raw_text, normalised_text = nw.when(is_success.is_null()).then(raw_text), nw.lit("")
        blank_status = RowStatus.PARTLY_BLANK if self.options.blank == "zero" else RowStatus.BLANK
        return rows.select(
            *by,
            ROW,
            MEASURE_INDEX,
            rows=n,
            k=n * is_success.fill_null(False).cast(nw.Float64),
            n=n,
            raw_text=raw_text,
            normalised_text=normalised_text,
            status=build_case_expression(
                (is_blank, blank_status),
                (is_success.is_null(), RowStatus.FAULTY),
                default=RowStatus.VALID,
            ),
        )

    def _diagnose_cells(
        self, invalid_values: pl.Series, column_sums: pl.DataFrame, fixes: list[Fix]
    ) -> Diagnostic:
        """Return the error for the distinct `invalid_values` of one column, without a location."""
        values = invalid_values.head(MAX_EXCLUDED_VALUES)
        if self.cutoffs:
            success = Option("success", to_option_value(self.options.success))
            return Diagnostic(
                "incomparable-value",
                t"It can't be compared with {success}. {matching.COMPARISON_RULE}",
                fixes=fixes,
                values=values,
            )
        all_values = column_sums["value"].unique().sort()
        listing = ""
        if len(all_values) <= _MAX_LISTED_VALUES:
            listing = f"The column's values are {quote_values(all_values.to_list())}. "
        return Diagnostic(
            "invalid-outcome",
            t"{listing}An outcome must be 0 or 1, true or false, yes or no, or pass or fail. For "
            t"other values, name the successes with {Option('success')}, or give a cutoff such as "
            t"{Option('success', '>=100')}. For counts, use {Option('successes')}.",
            fixes=fixes,
            values=values,
        )

    def _suggest_success_values(self, sums: pl.DataFrame) -> list[Fix]:
        """Return a fix for each outcome as the success, if there are at most two outcomes."""
        is_observed = pl.col("status").is_in([RowStatus.VALID, RowStatus.FAULTY])
        values = sums.filter(is_observed)["value"].unique().sort()
        if len(values) > 2 or any(map(_parse_valid_cutoff, values)):
            return []
        return [
            Fix(f"Count {quote_value(value)} as the success", "tally", {"success": value})
            for value in values
        ]

    def _suggest_cutoff_exceptions(self, invalid_values: pl.Series) -> list[Fix]:
        """Return the fixes that read `invalid_values` as failures, successes or not measured."""
        success = self.options.success
        if len(invalid_values) > min(MAX_EXCLUDED_VALUES, MAX_MATCHED_VALUES - len(success)):
            return []
        values = invalid_values.to_list()
        listing, exceptions = quote_values(values), [f"!={value}" for value in values]
        fixes = [
            Fix(f"Count {listing} as a failure", "tally", {"success": [*success, *exceptions]})
        ]
        if not any(map(_parse_valid_cutoff, values)):
            fixes.append(
                Fix(f"Count {listing} as a success", "tally", {"success": [*success, *values]})
            )
        if not self.options.is_wide:  # `where` would drop the other outcomes in the row too
            excluded = [(self.measure_columns[0], value) for value in values]
            fixes += self.suggest_exclusion("Leave out such rows", excluded)
        return fixes

    def _find_absent_values(self, sums: pl.DataFrame) -> list[str]:
        """Return the success values that no cell equals, or raise if one has similar labels."""
        success_texts = sums.filter(pl.col("k") > 0).select("raw_text")
        source = replace(self.source, frame=nw.from_native(success_texts.lazy()))
        absent_values, errors = [], []
        for value in self.success_values:
            spellings = matching.find_spellings(source, "raw_text", value)
            if not spellings.matches:
                absent_values.append(value)
            if variants := spellings.list_ambiguous_variants(
                self.options.alike, self.success_values
            ):
                is_variant = pl.col("raw_text").str.strip_chars(cells.WHITESPACE).is_in(variants)
                name = self.measure_names[sums.filter(is_variant)[MEASURE_INDEX].sort()[0]]
                errors.append(
                    matching.diagnose_variants(value, variants, name, SIMILAR_LABEL_FIXES)
                )
        if errors:
            raise InputError.from_diagnostics(errors[:MAX_DIAGNOSTICS])
        return absent_values

    def _check_absent_values(self, absent_values: list[str], failures: list[str]) -> None:
        """Raise `InputError` if an absent value resembles one of `failures`, or all are absent."""
        candidates, errors = failures[:_MAX_LISTED_VALUES], []
        has_successes = absent_values != self.success_values
        for value in absent_values:
            typos = difflib.get_close_matches(value.lower(), candidates, 1, _MIN_TYPO_SIMILARITY)
            if has_successes and not typos:
                continue
            others = [other for other in self.success_values if other != value]
            fixes = []
            closest = find_closest(value, candidates) or next(iter(typos), None)
            if closest and not _parse_valid_cutoff(closest):
                corrected = to_option_value([*others, closest])
                fixes.append(Fix(f"Use {quote_value(closest)}", "tally", {"success": corrected}))
            if has_successes:
                description = f"Drop {quote_value(value)}, which no row has"
                fixes.append(Fix(description, "tally", {"success": to_option_value(others)}))
            errors.append(
                Diagnostic(
                    "unmatched-value",
                    t"No outcome equals {Option('success', value)}."
                    t"{suggest_closest(value, candidates)} The outcomes that would be failures "
                    t"are {quote_values(failures, _MAX_LISTED_VALUES)}.",
                    fixes=fixes,
                    column=self._outcome_name,
                    values=[value],
                )
            )
        if errors:
            raise InputError.from_diagnostics(errors[:MAX_DIAGNOSTICS])

    def _review_cutoffs(self, sums: pl.DataFrame) -> list[Diagnostic]:
        """If there is no success, return a note, or raise if several inequalities were given."""
        if sums["k"].sum():
            return []
        success = self.options.success
        if sum(cutoff.operator != "!=" for cutoff in self.cutoffs) > 1:
            raise InputError(
                "disjoint-cutoffs",
                t"No outcome meets all of {Option('success', success)}, and several cutoffs must "
                t"hold together. To count outcomes outside a range, give the range and use its "
                t"failures.",
                column=self._outcome_name,
                values=success,
            )
        message = f"No outcome meets {' and '.join(map(quote_value, success))}."
        return [self._note_absent_success(message, list(success))]

    def _note_absent_success(self, message: Text, values: list[str]) -> Diagnostic:
        return Diagnostic("absent-success", message, column=self._outcome_name, values=values)


def _parse_valid_cutoff(value: str) -> Condition | None:
    """Return the cutoff in a value of `success`, or None for a literal such as ">50K"."""
    cutoff = parse_cutoff(value)
    if cutoff and (cutoff.operator == "!=" or matching.is_inequality(cutoff)):
        return cutoff
    return None
