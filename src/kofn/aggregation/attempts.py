"""The query for the number of attempts, or rows, that each arm's units have."""

from collections import Counter
from typing import NamedTuple

import narwhals as nw
import polars as pl

from kofn.aggregation.groups.group_sums import GroupSums
from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.aggregation.rows.labels import to_label_arrays
from kofn.aggregation.rows.sums import aggregate_by
from kofn.numerics.arrays import Floats
from kofn.readers import cells

_MIN_MEAN_RATIO = 1.05  # of two arms' attempts for each unit; a smaller one isn't worth a query


class ArmAttempts(NamedTuple):
    """An arm's frequency table: `unit_count` units have `k` successes in `n` attempts."""

    name: str
    k: Floats
    n: Floats
    unit_count: Floats


def count_attempts(checked: CheckedRows, groups: GroupSums) -> list[ArmAttempts]:
    """Return each arm's attempts, or nothing if there is no `unit` or their means nearly agree."""
    reader, by = checked.reader, checked.reader.by
    if reader.unit is None or not by or not _may_differ_in_attempts(checked, groups):
        return []
    rows = checked.read_counted_rows().filter(nw.col("n") > 0)
    rows = rows.with_columns(unit=cells.to_trimmed_text(nw.col(reader.unit)))
    units = aggregate_by(rows, [*by, "unit"], nw.col("k", "n").sum())
    frequencies = aggregate_by(units, [*by, "k", "n"], nw.len().alias("unit_count"))
    table = checked.canonicalise_labels(reader.source.collect(frequencies)).sort(*by, "k", "n")
    return [
        ArmAttempts(
            ", ".join(map(str, labels)),
            *arm.select("k", "n", "unit_count").cast(pl.Float64).to_numpy().T,
        )
        for labels, arm in table.partition_by(by, as_dict=True).items()
    ]


def _may_differ_in_attempts(checked: CheckedRows, groups: GroupSums) -> bool:
    """Compare the arms' mean attempts for each unit, from the sums that are already collected."""
    by = checked.reader.by
    sums = checked.canonicalise_labels(checked.counted_sums)
    attempt_counts: Counter[str] = Counter()
    unit_counts: Counter[str] = Counter()
    for counter, labels, n in (
        (attempt_counts, to_label_arrays(sums, {column: column for column in by}), sums["n"]),
        (unit_counts, groups.labels, groups.sums["n"]),
    ):
        columns = [values.tolist() for values in labels.values()][: len(by)]
        for *arm, count in zip(*columns, n, strict=True):
            counter[repr(arm)] += count
    means = [attempt_counts[arm] / count for arm, count in unit_counts.items() if count]
    return len(means) > 1 and max(means) >= _MIN_MEAN_RATIO * min(means)
