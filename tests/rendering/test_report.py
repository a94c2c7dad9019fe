import dataclasses
import pickle

import numpy as np

from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.table import Table
from kofn.rendering.report import Report

TABLE = Table({"k": np.arange(1000)})


def test_report_with_default_fields_pickles():
    report = Report(title="Counts", table=TABLE)
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


def test_excerpt_has_no_public_member_but_its_fields_and_to_html():
    excerpt = TABLE.excerpt()
    members = {name for name in dir(excerpt) if not name.startswith("_")}
    assert members == {field.name for field in dataclasses.fields(excerpt)} | {"to_html"}


def test_extra_tables_share_the_row_limit_of_a_document():
    extra_tables = dict.fromkeys(map(str, range(500)), TABLE)
    report = Report(title="", table=TABLE, extra_tables=extra_tables)
    main_count, *extra_counts = (len(item.rows) for _, item in report._build_embedded_excerpts())
    assert (main_count, set(extra_counts)) == (1000, {20})


def test_truncated_table_recommends_a_format_that_holds_it():
    report = Report(title="", table=TABLE, extra_tables={"More": TABLE})
    (_, main_excerpt), (_, extra_excerpt) = report._build_excerpts(10)
    assert "Save as .csv" in main_excerpt.to_html()
    assert "Save as .xlsx" in extra_excerpt.to_html()
    assert "Save as" not in TABLE.excerpt().to_html()


def test_document_shows_only_messages_with_informational_ones_in_small_print(tmp_path):
    fix = Fix("FIX", "tally", {"by": "lot"})
    diagnostics = [
        Diagnostic("first", "WARNING", advice="ADVICE", fixes=[fix]),
        Diagnostic("second", "INFORMATION", is_informational=True),
    ]
    Report(title="", table=TABLE, extra_diagnostics=diagnostics).save(path := tmp_path / "t.html")
    html = path.read_text(encoding="utf-8")
    assert '<p class="note">WARNING</p>' in html
    assert "<dt>Note</dt><dd>INFORMATION</dd>" in html
    assert html.count("INFORMATION") == 1
    assert "ADVICE" not in html
    assert "FIX" not in html
