"""Detection and conversion of text encodings."""

import pytest

from tests.support import get_codes, get_diagnostic, raises_code

CZECH_TABLE = "lot,k,n\nřeřicha,1,2\n"


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("пшеница", "cp1251"),
        ("对照组", "gb18030"),
        ("対照区", "cp932"),
        ("대조군", "cp949"),
        *((label, "cp1252") for label in ("5 µg", "20 °C", "Größe", "año", "MZ blé", "it’s")),
    ],
)
def test_legacy_encoding_is_detected_and_noted(tally_text, monkeypatch, label, encoding):
    monkeypatch.setattr("kofn.readers.content.BLOCK_BYTES", 1000)
    text = "lot,k,n\n" + "A,1,10\n" * 500 + f"{label},1,2\n"
    counts = tally_text(text.encode(encoding), by="lot")
    assert counts.labels["lot"].tolist() == ["A", label]
    (detected,) = get_diagnostic(counts, "guessed-encoding").values
    assert detected.endswith(encoding[-3:])


def test_explicit_and_unicode_encodings_are_not_noted(tally_text):
    counts = tally_text(CZECH_TABLE.encode("cp1250"), encoding="cp1250")
    assert (counts.labels["lot"].tolist(), counts.notes) == (["řeřicha"], ())
    assert tally_text(CZECH_TABLE.encode("utf-16")).notes == tally_text(CZECH_TABLE).notes == ()


def test_wrong_encoding_raises_with_the_line(tally_text):
    with raises_code("undecodable-text", row=2, values=["utf-8"]):
        tally_text(CZECH_TABLE.encode("cp1250"), encoding="utf-8")


@pytest.mark.parametrize("encoding", ["zlib", "x"])
def test_unknown_encoding_raises(tally_text, encoding):
    with raises_code("unknown-encoding", values=[encoding]):
        tally_text(CZECH_TABLE.encode("cp1250"), encoding=encoding)


def test_change_of_encoding_in_a_later_block_raises(tally_text):
    with raises_code("undecodable-text", row=200_003, values=["utf-8"]):
        tally_text("lot,k,n\né,1,2\n".encode() + b"A,1,10\n" * 200_000 + b"\xe9,1,2\n", by="lot")


def test_error_in_text_of_a_guessed_encoding_reports_the_guess(tally_text):
    with raises_code("unknown-column") as caught:
        tally_text("Größe,k,n\nA,1,2\n".encode("cp1252"), by="lot")
    assert get_codes(caught.value) == ["unknown-column", "guessed-encoding"]
