"""Paths, streams, format detection and decompression."""

import errno
import gzip
import io
import os
import sys
import tempfile
import zipfile

import polars as pl
import pytest

from kofn import tally
from tests.support import raises_code

TEXT = "Title\nlot,k,n\nAé,5,10\nB,3,20\n"
EXPECTED_GROUPS = [("Aé", 5, 10), ("B", 3, 20)]
COLUMNS = {"successes": "k", "trials": "n"}


@pytest.fixture(params=["in memory", "on disk"])
def _each_storage_mode(request, monkeypatch):
    if request.param == "on disk":
        monkeypatch.setattr("kofn.readers.content.MAX_BYTES_IN_MEMORY", 8)
        monkeypatch.setattr("kofn.readers.content.BLOCK_BYTES", 8)
        monkeypatch.setattr("kofn.readers.files.BLOCK_BYTES", 8)


def make_parquet():
    buffer = io.BytesIO()
    pl.DataFrame(EXPECTED_GROUPS, schema=["lot", "k", "n"], orient="row").write_parquet(buffer)
    return buffer.getvalue()


def make_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


IGNORED_MEMBERS = {
    "data/": "",
    "__MACOSX/data/._lots.csv": "\0\5",
    ".DS_Store": "\0",
    "README.txt": "Hi",
}
CONTENT_BY_FORMAT = {
    "text": TEXT,
    "carriage returns": TEXT.replace("\n", "\r"),
    "cp1252": TEXT.encode("cp1252"),
    "gzip": gzip.compress(TEXT.encode(), mtime=0),
    "parquet": make_parquet(),
    "json": '[{"lot": "Aé", "k": 5, "n": 10}, {"lot": "B", "k": 3, "n": 20}]',
    "zip": make_zip({"data/lots.csv": TEXT, "photo.png": "x"} | IGNORED_MEMBERS),
    "zipped parquet": make_zip({"lots": make_parquet()}),
}


@pytest.mark.usefixtures("_each_storage_mode")
@pytest.mark.parametrize("content", CONTENT_BY_FORMAT.values(), ids=CONTENT_BY_FORMAT)
def test_format_is_detected_from_the_content(tally_text, list_groups, content):
    assert list_groups(tally_text(content, name="lots [1].dat")) == EXPECTED_GROUPS


@pytest.mark.usefixtures("_each_storage_mode")
def test_streams_are_read_and_leave_no_temporary_files(list_groups, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    with tempfile.NamedTemporaryFile() as named_file:
        named_file.write(TEXT.encode())
        named_file.seek(0)
        for stream in ("-", io.StringIO(TEXT), io.BytesIO(TEXT.encode()), named_file):
            assert list_groups(tally(stream, **COLUMNS)) == EXPECTED_GROUPS
    assert list(tmp_path.iterdir()) == []


def test_missing_file_raises_with_a_similar_name(tmp_path):
    (tmp_path / "lots.csv").write_text(TEXT, encoding="utf-8")
    for path, has_suggestion in [(tmp_path / "lot.csv", True), (tmp_path / "x" / "lot.csv", False)]:
        with raises_code("file-not-found", values=[str(path)]) as caught:
            tally(path, **COLUMNS)
        assert ("'lots.csv'" in str(caught.value)) == has_suggestion


def test_unreadable_files_raise(tmp_path):
    closed_stream = io.StringIO()
    closed_stream.close()
    for data, code in [
        (tmp_path, "unreadable-file"),
        (TEXT * 100, "unreadable-file"),
        (closed_stream, "unreadable-file"),
        (io.TextIOWrapper(io.BytesIO(b"\xff"), encoding="utf-8"), "undecodable-text"),
        (io.BytesIO(gzip.compress(TEXT.encode())[:-9]), "corrupt-file"),
        (io.BytesIO(make_parquet()[:-9]), "unreadable-file"),
        (io.BytesIO(b"PK\x03\x04 and no more"), "corrupt-file"),
        (io.BytesIO(make_zip(IGNORED_MEMBERS)), "empty-table"),
        (io.BytesIO(make_zip({"[Content_Types].xml": "<a/>"})), "corrupt-file"),
        ([], "empty-table"),
    ]:
        with raises_code(code):
            tally(data, **COLUMNS)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX error numbers")
def test_overlong_path_reports_the_cause_and_is_shortened():
    with raises_code("unreadable-file") as caught:
        tally("x" * 5000, **COLUMNS)
    assert os.strerror(errno.ENAMETOOLONG) in str(caught.value)
    assert len(str(caught.value)) < 200


def test_zip_with_two_tables_raises(tally_text):
    with raises_code("ambiguous-archive", values=["a.csv", "b.txt"]):
        tally_text(make_zip({"a.csv": TEXT, "b.txt": TEXT}))


@pytest.mark.parametrize(
    "compress",
    [
        gzip.compress,
        lambda content: make_zip({"a": content}),
        lambda content: make_zip({"content.xml": content}),
    ],
    ids=["gzip", "zip", "workbook"],
)
def test_decompressed_size_is_limited(tally_text, monkeypatch, compress):
    monkeypatch.setattr("kofn.readers.compression.MAX_DECOMPRESSED_BYTES", 10**5)
    with raises_code("size-limit"):
        tally_text(compress(b"k,n\n" + b"1,2\n" * 10**5))


def test_tilde_is_expanded_only_as_a_home_directory(list_groups, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "~lots.csv").write_text(TEXT, encoding="utf-8")
    for path in ("~lots.csv", "~/~lots.csv"):
        assert list_groups(tally(path, **COLUMNS)) == EXPECTED_GROUPS


def test_sheet_option_is_rejected_for_text(tally_text):
    with raises_code("inapplicable-option", fixes=[{"sheet": None}]):
        tally_text(TEXT, sheet=1)
