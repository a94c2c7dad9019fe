"""Invariants of every kind of result and of its report."""

import copy
import dataclasses
import json
import pickle
import shutil
import uuid
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot

import kofn
from kofn.engine.summary_options import Bounds, SummaryOptions
from kofn.inference.updates import Updates
from kofn.rendering.display_table import build_excerpt
from kofn.rendering.units import Units
from kofn.reports.distributions.prior_comparison import build_prior_comparison_report
from kofn.reports.distributions.priors import build_prior_report
from kofn.reports.distributions.report import build_update_report
from kofn.reports.distributions.tables import UpdateReportOptions
from kofn.reports.plans.precision import build_width_report
from kofn.reports.sampling.likelihood import build_likelihood_report
from kofn.reports.sampling.prediction import build_prediction_report
from tests.support import raises_code

EXAMPLES = Path(__file__).parents[1] / "examples"
TALLY_OPTIONS = {"successes": "buyers", "trials": "visitors", "by": "page", "rows": "replicates"}


def make_posterior(counts):
    return kofn.estimate(counts).posteriors["new"]


def compare_posteriors(counts):
    return kofn.compare(kofn.estimate(counts).posteriors)


def fit_population(counts):
    return kofn.shrink(counts).population


DATA_RESULT_FACTORIES = {
    "estimates": kofn.estimate,
    "shrinkage": kofn.shrink,
    "posterior": make_posterior,
    "summary": lambda counts: make_posterior(counts).summary(),
    "bayes table": lambda counts: make_posterior(counts).table(),
    "plain posterior": lambda counts: make_posterior(counts).distribution,
    "later posterior": lambda counts: make_posterior(counts).update(1, 2).update(3, 4),
    "truncation": lambda counts: make_posterior(counts).truncate(0.1, 0.2),
    "grid": lambda counts: make_posterior(counts).on_grid(101),
    "mixture": lambda counts: kofn.Mixture([make_posterior(counts), "uniform"]),
    "likelihood": lambda counts: make_posterior(counts).likelihood,
    "prediction": lambda counts: make_posterior(counts).predict(20),
    "prediction's table": lambda counts: make_posterior(counts).predict(20).table(),
    "comparison": compare_posteriors,
    "comparison of counts": kofn.compare,
    "comparison's table": lambda counts: compare_posteriors(counts).table(),
}
"""Functions from counts to a result that describes those counts."""

PRIOR_RESULT_FACTORIES = {
    "population": fit_population,
    "next estimates": lambda counts: kofn.estimate(
        kofn.Counts([1], 2), prior=fit_population(counts)
    ),
    "design": lambda counts: kofn.Design(40, above=0.1, prior=fit_population(counts)),
    "two-arm design": lambda counts: kofn.TwoArmDesign(
        24, baseline_n=6, baseline_prior=fit_population(counts)
    ),
    "boundaries": lambda counts: kofn.Design(
        9, above=0.1, prior=make_posterior(counts)
    ).boundaries(),
}
"""Functions from counts to a result that uses those counts only through a prior."""

RESULT_FACTORIES = DATA_RESULT_FACTORIES | PRIOR_RESULT_FACTORIES
PLAIN_TABLES = {"summary", "bayes table", "prediction's table", "comparison's table", "boundaries"}

THRESHOLD = SummaryOptions(bounds=Bounds(0.5))
VERDICT = SummaryOptions(bounds=Bounds(0.5), certainty=0.9)
PRIORS = [kofn.Uniform(), kofn.prior("0.5*point(0.5) + 0.5*uniform")]
LIKELIHOODS = [kofn.Likelihood(3, 4), kofn.Likelihood(30, 40)]


def report_updates(samples, priors, *, sequential=False, **report_options):
    updates = Updates.from_samples(samples, priors, sequential=sequential)
    return build_update_report(updates, VERDICT, UpdateReportOptions(**report_options))


def compare_within_days(day_count, **options):
    labels = {"day": np.arange(day_count).repeat(2), "arm": ["a", "b"] * day_count}
    counts = kofn.Counts([20, 25] * day_count, 100, labels=labels, within="day")
    return kofn.compare(counts, **options)


REPORT_FACTORIES = {
    "single verdict": lambda: report_updates([(7, 10)], PRIORS[:1]),
    "updates": lambda: report_updates([(7, 10)], PRIORS, bayes_table=True, predict=5, odds=True),
    "sequence": lambda: report_updates([(1, 1), (0, 1)], PRIORS, sequential=True),
    "classical": lambda: report_updates([(0, 10), (3, 4)], PRIORS, classical=True),
    "priors": lambda: build_prior_report(PRIORS, THRESHOLD),
    "overlaid priors": lambda: build_prior_report(PRIORS, THRESHOLD, overlaid=True),
    "pinned posterior": lambda: build_prior_comparison_report(
        {"now": PRIORS[0].update(7, 10), "pinned": PRIORS[1].update(7, 10)}, THRESHOLD
    ),
    "likelihoods": lambda: build_likelihood_report(LIKELIHOODS, 0.9, overlaid=True),
    "simulation": lambda: build_prediction_report(
        kofn.Binomial(10, 0.5), 0.9, Bounds(7), np.array([4, 5, 7])
    ),
    "unlisted counts": lambda: build_prediction_report(kofn.Binomial(10**12, 0.5)),
    "group verdicts": lambda: kofn.estimate(
        kofn.Counts([48, 30], 50), prior=PRIORS, above=0.8, certainty=0.95
    ).report(),
    "strata": lambda: compare_within_days(3, above=0.01, certainty=0.9).report(),
    "workbook strata": lambda: compare_within_days(61).report(),
    "width": lambda: build_width_report(0.2, "uniform", per_day=5),
    "interim": lambda: kofn.Design(40, above=0.25, looks=[20], futility=0.1).report(
        [0.45], interim=(6, 20), per_day=5
    ),
    "size search": lambda: kofn.Design.smallest(rate=0.45, above=0.25).report(),
}
"""Reports with options, among them those that only the command line and the explorer build."""


