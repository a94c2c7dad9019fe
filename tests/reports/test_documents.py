"""What every kind of report must state, in the terminal and in saved files."""

import re
import warnings
from html import escape

import pytest

import kofn
from kofn.cli import main
from kofn.core.diagnostics import Diagnostic
from kofn.core.rounding import separate_from_thresholds
from kofn.core.table import Table
from tests.rendering.samples import MARKUP_LABEL


def test_exact_probabilities_are_not_shown_as_bounds(run_cli):
    for command in (
        "plan --n 3 --above 0.9",
        "plan --n 40 --above 0.25 --prior 'beta(30,10)'",
        "plan --baseline-rate 10% --n 1",
        "compare a=5/10 b=7/10 --prior 'point(0.5)' --certainty 0.9",
    ):
        assert not re.search("<0.1%|>99.9%", run_cli(command))
    assert run_cli("plan --baseline-rate 10% --n 1").startswith("No result can succeed")


def test_informational_note_goes_in_the_small_print():
    note = Diagnostic("example", "From sheet 1.", is_informational=True)
    report = Table({"k": [1]}, diagnostics=[note]).report()
    assert (report._warning_messages, report._small_print[0][:2]) == ([], ("Note", "From sheet 1."))


def test_value_near_a_threshold_gains_only_the_necessary_digit():
    assert separate_from_thresholds("0.100", 0.09962, [0.1]) == "0.0996"


@pytest.mark.filterwarnings("always::UserWarning")
def test_missing_glyphs_produce_one_note(run_cli):
    text = run_cli("compare \U00013000\U00013001\u0378\u0379=1/5 b=2/5 --out a.png")
    assert (text.count("Noto Sans"), "Glyph" in text) == (1, False)


@pytest.mark.parametrize("command", ["estimate", "shrink", "compare"])
def test_document_names_the_counted_columns(run_cli, tmp_path, command):
    (tmp_path / "a.csv").write_text("ward,deaths,ops\nA,30,100\nB,40,100\nC,45,100\n")
    run_cli(f"{command} a.csv --successes deaths --trials ops --by ward --out a.md --out a.html")
    for name in ("a.md", "a.html"):
        assert "Counted: deaths out of ops, by ward" in (tmp_path / name).read_text("utf-8")


def test_saved_report_keeps_its_own_options(tmp_path):
    kofn.Design(20, above=0.2).report([0.37]).save(tmp_path / "a.md", percent=True, title="Mine")
    assert re.search("## Mine.* 37% ", (tmp_path / "a.md").read_text(), re.DOTALL)


def test_prior_file_is_listed_apart_from_data_files(tmp_path):
    (tmp_path / "past.csv").write_text("lot,k,n\nA,3,10\nB,4,10\nC,6,10\n")
    past_counts = kofn.tally(tmp_path / "past.csv", successes="k", trials="n", by="lot")
    prior, counts = kofn.shrink(past_counts).population, kofn.Counts([7, 5], 10)
    results = (
        prior.update(7, 10),
        kofn.estimate(counts, prior=prior),
        kofn.compare(counts, prior=prior),
    )
    for result in results:
        assert result.report()._all_facts[0][:2] == ("Prior from", "past.csv")
    assert kofn.estimate(past_counts, prior=prior).report()._all_facts[0][:2] == (
        "File",
        "past.csv",
    )


def test_posterior_shapes_are_rounded_like_the_prior(run_cli):
    assert not re.search(r"\d{8}", run_cli("11/27 --prior 'beta(quantiles={0.5:0.3,0.9:0.5})'"))


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ("prior jeffreys", "worth 1 trial "),
        ("binomial 1e9 1e-9", "at p = 1e-9 "),
        ("binomial 1e12 0.5", "95% interval 500,000,000,000 499,"),
        ("prior 0.25*uniform+0.75*jeffreys --percent", "Component Weight uniform 25%"),
    ],
)
def test_numbers_use_the_shared_formats(run_cli, command, expected_text):
    assert expected_text in run_cli(command)


def test_label_is_verbatim_in_the_figure_the_page_and_the_terminal(tmp_path, capsys):
    svg, html = tmp_path / "arms.svg", tmp_path / "arms.html"
    assert (
        main(["compare", f"{MARKUP_LABEL}=7/10", "3/10", "--out", str(svg), "--out", str(html)])
        == 0
    )
    assert f"{MARKUP_LABEL} is very probably better" in capsys.readouterr().out
    assert f">{escape(MARKUP_LABEL)}</text>" in svg.read_text(encoding="utf-8")
    assert f"{escape(MARKUP_LABEL)} is very probably better" in html.read_text(encoding="utf-8")
    assert "<b>" not in html.read_text(encoding="utf-8")


def test_glyph_missing_from_the_default_font_comes_from_a_fallback():
    counts = kofn.Counts([3, 7], 10, labels={"lot": ["の", "B"]})  # in a font that matplotlib ships
    fig = kofn.plot(kofn.estimate(counts), kofn.shrink(counts))
    with warnings.catch_warnings(record=True) as missing_glyphs:
        warnings.simplefilter("always")
        fig.canvas.draw()
    assert not missing_glyphs
    assert [label.get_text() for label in fig.axes[0].get_yticklabels()] == ["の", "B"]
