"""Concatenation of several files and dataframes."""

import duckdb
import polars as pl
import pytest

from kofn import estimate, tally
from tests.support import get_diagnostic, raises_code

COLUMNS = {"successes": "bought", "trials": "visits"}
OLD_TABLE = "day,bought,visits\n1,10,100\n2,12,100\n"
NEW_TABLE = "Export\nVisits;Day;Bought;note\n100;1;15;\n100;2;17;wet\n"


@pytest.fixture
def write_files(tmp_path):
    """Write each keyword's text to `<keyword>.csv`, and return the paths."""

    def write_files(**contents):
        for name, content in contents.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / f"{name}.csv").write_text(content, encoding="utf-8")
        return [tmp_path / f"{name}.csv" for name in contents]

    return write_files


def test_columns_are_matched_by_name(write_files, list_groups):
    paths = write_files(old=OLD_TABLE, new=NEW_TABLE)
    by_file = list_groups(tally(paths, **COLUMNS, by="file"))
    assert by_file == [("old.csv", 22, 200), ("new.csv", 32, 200)]
    assert list_groups(tally(paths, **COLUMNS, by="day")) == [("1", 25, 200), ("2", 29, 200)]
    assert list_groups(tally(paths, **COLUMNS, where="file=new.csv", overall=True)) == [(32, 200)]
    assert list(tally(paths, **COLUMNS).labels) == ["file", "day", "note"]
    assert list_groups(tally(paths[0], **COLUMNS, by="file")) == [("old.csv", 22, 200)]


def test_files_with_one_name_are_labelled_with_their_directories(write_files):
    counts = tally(write_files(**{"a/x": OLD_TABLE, "b/x": NEW_TABLE}), **COLUMNS, by="file")
    assert counts.labels["file"].tolist() == ["a/x.csv", "b/x.csv"]


def test_total_row_of_each_file_is_excluded(write_files, list_groups):
    paths = write_files(old=OLD_TABLE + "Total,22,200\n", new=NEW_TABLE + "200;Total;32;\n")
    assert list_groups(tally(paths, **COLUMNS, overall=True)) == [(54, 400)]


def test_formats_and_dtypes_may_differ(write_files, list_groups):
    paths = write_files(old=OLD_TABLE, new='{"day": 1, "bought": 3, "visits": 9}')
    frame = pl.DataFrame({"day": [2.0], "bought": [1.0], "visits": [5]})
    assert list_groups(tally([*paths, frame], **COLUMNS, by="day")) == [
        ("1", 13, 109),
        ("2", 13, 105),
    ]
    with raises_code("fractional-count", row=0) as caught:
        tally([*paths, frame.with_columns(bought=1.234, visits=5000)], **COLUMNS)
    assert "position 0 of table 3" in str(caught.value)


def test_lazy_frames_stack_only_within_one_engine(write_files, list_groups):
    frames = [duckdb.sql(f"SELECT {k} AS bought, 9 AS visits") for k in (1, 2)]
    assert list_groups(tally(frames, **COLUMNS, by="file")) == [("1", 1, 9), ("2", 2, 9)]
    with raises_code("mixed-engines"):
        tally([*write_files(old=OLD_TABLE), frames[0]], **COLUMNS)


def test_file_label_is_renamed_if_a_column_has_its_name(write_files, list_groups):
    table = OLD_TABLE.replace("day", "file")
    paths = write_files(old=table, new=table.replace("1,10,100\n2,12", "1,11,100\n2,11"))
    assert list_groups(tally(paths, **COLUMNS, by="file")) == [("1", 21, 200), ("2", 23, 200)]
    counts = tally(paths, **COLUMNS, by="source_file")
    assert counts.k.tolist() == [22, 22]
    assert get_diagnostic(counts, "renamed-label").values == ("source_file",)


def test_column_numbers_ignore_the_added_labels(write_files, list_groups):
    paths = write_files(a="up,up,n\n1,2,9\n", b="up,up,n\n3,4,9\n")
    assert list_groups(tally(paths, successes=2, trials="n", overall=True)) == [(6, 18)]


@pytest.mark.parametrize(
    ("new_table", "options", "code", "expected"),
    [
        ("day,sold,visits\n1,2,3\n", {}, "unknown-column", {"column": "bought"}),
        ("bought,visits\n2,3\n", {"where": "day=1"}, "unknown-column", {"column": "day"}),
        (NEW_TABLE + "5;3;6;\n", {}, "successes-exceed-trials", {"row": 5, "column": "bought"}),
        (OLD_TABLE + "3,1,200,9000\n", {}, "extra-fields", {"row": 4}),
    ],
)
def test_errors_name_the_file(write_files, new_table, options, code, expected):
    with raises_code(code, **expected) as caught:
        tally(write_files(old=OLD_TABLE, new=new_table), **COLUMNS, **options)
    assert "'new.csv'" in str(caught.value)


def test_renaming_is_not_offered_if_an_earlier_file_has_the_column(write_files):
    paths = write_files(old=OLD_TABLE, new=OLD_TABLE.replace("bought", "bought_total"))
    with raises_code("unknown-column", column="bought", fixes=[]):
        tally(paths, **COLUMNS)


def test_repeated_path_raises(write_files):
    with raises_code("duplicate-input", values=["old.csv"]):
        tally(write_files(old=OLD_TABLE) * 2, **COLUMNS)


def test_save_does_not_overwrite_any_input(write_files):
    paths = write_files(old=OLD_TABLE, new=NEW_TABLE)
    result = estimate(tally(paths, **COLUMNS, by="file"))
    for path in paths:
        with raises_code("output-is-input"):
            result.save(path)
    assert [path.read_text() for path in paths] == [OLD_TABLE, NEW_TABLE]


def test_each_file_and_column_is_checked_for_proportions_among_percentages(
    write_files, list_groups
):
    paths = write_files(old="p,n\n45,1000\n50,1000\n", new="p,n\n0.4,1000\n0.5,1000\n")
    with raises_code("ambiguous-percent-scale", column="p") as caught:
        tally(paths, percents="p", trials="n", by="file")
    assert "row 2 of 'new.csv'" in str(caught.value)
    confirmed = tally(paths, percents="1", trials="n", by="file")
    assert list_groups(confirmed) == [("old.csv", 950, 2000), ("new.csv", 9, 2000)]
    with raises_code("ambiguous-percent-scale", column="y"):
        tally({"x": [45, 50], "y": [0.45, 0.5]}, percents=["x", "y"], out_of=1000)
