"""The reader for rows that hold a percentage or a proportion of their trials."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import polars as pl

from kofn.aggregation.rows import matching
from kofn.aggregation.rows.blanks import count_rows, describe_rows, get_first_row_number
from kofn.aggregation.rows.counts import CellFault, CountRowReader
from kofn.aggregation.rows.reader import MEASURE_INDEX, build_case_expression
from kofn.aggregation.rows.share_fixes import (
    is_valid_share,
    list_column_numbers,
    suggest_role,
    suggest_role_by_number,
)
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_values
from kofn.core.validation import MAX_TRIALS
from kofn.readers import cells
from kofn.readers.source import PART_INDEX, ROW, LazyFrame

_RELATIVE_TOLERANCE = 1e-13  # a spreadsheet keeps 15 significant digits


class ShareRowReader(CountRowReader):
    """Reads a `share` in [0, 1], and from it the nearest whole number of successes."""

    review_columns = ("is_inexact", "is_unsigned", "is_above_one", MEASURE_INDEX, "part")

    @property
    def share_role(self) -> str:
        """Either "percents" or "proportions"."""
        return next(iter(self.options.roles))

    def review_sums(self, sums: pl.DataFrame) -> list[Diagnostic]:
        """Check the scale of percentages, and note shares that give no whole count."""
        notes = self._check_percent_scale(sums) if self.share_role == "percents" else []
        if len(inexact := sums.filter("is_inexact")):
            rows = describe_rows(self, inexact)
            notes.append(
                Diagnostic(
                    "successes-rounded",
                    t"Rounded to the nearest whole number of successes in {rows}.",
                    row=get_first_row_number(self, inexact),
                    values=[count_rows(inexact)],
                )
            )
        return notes

    def _add_counts(self, rows: LazyFrame, roles: list[str]) -> LazyFrame:
        """Derive the successes from the share. A cell with a % sign is a percentage in any role."""
        column = f"{self.share_role}_cell"
        numbers = matching.parse_numbers(replace(self.source, frame=rows), column)
        rows = super()._add_counts(rows, [role for role in roles if role != self.share_role])
        rows = rows.with_columns(text=cells.to_trimmed_text(nw.col(column)), number=numbers)
        text, number, share = nw.col("text"), nw.col("number"), nw.col("share")
        has_percent_sign = text.str.ends_with("%")
        default_scale = 100.0 if self.share_role == "percents" else 1.0
        scale = nw.when(has_percent_sign).then(100.0).otherwise(default_scale)
        is_valid = is_valid_share(text, number, scale)
        rows = rows.with_columns(share=nw.when(is_valid).then(number / scale))
        trials = nw.col("trials").fill_null(0.0).clip(0, MAX_TRIALS)
        successes = (share * trials * (1 + _RELATIVE_TOLERANCE) + 0.5).floor().cast(nw.Float64)
        rounding_error = (share * trials - successes).abs()
        return rows.with_columns(
            successes=successes,
            successes_blank=cells.is_blank_count(text),
            successes_ambiguous=nw.lit(False),
            is_inexact=(rounding_error > _RELATIVE_TOLERANCE * trials).fill_null(False),
            is_unsigned=~has_percent_sign & (number > 0),
            is_above_one=number > 1,
            part=PART_INDEX if self.source.numbering else nw.lit(0),
        )

    def _classify_cell(self, role: str) -> nw.Expr:
        """Classify any share that is not a number in its range as `OUT_OF_RANGE`."""
        if role != self.share_role:
            return super()._classify_cell(role)
        return build_case_expression(
            (nw.col("successes_blank"), CellFault.BLANK),
            (nw.col("share").is_null(), CellFault.OUT_OF_RANGE),
            default=CellFault.NONE,
        )

    def _get_share_like_faults(self) -> set[CellFault]:
        return {CellFault.OUT_OF_RANGE}

    def _diagnose_cell(
        self, row: Mapping[str, Any], role: str, fault: CellFault, fixes: list[Fix]
    ) -> Diagnostic:
        if role != self.share_role:
            return super()._diagnose_cell(row, role, fault, fixes)
        expected = "0 to 100" if role == "percents" else "0 to 1, or from 0% to 100%"
        message = t"{Option(role)} must be a number from {expected}."
        return Diagnostic("invalid-share", message, fixes=fixes)

    def _check_percent_scale(self, sums: pl.DataFrame) -> list[Diagnostic]:
        """Raise `InputError` if, in some column and table, no number without a % sign exceeds 1.

        A spreadsheet stores 45% as 0.45. Giving the columns by number confirms the scale.

        Returns:
            A note, if the scale was confirmed in that way.
        """
        unsigned = sums.filter("is_unsigned")
        exceeds_one = pl.col("is_above_one").any().over(MEASURE_INDEX, "part")
        ambiguous = unsigned.filter(~exceeds_one).sort(ROW, MEASURE_INDEX)
        if ambiguous.is_empty():
            return []
        names = [self.measure_names[index] for index in ambiguous[MEASURE_INDEX].unique().sort()]
        subject, row_number = quote_values(names), None
        if ambiguous["part"].n_unique() < unsigned["part"].n_unique():
            subject += f" (from {self.source.describe_row(ambiguous[ROW][0])})"
            row_number = self.source.get_row_number(ambiguous[ROW][0])
        if self.options.header and list(self.options.percents) == list_column_numbers(self):
            message = f"Read {subject} as percentages, all under 1%."
            return [Diagnostic("small-percentages", message, row=row_number, column=names[0])]
        fixes = suggest_role_by_number(self, "percents", "Read 0.45 as 0.45%")
        if len(ambiguous) == len(unsigned):
            fixes = suggest_role(self, "proportions", "Read 0.45 as 45%") + fixes
        raise InputError(
            "ambiguous-percent-scale",
            t"In the rows read, no number without a % sign in {subject} is above 1, and a "
            t"spreadsheet stores 45% as 0.45. {Option('percents')} takes it as 45 or 45%, and "
            t"0.45% with its sign.",
            fixes=fixes,
            row=row_number,
            column=names[0],
        )
