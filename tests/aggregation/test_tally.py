"""Grouping, ordering and option validation in `tally`."""

import csv
import io
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kofn import tally
from tests.support import get_codes, raises_code

DISHES = "lot,dish,k,n\nB,1,5,10\nA,1,3,10\nB,2,6,10\n"


def test_each_row_is_a_group_by_default(tally_text, list_groups):
    counts = tally_text(DISHES)
    assert list_groups(counts) == [("B", "1", 5, 10), ("A", "1", 3, 10), ("B", "2", 6, 10)]
    assert (tuple(counts.labels), counts.key_columns, counts.notes) == (("lot", "dish"), (), ())


def test_groups_are_ordered_by_first_appearance(tally_text, list_groups):
    counts = tally_text(DISHES, by=" LOT")
    assert list_groups(counts) == [("B", 11, 20), ("A", 3, 10)]
    assert counts.key_columns == ("lot",)


def test_overall_sums_successes_and_failures(tally_text, list_groups):
    assert list_groups(tally_text(DISHES, successes="k", failures="n", overall=True)) == [(14, 44)]


def test_count_column_can_also_be_a_group_column(tally_text, list_groups):
    assert list_groups(tally_text(DISHES, by="n")) == [("10", 14, 30)]


def test_data_above_the_header_is_noted(tally_text):
    (note,) = tally_text("A,1,9\nB,2,9\nlot,k,n\nM,4,9\n").diagnostics
    assert (note.code, note.row, note.values) == ("rows-above-header", 3, (2,))


def test_repeated_column_name_raises_only_if_an_option_uses_it(tally_text):
    text = "note,k,n,note,N\na,1,9,b,20\n"
    assert list(tally_text(text).labels) == ["note", "note_2", "N"]
    assert tally_text(text, successes="K", trials="N").n.tolist() == [20]
    with raises_code("ambiguous-column"):
        tally_text(text, by="note")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({}, "missing-option"),
        ({"successes": "k"}, "missing-option"),
        ({"outcome": "lots"}, "unknown-column"),
        ({"successes": "k", "trials": "n", "failures": "n"}, "conflicting-options"),
        ({"successes": "k", "outcome": "n"}, "conflicting-options"),
        ({"successes": "k", "trials": "K"}, "conflicting-options"),
        ({"successes": "k", "trials": "n", "out_of": 5}, "conflicting-options"),
        ({"percents": "k", "failures": "n"}, "conflicting-options"),
        ({"successes": ["k", "k"], "out_of": 5}, "conflicting-options"),
        ({"outcome": "k", "by": "lot", "overall": True}, "conflicting-options"),
        ({"successes": "k", "trials": "n", "success": "x"}, "missing-option"),
        ({"outcome": "k", "pool_columns": True}, "missing-option"),
        ({"successes": "k", "trials": ["n", "k"]}, "shape-mismatch"),
        ({"successes": "k", "out_of": 2.5}, "fractional-count"),
        ({"successes": [5.5], "trials": "n"}, "invalid-type"),
        ({"outcome": "k", "header": "no"}, "invalid-type"),
        ({"outcome": "k", "rows": "replicate"}, "invalid-choice"),
        ({"outcome": "k", "alike": "merged"}, "invalid-choice"),
        ({"outcome": "k", "blank": None}, "invalid-choice"),
        ({"outcome": "k", "sheet": "one"}, "inapplicable-option"),
    ],
)
def test_invalid_options_raise(options, code):
    with raises_code(code):
        tally(io.StringIO("Trial 4\n" + DISHES), **options)


def test_group_with_too_many_trials_raises(tally_text):
    with raises_code("out-of-range", values=[1.9e12]):
        tally_text("k,n\n1,1e12\n2,9e11\n", overall=True)


def test_importing_tally_loads_no_heavy_library():
    heavy_modules = {"polars", "narwhals", "chardet", "python_calamine", "openpyxl", "scipy"}
    code = (  # the package is left uninitialised, so that only this module's imports count
        "import importlib.util, sys;"
        "sys.modules['kofn'] = importlib.util.module_from_spec(importlib.util.find_spec('kofn'));"
        f"import kofn.inference.tally; print({heavy_modules} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    rows=st.lists(
        st.tuples(
            st.text('xé7 ,;"\n\t=#', min_size=1, max_size=5).filter(str.strip),
            st.integers(0, 10**9),
            st.integers(0, 10**9),
        ),
        min_size=1,
        max_size=12,
    ),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_csv_dialect_sums_as_in_plain_python(rows, separator, line_end, encoding, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([["A title"], [], ["lot", "k", "f"], *rows])
    expected = {}
    for lot, successes, failures in rows:
        k, n = expected.get(lot.strip(), (0, 0))
        expected[lot.strip()] = (k + successes, n + successes + failures)
    content = text.getvalue().encode(encoding)
    columns = {"successes": "k", "failures": "f", "by": "lot", "ignore": "duplicate-rows"}
    counts = tally(io.BytesIO(content), **columns)
    if encoding == "cp1252" and not content.isascii():
        # A few accents can't identify a code page, so the guess must be disclosed and correctable.
        assert "guessed-encoding" in get_codes(counts)
        counts = tally(io.BytesIO(content), **columns, encoding=encoding)
    assert counts.labels["lot"].tolist() == list(expected)
    assert list(zip(counts.k, counts.n, strict=True)) == list(expected.values())
