"""The rule that detects rows which repeat the counts of other rows.

A row is a suspected summary if its label means a total, or means an average and the numbers agree,
or if its counts equal the sum of three or more other rows or exceed it by under 1%. Two other rows
suffice if its label hints at a total, as "All" or a blank does. Sums that are likely to arise by
coincidence are ignored. Throughout, k is successes and n is trials.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from kofn.aggregation.rows import summary_labels
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.readers.source import ROW

_MIN_TERMS = 3  # rows that a row with no hint must be the sum of
_MAX_EXCESS = 0.01  # relative; a total may include a few cases that no other row has
_MIN_TRIALS = 20  # smaller counts add up by coincidence, so are suspect only in the last row
_MIN_HINTED_TRIALS = 10  # the same under a label like ALL, which may be a leukaemia
_ROUND_TRIALS = 100  # at this n per row, irregular n add up by coincidence as often as round ones


class FinalTotal(NamedTuple):
    """A last row that is exactly the sum of the others, and whether its label indicates that."""

    row_id: int
    is_labelled: bool


class SummaryDetector:
    """Applies the rule to a table whose entries each stand for one row or several similar ones.

    Every array has one element for each entry.

    Attributes:
        table: The entries. Beside `ROW`, `part`, `rows`, `k` and `n`, it has `k_tolerance` (the
            error in k that rounded percentages allow) and `mean_tolerance` (the same for a rounded
            mean). Each label is text, null where an entry stands for several values, and has a
            flag named with the suffix `_is_empty`.
        titles: The label columns that name a row.
        remarks: The other label columns, in which "total" may mean a total loss.
        has_trials: If false, n is a copy of k, which is too little evidence without a label.
        has_hint: Whether each entry's label hints at a total.
    """

    def __init__(
        self, table: pl.DataFrame, titles: list[str], remarks: list[str], *, has_trials: bool
    ) -> None:
        self.table, self.titles, self.remarks, self.has_trials = table, titles, remarks, has_trials
        self.k: Floats = table["k"].to_numpy()
        self.n: Floats = table["n"].to_numpy()
        self.row_counts: Floats = table["rows"].to_numpy()
        self.k_tolerance: Floats = table["k_tolerance"].to_numpy()
        self.part: Ints = table["part"].to_numpy()
        # A label that all rows share, as when only totals are selected, marks none of them.
        varying = (table[column] for column in titles + remarks if table[column].n_unique() > 1)
        self._summary_columns = {
            labels.name: labels
            for labels in varying
            if labels.str.contains(summary_labels.ANY_SUMMARY).any()
        }
        has_title_hint = self._match_labels(titles, summary_labels.TOTAL_HINT)
        self.has_hint = has_title_hint | self._match_labels(remarks, summary_labels.TOTAL)
        self.is_last: Bools = table[ROW].to_numpy() == table[ROW].max()

    def find_final_total(self) -> FinalTotal | None:
        """Return the last row if it is exactly the sum of two or more other rows."""
        other_k, other_n, other_row_counts = (
            values.sum() - values for values in (self.k, self.n, self.row_counts)
        )
        is_sum = _matches_sum(self.k, self.n, other_k, other_n, self.k_tolerance)
        if not (is_sum & (self.row_counts == 1) & (other_row_counts > 1) & self.is_last).any():
            return None
        empty_masks = map(self._get_empty_mask, (*self.titles, *self.remarks))
        has_only_blank = self._unite_masks(
            mask for mask in empty_masks if self.row_counts[mask].sum() == 1
        )
        last_index = int(self.is_last.argmax())
        is_labelled = bool(self.has_hint[last_index] or has_only_blank[last_index])
        if is_labelled or other_n[last_index]:
            return FinalTotal(self.table[ROW][last_index], is_labelled)
        return None

    @ignore_float_errors
    def find_suspects(self, *, is_ordered: bool) -> Bools:
        """Return which entries are suspected summaries.

        Args:
            is_ordered: Whether the entries are consecutive single rows, so that each can be
                compared with its neighbours.
        """
        mean_n = self.n / self.row_counts
        has_blank_title = self._unite_masks(map(self._get_empty_mask, self.titles))
        is_prominent = has_blank_title | (mean_n > mean_n.max(initial=0, where=~self.has_hint))
        masks = [
            self._match_labels(self.titles, summary_labels.TOTAL),
            self._match_labels(self.remarks, summary_labels.TOTAL) & is_prominent,
            self.find_means(is_ordered=is_ordered),
            self.find_hinted_rollups(),
        ]
        if self.has_trials:
            masks.append(self._find_grand_totals())
        if self.has_trials and 0 < self.k.sum() < self.n.sum():
            masks.append(self._find_label_rollups() & (mean_n >= _MIN_TRIALS))
        if self.part.max() - self.part.min() > 1:  # one of the stacked tables may sum the others
            masks.append(self._find_rollups(self.part))
        if is_ordered:
            masks += [self._find_run_totals(direction) for direction in (1, -1)]
        return self._unite_masks(masks)

    def find_hinted_rollups(self) -> Bools:
        """Return the entries with a hint, or a blank title, if together they sum all the others."""
        hint_masks = [self.has_hint]
        hint_masks += [
            self._match_labels([title], summary_labels.TOTAL_HINT) for title in self.titles
        ]
        rollups = [
            mask & self._find_rollups(mask, max_excess=_MAX_EXCESS)
            for mask in hint_masks
            if mask.any()
        ]
        rollups += [
            mask & self._find_rollups(mask) for mask in map(self._get_empty_mask, self.titles)
        ]
        return self._unite_masks(rollups)

    @ignore_float_errors
    def find_means(self, *, is_ordered: bool) -> Bools:
        """Return the entries labelled as a mean whose numbers agree, with any SD or the like."""
        columns = [*self.titles, *self.remarks]
        has_mean_label = self._match_labels(
            columns, summary_labels.MEAN if is_ordered else "(?i)^mean$"
        )
        if not has_mean_label.any():
            return has_mean_label
        is_statistic = self._match_labels(columns, summary_labels.STATISTIC) & ~has_mean_label
        if is_ordered:  # SE may be a region, so a statistic must be adjacent to a mean
            run_ids: Ints = np.cumsum(~(is_statistic | has_mean_label))
            is_statistic &= np.isin(run_ids, run_ids[has_mean_label])
        is_data = ~(has_mean_label | self.has_hint)
        is_mean = self._verify_means(has_mean_label, is_data & ~is_statistic, is_ordered=is_ordered)
        if is_mean.any():
            return is_mean | is_statistic
        return self._verify_means(has_mean_label, is_data, is_ordered=is_ordered)

    def _match_labels(self, columns: list[str], pattern: str) -> Bools:
        """Return whether any label in `columns` matches `pattern`, a subset of `ANY_SUMMARY`."""
        return self._unite_masks(
            self._summary_columns[column].str.contains(pattern).fill_null(False).to_numpy()
            for column in columns
            if column in self._summary_columns
        )

    def _get_empty_mask(self, column: str) -> Bools:
        """Return whether each label in `column` was empty before `fill_down`."""
        return self.table[f"{column}_is_empty"].to_numpy()

    def _verify_means(self, has_mean_label: Bools, is_data: Bools, *, is_ordered: bool) -> Bools:
        """Return the entries of `has_mean_label` that equal the mean of the data in their block.

        A block ends or starts at each labelled entry, and most blocks must agree. Without
        `is_ordered`, the table is one block.
        """
        block_layouts: list[Ints] = [np.zeros(len(is_data), np.int64)]
        if is_ordered:
            block_layouts = [
                has_mean_label[::direction].cumsum()[::direction] - has_mean_label
                for direction in (1, -1)
            ]
        tolerance: Floats = self.table["mean_tolerance"].to_numpy()
        masks = []
        for block_ids in block_layouts:
            mean_row_count = _sum_by_key(block_ids, self.row_counts * has_mean_label)
            data_row_count = _sum_by_key(block_ids, self.row_counts * is_data)
            agrees = has_mean_label & (data_row_count > 1)
            for counts in (self.k, self.n):
                stated_mean = _sum_by_key(block_ids, counts * has_mean_label) / mean_row_count
                data_mean = _sum_by_key(block_ids, counts * is_data) / data_row_count
                agrees &= abs(stated_mean - data_mean) <= tolerance
            masks.append(agrees & _is_majority(agrees, has_mean_label))
        return self._unite_masks(masks)

    def _find_grand_totals(self) -> Bools:
        """Return the single rows that sum all the others, whatever their label."""
        is_sum = self._find_rollups(np.arange(len(self.n)), _MIN_TERMS, _MAX_EXCESS)
        excess_k, excess_n = (2 * counts - counts.sum() for counts in (self.k, self.n))
        is_plausible = (self.n >= _MIN_TRIALS) & (excess_k <= excess_n + self.k_tolerance)
        mask: Bools = is_sum & (self.row_counts == 1) & (self.is_last | is_plausible)
        return mask

    def _find_label_rollups(self) -> Bools:
        """Return the entries that share a title, such as "World", and sum all the others."""
        label_ids = (
            self.table[title].rank("dense").fill_null(0).to_numpy() for title in self.titles
        )
        return self._unite_masks(
            (ids > 0) & self._find_rollups(ids, _MIN_TERMS) for ids in label_ids
        )

    @ignore_float_errors
    def _find_rollups(self, keys: Ints | Bools, min_terms: int = 1, max_excess: float = 0) -> Bools:
        """Return whether the entries with each key sum to a multiple of all the other entries.

        Each level of subtotals adds one multiple. The test doesn't depend on the order of rows.

        Args:
            keys: A non-negative key for each entry.
            min_terms: The least number of other rows for each row with the key.
            max_excess: The relative amount by which the counts may exceed the multiple.
        """
        k, n, row_count, tolerance = (
            _sum_by_key(keys, values)
            for values in (self.k, self.n, self.row_counts, self.k_tolerance)
        )
        other_k, other_n = self.k.sum() - k, self.n.sum() - n
        other_row_count = self.row_counts.sum() - row_count
        level_count: Floats = np.floor(n / other_n)
        has_valid_levels = (level_count >= 1) & (level_count <= row_count)
        is_minority = (row_count < other_row_count) & (min_terms * row_count <= other_row_count)
        is_sum = _matches_sum(
            k, n, level_count * other_k, level_count * other_n, tolerance, max_excess
        )
        mask: Bools = has_valid_levels & is_minority & is_sum
        return mask

    def _find_run_totals(self, direction: int) -> Bools:
        """Return the entries that sum the run just above them, or below for a `direction` of -1."""
        k, n, has_hint, tolerance = self.k, self.n, self.has_hint, self.k_tolerance
        runs = _sum_preceding_runs(k[::direction], n[::direction])
        run_k, run_n, run_length = (values[::direction] for values in runs)
        is_close = _matches_sum(k, n, run_k, run_n, tolerance, _MAX_EXCESS) & (n > 0)
        is_close &= has_hint | (k - run_k <= n - run_n + tolerance)  # extra successes need trials
        is_large_if_hinted = (run_length > 1) & (n >= _MIN_HINTED_TRIALS)
        is_large_otherwise = (run_length >= _MIN_TERMS) & (n >= _MIN_TRIALS)
        is_large: Bools = np.where(has_hint, is_large_if_hinted, is_large_otherwise)
        is_sum = is_close & is_large & (has_hint | self.has_trials)
        probability = _estimate_coincidence(k, n, run_k - tolerance, run_n, run_length)
        is_improbable = len(n) * probability < 1
        # If trials often add up and successes don't, the study's design explains it.
        is_consistent = _is_majority(is_sum, is_large & (run_n == n))
        masks = [
            is_close & self._match_labels(self.titles, summary_labels.SUBTOTAL),
            is_sum & has_hint & (is_improbable | _is_majority(is_sum & has_hint, has_hint)),
            is_sum & is_improbable & is_consistent,
        ]
        if self.has_trials and min(k.sum(), (n - k).sum()) >= _MIN_TRIALS:
            # Shorter runs count if their totals together sum the table, as in a pivot table.
            for min_length in range(1, _MIN_TERMS + 1):
                is_subtotal = is_close & (run_length >= min_length)
                if (is_subtotal & (n >= _MIN_TRIALS)).sum() > 1:
                    masks.append(
                        is_subtotal & self._find_rollups(is_subtotal, max_excess=_MAX_EXCESS)
                    )
        return self._unite_masks(masks)

    def _unite_masks(self, masks: Iterable[Bools]) -> Bools:
        """Return the elementwise OR of `masks`, which is all false if there are none."""
        union: Bools = np.zeros(len(self.n), bool)
        for mask in masks:
            union |= mask
        return union


def _matches_sum(
    k: Floats, n: Floats, sum_k: Floats, sum_n: Floats, k_tolerance: Floats, max_excess: float = 0
) -> Bools:
    """Return whether `k` and `n` equal the sums, or exceed them by under `max_excess`, relative."""
    k_matches = (sum_k - k_tolerance <= k) & (k <= sum_k * (1 + max_excess) + k_tolerance)
    n_matches: Bools = (n == sum_n) | ((sum_n < n) & (n < sum_n * (1 + max_excess)))
    return k_matches & n_matches


def _sum_preceding_runs(k: Floats, n: Floats) -> tuple[Floats, Floats, Floats]:
    """Return k, n and the length of the longest run just before each entry whose n is no larger."""
    k_before: Floats = k.cumsum() - k
    n_before: Floats = n.cumsum() - n
    start: Ints = np.searchsorted(n_before, n_before - n)
    length: Floats = np.arange(len(n), dtype=np.float64) - start
    return k_before - k_before[start], n_before - n_before[start], length


def _estimate_coincidence(
    k: Floats, n: Floats, run_k: Floats, run_n: Floats, run_length: Floats
) -> Floats:
    """Estimate the probability that an ordinary row's counts are as close to those of a run.

    The factor for k is from the normal density of the difference of two binomial counts. That for
    n is 1 if n is a multiple of 10, since round numbers of trials often add up.
    """
    k_scale_squared: Floats = 4 * np.pi * k * (n - k) / n
    k_scale: Floats = np.sqrt(k_scale_squared)
    k_factor: Floats = (1 + k - run_k) / k_scale
    irregular_n_factor: Floats = (1 + n - run_n) * _ROUND_TRIALS * run_length / n
    is_round: Bools = n % 10 == 0
    n_factor: Floats = np.where(is_round, 1, irregular_n_factor)
    probability: Floats = k_factor.clip(max=1) * n_factor.clip(max=1)
    return probability


def _sum_by_key(keys: Ints | Bools, values: Floats) -> Floats:
    """Return, for each entry, the sum of `values` over the entries with the same key."""
    sums: Floats = np.asarray(np.bincount(keys, values))
    return sums[keys.astype(np.int64)]


def _is_majority(subset: Bools, population: Bools) -> bool:
    """Return whether `subset` has over half as many true elements as `population`."""
    return bool(2 * subset.sum() > population.sum())
