"""JSON Lines and JSON arrays of records."""

import json

import pytest

from tests.support import raises_code

RECORDS = [
    {"task": 1, "model": {"name": "m1"}, "ok": True},
    {"task": 2, "model": {"name": "m1"}, "ok": False, "tags": ["a", 1]},
    {"ok": "yes", "task": "x", "model": {"name": "mé", "size": 7}},
]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.fixture
def _small_blocks(monkeypatch):
    monkeypatch.setattr("kofn.readers.content.BLOCK_BYTES", 1000)


@pytest.mark.parametrize(
    "content",
    [
        JSON_LINES,
        JSON_LINES.rstrip(),
        "\n" + JSON_LINES.replace("\n", "\r\n\r\n"),
        JSON_LINES.encode("utf-8-sig"),
        JSON_LINES.encode("utf-16"),
        JSON_LINES.replace('"task": 2', f'"task": {10**30}, "loss": NaN'),
        JSON_LINES.replace('"model": {"name": "m1"}', '"model.name": "m1"', 1),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-8-sig"),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    ],
)
def test_serialisations_give_the_same_counts(tally_text, list_groups, content):
    assert list_groups(tally_text(content, outcome="ok", by="Model.name")) == [
        ("m1", 1, 2),
        ("mé", 1, 1),
    ]


@pytest.mark.usefixtures("_small_blocks")
def test_fields_and_types_may_first_appear_in_a_later_batch(tally_text, list_groups):
    last_records = [{"ok": True, "Run": {"Arm": 2}, "note": {"a": 1}}, {"ok": "no", "Run": "lost"}]
    text = '{"ok": 1, "Run": null, "arm": 1, "note": 3}\n' * 1500
    text += "\n".join(map(json.dumps, last_records))
    assert list_groups(tally_text(text, outcome="ok", where="run.arm=2")) == [(1, 1)]
    assert list_groups(tally_text(text, outcome="ok")) == [(1501, 1502)]


def test_ungrouped_records_keep_every_field_as_a_label(tally_text, list_groups):
    text = '{"k": 1, "n": 2.0, "^a.*$": {"*": "007"}}\n{"k": 3, "n": 9, "dose": 0.5}\n'
    assert list_groups(tally_text(text)) == [("007", "", 1, 2), ("", "0.5", 3, 9)]


@pytest.mark.parametrize(
    ("content", "noun", "row"),
    [
        ('{"k": 1, "n": 2}\n\n{"k": 3, "n": 2}\n', "line", 3),
        ('[\n{"k": 1, "n": 2},\n{"k": 3, "n": 2}]', "record", 2),
    ],
)
def test_errors_are_located_by_line_or_by_record(tally_text, content, noun, row):
    with raises_code("successes-exceed-trials", row=row, column="k") as caught:
        tally_text(content)
    assert f"{noun} {row}" in str(caught.value)


@pytest.mark.parametrize(
    ("content", "code", "row"),
    [
        ('{"k": 1.234, "n": 5000}\n', "fractional-count", 1),
        ('{"k": 1, "n": 2}\n{"k": 1, "n', "invalid-json", 2),
        ('[{"k": 1, "n": 2},\n{"k": 1, "n": 2}', "invalid-json", 2),
        ("[[1, 2]]", "invalid-record", 1),
        ('# From the lab\n{"k": 1, "n": 2}', "invalid-json", 1),
        ("[]", "empty-table", None),
        pytest.param('{"k": ' + "[" * 10**5, "invalid-json", 1, id="deep nesting"),
    ],
)
def test_invalid_records_raise(tally_text, content, code, row):
    with raises_code(code, row=row):
        tally_text(content)


def test_misspelled_field_has_a_fix(tally_text):
    with raises_code("unknown-column", column="k", fixes=[{"successes": "kk"}]):
        tally_text('{"kk": 1, "n": 2}\n{"n": 2}')


def test_single_wrapping_record_shows_the_expected_format(tally_text):
    with raises_code("unknown-column", column="k") as caught:
        tally_text('{"rows": [{"k": 1, "n": 2}]}')
    assert "'rows'" in str(caught.value)
    assert '{"lot": "A", "ok": true}' in str(caught.value)


@pytest.mark.usefixtures("_small_blocks")
@pytest.mark.parametrize(("line", "code"), [("{oops}", "invalid-json"), ("7", "invalid-record")])
def test_invalid_line_in_a_later_batch_is_located(tally_text, line, code):
    with raises_code(code, row=1502):
        tally_text('{"ok": 1}\n' * 1500 + f'\n{line}\n{{"ok": 0}}\n', outcome="ok")


def test_array_size_is_limited(tally_text, monkeypatch):
    monkeypatch.setattr("kofn.readers.json_records.MAX_ARRAY_BYTES", 10)
    with raises_code("size-limit", values=[18, 10]):
        tally_text('[{"k": 1, "n": 2}]')
