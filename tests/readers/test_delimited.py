"""Separators, line ends, quoting and row names in delimited text."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kofn import estimate, tally
from tests.support import get_diagnostic, raises_code

TABLE = "lot,k,n\nAé,5,10\n007,3,200\n"


@pytest.mark.parametrize(
    "content",
    [
        *(TABLE.replace(",", separator) for separator in (",", ";", "\t", "|", ", ", "   ")),
        *(TABLE.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", ",,,\n", "\n  \n")),
        *(TABLE.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        TABLE.rstrip(),
        "\n\n" + TABLE,
        'Trial in 5" pots; k and n\n"Saved\non Monday",by,me,at,noon\n\n' + TABLE,
        "# A comment, with a comma\n# and another\n" + TABLE + "Source: the lab\n",
        "sep=;\n" + TABLE.replace(",", ";"),
        "x^2 test\n" + TABLE,
        'lot, "k", "n"\n"Aé", "5", "10"\n"007", "3", "200"\n',
        'lot,"K\n", N \nAé,5,10\n007,3,200\n',
        "lot,k,n\nAé,5,10,\n007,3,200,\n",
        "lot,k,n\nAé,5,10\n007,3,200,,\n",
        ",lot,k,n\n,Aé,5,10\n,007,3,200\n",
    ],
)
def test_dialects_give_the_same_counts(tally_text, list_groups, content):
    assert list_groups(tally_text(content)) == [("Aé", 5, 10), ("007", 3, 200)]


@pytest.mark.parametrize(
    "content",
    [
        '"lot";"k";"n"\n"a";"A";5;10\n"b";"B";3;20\n',
        '"lot" "k" "n"\n"1" "A" 5 10\n"2" "B" 3 20\n',
        '"","lot","k","n"\n"1","A",5,10\n"2","B",3,20\n',
        "lot\tk\tn\n1\tA\t5\t10\n2\tB\t3\t20\n",
    ],
)
def test_r_row_names_do_not_shift_the_columns(tally_text, list_groups, content):
    assert list_groups(tally_text(content, by="lot")) == [("A", 5, 10), ("B", 3, 20)]


def test_r_row_names_are_noted(tally_text):
    get_diagnostic(tally_text("lot\tk\tn\n1\tA\t5\t10\n2\tB\t3\t20\n"), "row-names")


@pytest.mark.parametrize("text", ["day,k,n\n1,120,1,200\n2,130,1,300\n", "lot,k,n\n1,10,50,80\n"])
def test_extra_field_in_numbered_rows_is_not_a_row_name(tally_text, text):
    with raises_code("extra-fields", row=2) as caught:
        tally_text(text)
    assert len(caught.value.diagnostics[0].values) == 4


def test_quote_inside_an_unquoted_field_is_literal(tally_text, list_groups):
    text = 'pot,k,n\n5" pot,1,9\ntray,2,9\n6" pot,4,9\n'
    assert list_groups(tally_text(text)) == [('5" pot', 1, 9), ("tray", 2, 9), ('6" pot', 4, 9)]


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("lot,k,n,note\nA,1,2,x\nB,1,200,5000,y\n", 3),
        ("lot,k,n,note\nA,1,2,\nB,1,200,5000,\n", 3),
        ("lot,k,n\nA,10,1,200\nB,20,1,300\n", 2),
        ("lot,k,n\nA,1,2,\nB,1,200,5000\n", 3),
        ('"Two\nlines"\n\nlot,k,n\n"A\nB",1,2\nB,1,200,5000\n', 5),
        pytest.param("k,n,lot\n" + "1,2,A\n" * 49_998 + "1,200,5000,B\n1,2,A\n", 50_000, id="late"),
    ],
)
@pytest.mark.parametrize("overall", [False, True])
def test_unquoted_thousands_separator_raises(tally_text, content, row, overall):
    with raises_code("extra-fields", row=row) as caught:
        tally_text(content, overall=overall)
    assert "200" in caught.value.diagnostics[0].values


def test_extra_field_among_outcomes_raises(tally_text):
    with raises_code("extra-fields", row=3, values=["0", "b", "c"]):
        tally_text("ok,user\n1,a\n0,b,c\n", outcome="ok")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("", "empty-table"),
        ("\n ,\n", "empty-table"),
        ("lot,k,n", "empty-table"),
        ("lot,k,n\n\n", "empty-table"),
        (bytes(range(256)), "unknown-format"),
    ],
)
def test_file_without_a_table_raises(tally_text, content, code):
    with raises_code(code):
        tally_text(content)


@pytest.mark.parametrize(
    "text",
    [
        'lot,k,n\nA,1,2\n"B,1,2\nC,1,2\n"D",1,2\n',
        'lot,k,n,note\nA,45,50,mouldy\nB,10,50,"\nC,12,50,"\nD,40,50,ok\n',
        'lot\tk\tn\tnote\nA,1\t45\t50\t\nB\t10\t50\t"cracked\nC\t12\t50\t\nD\t40\t50\tpot 6"\n',
    ],
)
def test_quote_that_spans_data_rows_raises(tally_text, text):
    with raises_code("unbalanced-quote", row=3):
        tally_text(text)


def test_ditto_marks_in_a_later_block_raise(tally_text):
    with raises_code("unbalanced-quote", row=200_002):
        tally_text("lot,k,n,note\n" + "A,1,2,dry\n" * 200_000 + 'B,1,2,"\nC,1,2,"\n', by="lot")


def test_ditto_marks_among_outcomes_raise(tally_text):
    with raises_code("unbalanced-quote", row=3):
        tally_text('ok,note\nyes,wet\nyes,"\nno,"\n', outcome="ok")


def test_multiline_field_is_one_value(tally_text):
    assert tally_text('lot,k,n,note\nA,4,5,"wet\ncold, dark, old, 2"\nB,1,5,\n').k.tolist() == [
        4,
        1,
    ]


def test_multiline_field_may_exceed_the_default_csv_limit(tally_text, list_groups):
    text = 'ok,answer\nfull,"Well\nhm, no"\nnone,"' + "so, then\n" * 20_000 + '"\n'
    assert list_groups(tally_text(text, outcome="ok", success="full")) == [(1, 2)]


def test_single_column_is_not_split_at_spaces(tally_text):
    text = "result\nnot detected\ndetected\nnot detected\nnot detected\n"
    counts = tally_text(text, outcome="result", success="detected")
    assert (counts.k.tolist(), counts.n.tolist()) == ([1], [4])


@pytest.mark.parametrize("row", ['A, "yes"\n', 'A,"yes"\r', "A,yes,,\n", '"A\n",yes\n'])
def test_irregular_row_in_a_later_block_is_normalised(tally_text, list_groups, row):
    text = "arm,ok\n" + "A,yes\n" * 300_000 + row * 50
    assert list_groups(tally_text(text, outcome="ok", success="yes", by="arm")) == [
        ("A", 300_050, 300_050)
    ]


LABELS = st.text('ab ,;"\n', max_size=5).map(lambda text: f"<{text}>")
QUOTING_MODES = st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
LINE_ENDS = st.sampled_from(["\n", "\r\n", "\r"])


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(LABELS, QUOTING_MODES, LINE_ENDS), max_size=12),
    st.sampled_from(",;\t"),
    st.integers(1, 60),
)
def test_quoted_labels_round_trip_at_any_block_size(rows, separator, block_bytes):
    text = separator.join(["lot", "k", "n\nfirst", "0", "1\n"])
    for exponent, (label, quoting, line_end) in enumerate(rows, 1):
        line = io.StringIO()
        csv.writer(line, delimiter=separator, quoting=quoting).writerow([label, 1, 2**exponent])
        text += line.getvalue().removesuffix("\r\n") + line_end
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kofn.readers.content.BLOCK_BYTES", block_bytes)
        counts = tally(io.StringIO(text), successes="k", trials="n", totals="keep")
    assert counts.labels["lot"].tolist() == ["first", *(label for label, _, _ in rows)]
    assert counts.n.tolist() == [2**exponent for exponent in range(len(rows) + 1)]


def test_escaped_formulas_round_trip_through_a_saved_table(tmp_path):
    labels = ["+N", "-P", "=x", "@a", "'+N", "'tis", "blé", "+5", 'a,"b"']
    data = {"+lot": labels, "k": [1] * 9, "n": [9] * 9}
    estimate(tally(data, successes="k", trials="n")).save(tmp_path / "out.csv")
    counts = tally(tmp_path / "out.csv", successes="k", trials="n", by="+lot")
    assert counts.labels["+lot"].tolist() == labels
