import json
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import kofn
from kofn.core import column_formats
from kofn.core.diagnostics import Diagnostic
from kofn.core.messages import suggest_closest
from kofn.core.table import Table
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable, build_excerpt
from kofn.rendering.text import get_cell_width
from kofn.rendering.units import Units
from tests.support import raises_code

TABLE = Table(
    {
        "lot": ["種子", "<b>$5 & [red]$", "\x1b[2Je\u0301"],
        "count": np.array([None, np.int64(3), 1200], dtype=object),
        "mean": [0.1 + 0.2, math.nan, 4e-9],
        "sd": [0.1, 0.1, 2e-9],
        "odds": [math.inf, -math.inf, 2.0],
    },
    diagnostics=[Diagnostic("example", "<i>\x07")],
    formats=column_formats.make_rate_formats("mean", "sd"),
)


def test_arrays_are_shared_but_read_only():
    values = np.arange(5)
    table = Table({"k": values})
    assert np.shares_memory(table["k"], values)
    assert values.flags.writeable
    assert not table["k"].flags.writeable


def test_unknown_column_and_unequal_lengths_raise():
    with raises_code("unknown-column", column="maen") as caught:
        TABLE["maen"]
    assert suggest_closest("maen", ["mean"]) in str(caught.value)
    with raises_code("shape-mismatch"):
        Table({"a": [1], "b": [1, 2]})


def test_conversions_keep_values():
    assert [type(row["count"]) for row in TABLE.to_dicts()] == [type(None), int, int]
    assert TABLE.to_polars()["count"].to_list() == [None, 3, 1200]
    assert TABLE.to_pandas()["mean"][0] == 0.1 + 0.2
    assert repr(pickle.loads(pickle.dumps(TABLE))) == repr(TABLE)


def test_json_is_strict_and_exact():
    rows = json.loads(TABLE.to_json(), parse_constant=pytest.fail)
    expected = TABLE.to_dicts()
    expected[0]["odds"] = sys.float_info.max
    expected[1] |= {"mean": None, "odds": -sys.float_info.max}
    assert rows == expected
    assert json.loads(Table({"k": []}).to_json()) == []


@pytest.mark.parametrize("name", ["", "*", "^k.*$", 'a"b', "null"])
def test_json_takes_any_column_name(name):
    table = Table({name: [0.5], "k": ["null"]})
    assert json.loads(table.to_json()) == table.to_dicts()


def test_text_is_aligned_rounded_and_escaped():
    *lines, note = str(TABLE).splitlines()
    assert len({get_cell_width(line) for line in lines}) == 1
    assert lines[3].split() == ["\\x1b[2Je\u0301", "1,200", "4.00e-9", "2.00e-9", "2"]
    assert note == "Note: <i>\\x07"


def test_html_is_escaped():
    html = TABLE._repr_html_()
    assert "&lt;b&gt;$5 &amp; [red]$" in html
    assert "<i>" not in html


def test_ten_million_rows_display_as_an_excerpt():
    table = Table({"k": np.arange(10**7), "lot": np.broadcast_to(np.array("a", object), 10**7)})
    for text in (str(table), table._repr_html_()):
        assert "9,999,999" in text
        assert "of 10,000,000 rows" in text


def test_text_output_loads_no_heavy_library():
    script = """
import importlib, pkgutil, sys
import kofn.rendering
for module in pkgutil.walk_packages(kofn.rendering.__path__, "kofn.rendering."):
    if module.name != "kofn.rendering.figures.pyplot_figure":  # subclasses matplotlib's Figure
        importlib.import_module(module.name)
from kofn.core.table import Table
from kofn.rendering.chart import Chart, Curve
from kofn.rendering.terminal.sketch import render_sketch
str(Table({"k": [1.5]})), render_sketch(Chart((Curve([0, 1], [1, 2]),)))
print(*sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "kofn.rendering.figures.subplot" in loaded
    assert not loaded & {"matplotlib", "polars", "jinja2", "xlsxwriter", "rich", "scipy", "pandas"}


def test_nan_among_text_is_missing():
    table = Table({"lot": np.array([math.nan, "NaN"], dtype=object)})
    assert json.loads(table.to_json()) == [{"lot": None}, {"lot": "NaN"}]


def test_long_and_short_tables_give_the_same_json():
    columns = {"name": ['a"é', None], "k": [1, 2], "x": [float("nan"), float("inf")]}
    long_table = Table({name: values * 30_001 for name, values in columns.items()})
    assert json.loads(long_table.to_json()) == json.loads(Table(columns).to_json()) * 30_001


def test_weighted_excerpt_selects_the_most_probable_rows():
    (row, *_) = kofn.Binomial(5000, 0.5).table().excerpt(1).rows
    assert row[0] == "2,500"
    table = Table({"k": range(200), "p": [0.5] * 2 + [0] * 198}, weight_column="p")
    assert "likeliest 2 of 200 rows (>99.9% in all). Save as .csv" in repr(table)
    assert len(Table({"p": [1] + [0] * 100}, weight_column="p").excerpt(101).rows) == 101


def test_display_columns_change_the_excerpt_but_not_the_data():
    display_table = DisplayTable(TABLE, Column("Rate", "mean", unit="rate"))
    excerpt = build_excerpt(display_table, units=Units(percent=True))
    assert excerpt.rows == [["30.0%"], ["-"], ["4.00e-7%"]]
    assert display_table.to_json() == TABLE.to_json()