def to_comparable(value):
    """Convert nested dataclasses, arrays and chart builders to lists and plain values."""
    if dataclasses.is_dataclass(value):
        return [to_comparable(getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, list | tuple):
        return [to_comparable(item) for item in value]
    if isinstance(value, np.ndarray):
        return repr(value.tolist())  # as text, so that NaN equals NaN
    if callable(value):
        return to_comparable(value())
    return value, getattr(value, "__dict__", None)  # a unit-aware label holds its other text


def evaluate_report(report):
    """Evaluate every lazy or unit-dependent part of `report`, in both units."""
    parts = [repr(report), report._repr_html_(), report.build_figure, report.build_sketch]
    tables = [report.table, *report.extra_tables.values(), *report.build_workbook_tables().values()]
    if report.display_table is not None:
        tables.append(report.display_table)
    for units in (Units(), Units(percent=True)):
        parts += [
            report.build_sentences(units),
            report.build_highlights(units),
            report.build_details(units),
            [build_excerpt(table, units=units) for table in tables],
        ]
    return to_comparable(parts)


def assert_report_survives_pickling(report):
    restored = pickle.loads(pickle.dumps(report))
    assert evaluate_report(restored) == evaluate_report(report)


@pytest.fixture(scope="module")
def input_path(tmp_path_factory):
    return Path(shutil.copy(EXAMPLES / "days.csv", tmp_path_factory.mktemp("input")))


@pytest.fixture(scope="module")
def counts(input_path):
    return kofn.tally(input_path, **TALLY_OPTIONS)


@pytest.fixture(scope="module", params=RESULT_FACTORIES)
def result_kind(request):
    return request.param


@pytest.fixture(scope="module")
def result(result_kind, counts):
    return RESULT_FACTORIES[result_kind](counts)


def test_result_and_its_copies_do_not_overwrite_their_input(result, input_path):
    original_content = input_path.read_bytes()
    for variant in (result, pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        with raises_code("output-is-input"):
            variant.save(input_path)
    assert input_path.read_bytes() == original_content


@pytest.mark.parametrize("name", DATA_RESULT_FACTORIES)
def test_result_inherits_the_notes_on_its_data(name, counts):
    result = DATA_RESULT_FACTORIES[name](counts)
    assert counts.notes
    assert set(counts.notes) <= set(result.notes) & set(result.report().notes)


def test_copies_render_identically(result):
    expected = repr(result), result._repr_html_()
    assert all(expected)
    for duplicate in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert (repr(duplicate), duplicate._repr_html_()) == expected


def test_unpickled_default_report_renders_identically(result):
    assert_report_survives_pickling(result.report())


@pytest.mark.parametrize("name", REPORT_FACTORIES)
def test_unpickled_report_with_options_renders_identically(name):
    assert_report_survives_pickling(REPORT_FACTORIES[name]())


def test_result_is_immutable(result):
    for name in ("notes", "provenance", "population", "anything"):
        with pytest.raises(AttributeError):
            setattr(result, name, None)


def test_data_files_hold_the_table_of_the_report(result, tmp_path):
    table = result.report().table
    for suffix in ("json", "csv"):
        result.save(tmp_path / f"out.{suffix}")
    rows = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    assert (len(rows), tuple(rows[0])) == (len(table), table.columns)
    assert pl.read_csv(tmp_path / "out.csv").shape == (len(table), len(table.columns))


def test_result_plots_alone_and_in_a_grid(result_kind, result):
    pyplot.switch_backend("agg")
    if result_kind in PLAIN_TABLES:
        with raises_code("no-figure"):
            result.plot()
        return
    panel_count = len(result.plot().figure.axes)
    assert len(kofn.plot(result, "uniform").axes) == panel_count + 1
    pyplot.close("all")


@pytest.mark.parametrize("name", ["posterior", "likelihood", "prediction", "design"])
def test_html_page_has_the_escaped_title_and_a_figure(name, counts, tmp_path):
    RESULT_FACTORIES[name](counts).save(tmp_path / "page.html", title="Trial <7>")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Trial &lt;7&gt;</h1>" in page
    assert "<svg" in page


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "xlsx", "html"])
def test_labels_of_any_type_are_saved(suffix, tmp_path):
    labels = {
        "second": np.array(["2026-03-01T10:00:07", "2026-03-02"], dtype="datetime64[s]"),
        "month": pd.period_range("2026-03", periods=2, freq="M"),
        "band": pd.cut([1, 9], [0, 5, 10]),
        "id": [uuid.UUID(int=1), uuid.UUID(int=2)],
    }
    path = tmp_path / f"out.{suffix}"
    kofn.estimate(kofn.Counts([1, 2], 5, labels=labels)).save(path)
    readers = {"parquet": pd.read_parquet, "xlsx": partial(pd.read_excel, engine="openpyxl")}
    text = readers[suffix](path).to_csv() if suffix in readers else path.read_text(encoding="utf-8")
    for expected in ("10:00:07", "2026-04", "(5, 10]", str(uuid.UUID(int=2))):
        assert expected in text
