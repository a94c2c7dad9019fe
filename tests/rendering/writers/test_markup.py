"""Tests of the Markdown and LaTeX writers."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import kofn
from kofn.core.table import Table

LABELS = [
    "a|b",
    "*bold* _it_ `code` ~~gone~~",
    "<script>x</script> &amp;",
    "[link](http://example.org) ![](x.png)",
    "back\\|slash\\",
    "$x^2$ 50% #1 {a}",
    "lot_1",
]


def save_and_read(table, directory, suffix, **options):
    path = directory / f"t.{suffix}"
    table.save(path, **options)
    return path.read_text(encoding="utf-8")


def parse_markdown_texts(document):
    """Return the text of each heading, cell and paragraph, asserting that none has markup."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(document)
    blocks = [token.children for token in tokens if token.type == "inline"]
    assert {token.type for block in blocks for token in block} <= {"text"}
    return ["".join(token.content for token in block) for block in blocks]


def test_markdown_contains_the_displayed_table(tmp_path):
    result = kofn.estimate(kofn.Counts([48], 50, labels={"lot": ["A"]}), above=0.8, certainty=0.9)
    texts = parse_markdown_texts(save_and_read(result, tmp_path, "md", percent=True))
    assert list(zip(texts[:7], texts[7:14], strict=True)) == [
        ("lot", "A"),
        ("Verdict", "pass"),
        ("Count", "48/50"),
        ("Observed", "96.0%"),
        ("Estimate", "94.2%"),  # 49/52
        ("95% interval", "86.5% to 98.8%"),
        ("Chance above 80%", "99.9%"),
    ]


@pytest.mark.parametrize("label", LABELS)
def test_markdown_escapes_labels_and_titles(tmp_path, label):
    document = save_and_read(Table({label: [label], "k": [1]}), tmp_path, "md", title=label)
    assert parse_markdown_texts(document) == [label, label, "k", label, "1"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.text("\\`*_[]()<>|#&;~!-+:.a1 ", min_size=1, max_size=12).filter(
        lambda text: text == text.strip()
    )
)
def test_markdown_escapes_arbitrary_punctuation(tmp_path_factory, label):
    document = save_and_read(
        Table({"lot": [label]}), tmp_path_factory.getbasetemp(), "md", title=label
    )
    assert parse_markdown_texts(document) == [label, "lot", label]


def test_latex_escapes_labels_and_titles(tmp_path):
    labels = ["\\input{secret}", "[3cm] R&D_1", "50% #1 $x^2$ ~", "a--b <c>"]
    document = save_and_read(Table({"lot": labels}), tmp_path, "tex", title="\\end{table} 5%")
    assert document.splitlines()[2] == r"\caption{\textbackslash{}end\{table\} 5\%}"
    assert re.findall(r"^(.*) \\\\$", document, re.MULTILINE)[1:] == [
        r"\textbackslash{}input\{secret\}",
        r"{[}3cm{]} R\&D\_1",
        r"50\% \#1 \$x\textasciicircum{}2\$ \textasciitilde{}",
        r"a-{}-b \textless{}c\textgreater{}",
    ]


def test_latex_uses_longtable_for_more_rows_than_a_page(tmp_path):
    document = save_and_read(Table({"k": range(100, 200)}), tmp_path, "tex")
    assert r"\begin{longtable}" in document
    assert re.findall(r"^\d+", document, re.MULTILINE) == [str(k) for k in range(100, 200)]
