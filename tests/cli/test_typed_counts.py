"""`update`, `prior`, `likelihood` and `binomial`."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn

ROBUST_PRIOR = "0.8*beta(11,32) + 0.2*uniform"


def test_update_prints_summary_and_sketch(run_cli):
    text = run_cli("7/10", "--above", "50%").out
    expected_parts = "7 of 10", "prior uniform", "beta(8, 4)", "mean 0.667", "0.390 to 0.891"
    for part in (*expected_parts, "0.887", "█"):
        assert part in text


def test_update_json_has_documented_columns(get_rows):
    (row,) = get_rows("7/10")
    assert " ".join(row) == "prior k n mle mean sd median mode lower upper log_evidence conflict"
    assert (row["mean"], row["conflict"]) == approx((2 / 3, 8 / 11), rel=1e-14)
    (row,) = get_rows("0/0", "--hdi", "--at-most", "0.25")
    assert (row["mle"], row["mode"], row["pieces"], row["prob"]) == (None, None, 1, approx(0.25))


@pytest.mark.parametrize(
    "arguments",
    [
        ["7", "10"],
        ["7 of 10"],
        ["7", "out", "of", "10"],
        ["7", "/", "10"],
        ["HHTHHTHHTH"],
        ["update", "ssfssfssfs"],
        ["update", "1101101101"],
        ["update", *"HHTHHTHHTH"],
        ["update", "1,1,0,1,1,0,1,1,0,1"],
    ],
)
def test_every_notation_parses_as_seven_of_ten(get_rows, arguments):
    assert [(row["k"], row["n"]) for row in get_rows(*arguments, "--above", "0.5")] == [(7, 10)]


def test_digits_are_read_as_counts_or_tosses(run_cli, get_rows):
    assert [(row["k"], row["n"]) for row in get_rows("1", "10")] == [(1, 10)]
    assert [(row["k"], row["n"]) for row in get_rows("0110", "1101")] == [(2, 4), (3, 4)]
    assert "3 tosses" in run_cli("100").err
    assert "TH" in run_cli("0", "1").err


def test_rate_may_be_fraction(get_rows):
    assert get_rows("binomial", "2", "1/6")[2]["probability"] == approx(1 / 36)


def test_every_sample_is_updated_under_every_prior(get_rows):
    rows = get_rows("20/60", "1,200/5,000", "--prior", "point(0.5)", "--prior", "uniform")
    expected = [(20, "point(0.5)"), (20, "uniform"), (1200, "point(0.5)")]
    assert [(row["k"], row["prior"]) for row in rows[:3]] == expected
    assert [row["bayes_factor"] for row in rows[:2]] == approx([1, 4.508839129973081])


def test_overflowing_bayes_factor_is_shown_as_bound(get_text):
    assert ">1e300" in get_text("9000/10000", "--prior", "point(0.5)", "--prior", "uniform")


def test_classical_adds_row_for_each_method(get_rows, get_text):
    rows = get_rows("7/10", "--classical", "--above", "0.5", "--odds")
    row_by_method = {row["method"]: row for row in rows}
    assert list(row_by_method) == ["posterior", "wald", "wilson", "clopper-pearson", "likelihood"]
    assert row_by_method["posterior"]["bayes_factor"] == approx(227 / 29)
    assert row_by_method["wilson"]["lower"] == approx(0.396778, abs=5e-7)
    assert row_by_method["clopper-pearson"]["p_value"] == approx(0.34375)
    assert get_rows("0/2", "--classical", "--below", "0.9")[3]["p_value"] == approx(0.01)
    assert "Wald 70.0% 41.6% to 98.4%" in get_text("7/10", "--null", "50%", "--percent")


def test_odds_adds_bayes_factor_of_threshold(get_rows, get_text):
    arguments = "14/100", "--prior", "beta(4,6)", "--below", "0.2", "--odds"
    assert get_rows(*arguments)[0]["bayes_factor"] == approx(60.0223, abs=5e-5)
    assert "60.02 for p < 0.2" in get_text(*arguments)
    assert get_rows(*arguments, "--prior", "uniform")[0]["bayes_factor_of_prior"] == 1


def test_sequential_uses_previous_posterior_as_prior(get_rows):
    last_row = get_rows("3/4", "4/6", "--sequential", "--predict", "12")[-1]
    assert last_row["prior"] == "beta(4, 2)"
    assert (last_row["mean"], last_row["predicted_mean"]) == approx((2 / 3, 8))


def test_sequential_tosses_accumulate(get_rows, get_text):
    arguments = "update", "HTHHHTHTH", "--sequential", "--above", "0.5", "--odds"
    rows = get_rows(*arguments)
    assert [row["total_k"] for row in rows] == [1, 1, 2, 3, 4, 4, 5, 5, 6]
    expected_means = [(row["total_k"] + 1) / (row["total_n"] + 2) for row in rows]
    assert [row["mean"] for row in rows] == approx(expected_means)
    assert [row["prior_odds"] for row in rows] == approx([1] * 9)
    assert get_text(*arguments).startswith("After 6 of 9, the rate is about 0.636")


def test_sequential_tosses_give_one_prior_conflict_note(run_cli):
    notes = run_cli("T" * 30, "--sequential", "--prior", "beta(90, 10)").err
    assert notes.count("Note") == 1
    assert "0 of 30" in notes


def test_verdict_sets_exit_status(run_cli):
    gate = "--certainty", "0.95", "--require-pass"
    undecided = run_cli("297/297", "--above", "0.99", *gate, status=1).out
    assert undecided.startswith("Undecided")
    assert "0.94996" in undecided
    assert run_cli("298/298", "--above", "0.99", *gate).out.startswith("Pass")


def test_require_pass_needs_every_sequential_step(run_cli):
    arguments = "--sequential", "--above", "0.5", "--require-pass", "--certainty"
    assert run_cli("HHHHHHHH", *arguments, "0.95", status=1).out.startswith("Pass")
    assert "fail" in run_cli("0/10", "90/90", *arguments, "0.9", status=1).out
    assert "fail" not in run_cli("10/10", "90/90", *arguments, "0.9").out


def test_default_prior_alone_gives_no_verdict(run_cli, get_rows):
    arguments = "0/35", "6/300", "--above", "0.001", "--certainty", "0.95"
    assert [row["verdict"] for row in get_rows(*arguments)] == ["undecided", "pass"]
    assert [row["verdict"] for row in get_rows(*arguments, "--prior", "uniform")] == ["pass"] * 2
    assert "--prior" in run_cli(*arguments).err


@pytest.mark.parametrize(
    ("counts", "expected"),
    [("5120/10000", "wholly inside"), ("51/100", "partly"), ("90/100", "wholly outside")],
)
def test_hdi_is_compared_with_range(get_text, counts, expected):
    assert expected in get_text(counts, "--hdi", "--at-least", "0.47", "--at-most", "0.53")


def test_digits_follow_posterior_width(get_text):
    assert "mean 4.00e-9" in get_text("3/1e9")
    assert "mean 0.9999980" in get_text("999999/1000000")


def test_rounding_does_not_reach_missed_certainty(get_text):
    assert "P(p > 0.99) 0.94996" in get_text("297/297", "--above", "0.99")
    assert "P(p > 99%) 94.996%" in get_text("297/297", "--above", "0.99", "--percent")


def test_impossible_range_is_shown_as_exactly_zero(get_text):
    prior, bounds = "discrete([0.2, 0.8])", ("--above", "0.3", "--below", "0.7")
    assert "1e-300" not in get_text("1/2", "2/4", "--prior", prior, *bounds)
    assert "1e-300" not in get_text("binomial", "10", "0.5", "--above", "10")
    assert "1e-300" not in repr(kofn.Uniform(0, 0.5).summary(above=0.6))
    assert "<1e-300" in get_text("0/5000", "--above", "0.5")


def test_sentences_describe_point_masses_and_predictions(get_text):
    assert "the rate is exactly 0.5." in get_text("1/2", "2/4", "--prior", "point(0.5)")
    spike_and_slab = "0.99*point(0.5) + 0.01*uniform"
    assert "probability it is 0.500." in get_text("1/2", "2/4", "--prior", spike_and_slab)
    assert "about 13.3 successes" in get_text("7/10", "--predict", "20")


def test_mixture_shows_weights_and_split_hdi(run_cli):
    prior = "truncate(0.1*normal(0.5,1) + 0.9*normal(0.5,0.035))"
    output = run_cli("10/10", "--prior", prior, "--hdi")
    assert all(part in output.out for part in ("0.0408", "0.753", "0.460 to 0.588 and 0.755 to 1"))
    assert "0.0094" in output.err  # the conflict


def test_grid_includes_last_point_and_reports_error(run_cli, get_rows):
    assert get_rows("100/100", "--grid", "0.01:0.99:0.01")[0]["mode"] == 0.99
    assert get_rows("3/4", "--grid", "1000")[0]["mean"] == approx(0.666666109998, abs=5e-13)
    assert "5.6e-7" in run_cli("3/4", "--grid", "1000").err


def test_grid_gives_one_note_for_many_samples(run_cli):
    samples = [f"{k}/{2 * k}" for k in range(5, 11)]
    notes = run_cli(*samples, "--grid", "1001").err
    assert notes.count("Note") == 1
    assert "off by 0" not in notes
    assert "the sd is off" in run_cli("5/10", "--grid", "5").err
    discrete = run_cli("5/10", "--prior", "discrete([0.2, 0.8])", "--grid", "3")
    assert "changes nothing" in discrete.err


@pytest.mark.parametrize(
    ("arguments", "expected_cell"),
    [
        (["binomial", "5000", "0.5"], "2,500"),
        (["500/1000", "--predict", "5000"], "2,500"),
        (["500/1000", "--grid", "5001", "--table"], "0.5002"),
    ],
)
def test_long_table_shows_most_probable_rows(run_cli, arguments, expected_cell):
    text = run_cli(*arguments, "--out", "report.html").out
    assert f"{expected_cell} " in text
    assert f">{expected_cell}<" in Path("report.html").read_text(encoding="utf-8")
    assert ("Save as .csv" in text) == (arguments[0] == "binomial")


@pytest.mark.parametrize("command", ["update", "likelihood"])
def test_forty_samples_fit_in_one_figure(run_cli, command):
    run_cli(command, *(f"{k}/50" for k in range(40)), "--out", "report.html")
    assert "39 of 50" in Path("report.html").read_text(encoding="utf-8").partition("<svg")[2]


def test_random_option_combinations_fit_80_columns(run_cli):
    rng = np.random.default_rng(4)
    options = [
        ["3/1e9"], ["HTH"], ["0/0"], ["--prior", ROBUST_PRIOR, "--prior", "jeffreys"],
        ["--sequential"], ["--hdi"], ["--odds"], ["--classical"], ["--certainty", "0.9"],
        ["--percent"], ["--predict", "12"], ["--table"],
    ]  # fmt: skip
    for _ in range(12):
        arguments = [argument for option in options if rng.random() < 0.4 for argument in option]
        text = run_cli("1,200/5,000", *arguments, "--above", "0.2", "--at-most", "0.25").out
        assert max(map(len, text.splitlines())) <= 80, arguments


def test_prior_and_likelihood_match_closed_forms(get_rows):
    assert get_rows("prior", "beta(10,10)")[0]["var"] == approx(1 / 84)
    assert get_rows("likelihood", "7/10")[0]["lower"] == approx(0.393461, abs=5e-7)


def test_prior_names_both_effective_sizes_where_they_differ(get_text, get_rows):
    assert "by moments, 28.3 by ELIR" in get_text("prior", ROBUST_PRIOR)
    assert "ELIR" not in get_text("prior", "beta(2, 3)")
    assert get_rows("prior", "uniform(0.2, 0.6)")[0]["effective_n_elir"] is None


def test_seeded_simulation_is_repeatable(get_rows):
    arguments = "binomial", "10", "50%", "--simulate", "10,000", "--seed", "3"
    assert get_rows(*arguments) == get_rows(*arguments)
    assert get_rows(*arguments)[5]["probability"] == approx(0.24609375)


def test_large_binomial_is_summarised(get_text, get_rows):
    assert " 500 " in get_text("binomial", "1000", "0.5")
    assert get_rows("binomial", "100000001", "0.5", "--above", "5e7")[0]["prob"] == approx(0.5)
    (row,) = get_rows("binomial", "1e10", "0.5")
    assert row["upper"] - row["mean"] == approx(1.959964 * 50_000, abs=1)
