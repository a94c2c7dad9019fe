"""Blank labels: merged cells, `fill_down`, and occasional omissions."""

import duckdb
import pyarrow as pa
import pytest

from kofn import tally
from tests.aggregation.support import sum_counts_after_fixes
from tests.support import get_diagnostic, get_fix_options, raises_code

MERGED_LOTS = (
    "lot,dish,k,n\nL1,A,47,50\n,B,31,50\n,C,33,50\n,D,30,50\n"
    "L2,A,34,50\n,B,46,50\n,C,45,50\n,D,47,50\n"
)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"by": "lot"}, [(313, 400), (81, 100)]), ({"where": "lot=L1"}, [(141, 200), (47, 50)])],
)
def test_merged_cells_raise_with_fixes_to_fill_or_exclude(tally_text, options, expected):
    with raises_code("merged-labels", row=3, column="lot"):
        tally_text(MERGED_LOTS, **options)
    assert sum_counts_after_fixes("merged-labels", tally_text, MERGED_LOTS, **options) == expected


def test_fill_down_fills_labels_but_not_totals_or_remarks(tally_text, list_groups):
    counts = tally_text(MERGED_LOTS + ",,313,400\n", by="lot", fill_down=True)
    assert list_groups(counts) == [("L1", 141, 200), ("L2", 172, 200)]
    with_remarks = "lot,note,k,n\nA,,1,9\n,mouldy,2,9\n,,4,9\nB,,1,9\n"
    counts = tally_text(with_remarks, where=["lot=A", "note!=mouldy"], overall=True, fill_down=True)
    assert list_groups(counts) == [(5, 18)]


@pytest.mark.parametrize("labels", ["AAB_BA_B", "ABAB_ABAB"])
def test_few_blank_labels_in_a_log_form_a_group_with_a_note(labels):
    arms = [None if label == "_" else label for label in labels]
    counts = tally({"arm": arms, "ok": [1] * len(arms)}, outcome="ok", by="arm")
    assert counts.n.tolist() == [labels.count(label) for label in "AB_"]
    note = counts.diagnostics[0]
    assert (note.code, note.row, note.column) == ("blank-label", labels.index("_"), "arm")
    assert get_fix_options(note) == [{"fill_down": True}, {"where": "arm!="}]


def test_fill_down_is_not_offered_if_any_table_starts_with_a_blank():
    first, second = ({"arm": arms, "ok": [1, 0, 1]} for arms in (["A", "A", "B"], [None, "B", "B"]))
    for data in (second, [first, second]):
        note = get_diagnostic(tally(data, outcome="ok", by="arm"), "blank-label")
        assert get_fix_options(note) == [{"where": "arm!="}]


def test_single_blank_label_is_not_a_merged_cell():
    data = {"lot": [*"ABCD", None, *"EF"], "k": range(7)}
    counts = tally(data, successes="k", out_of=9, by="lot")
    assert counts.labels["lot"].tolist() == [*"ABCD", "", *"EF"]


def test_fill_down_raises_on_unordered_rows():
    lots = duckdb.from_arrow(pa.table({"lot": ["A", None], "ok": [1, 0]}))
    with raises_code("unordered-rows", fixes=[{"fill_down": None}]):
        tally(lots, outcome="ok", by="lot", fill_down=True)
