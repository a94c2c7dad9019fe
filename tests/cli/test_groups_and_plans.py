"""`estimate`, `shrink`, `compare` and `plan`."""

import inspect
from pathlib import Path

import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from kofn.aggregation.options import TallyOptions
from kofn.cli.tally_options import DEFAULT_TALLY_ARGUMENTS
from kofn.core.options import iterate_options

SEEDS_PATH = Path(__file__).parents[2] / "examples" / "seeds.csv"
SEEDS = [str(SEEDS_PATH), "--successes", "germinated", "--trials", "sown"]
GROUPING = ["--by", "seed", "--by", "extract"]
COUNT_COLUMNS = ["--successes", "k", "--trials", "n"]


def test_tally_signature_and_flags_match_declared_options():
    parameters = inspect.signature(kofn.tally).parameters
    defaults = {name: parameters[name].default for name in parameters if name != "data"}
    assert set(defaults) == {option.name for option, _ in iterate_options(TallyOptions)}
    assert all(f"{name}: " in kofn.tally.__doc__ for name in defaults)
    assert TallyOptions(**defaults) == TallyOptions()
    assert TallyOptions(**DEFAULT_TALLY_ARGUMENTS.to_keywords()) == TallyOptions()


def test_estimate_applies_design_effect(get_rows):
    cucumber = get_rows("estimate", *SEEDS, *GROUPING)[1]
    shapes = (1 + count / cucumber["design_effect"] for count in (201, 94))
    assert cucumber["design_effect"] > 2
    assert cucumber["lower"] == approx(stats.beta.ppf(0.025, *shapes), abs=1e-10)


def test_file_name_implies_estimate(run_cli, get_rows):
    Path("lots.csv").write_text("k,n\n3,10\n")
    assert "kofn estimate lots.csv" in run_cli("lots.csv", status=2).err
    assert get_rows("lots.csv", *COUNT_COLUMNS)[0]["k"] == 3


def test_no_header_and_out_of_reach_tally(get_rows):
    Path("lots.csv").write_text("A,300\nB,400\n")
    rows = get_rows("lots.csv", "--no-header", "--successes", "2", "--out-of", "1,000")
    assert [(row["k"], row["n"]) for row in rows] == [(300, 1000), (400, 1000)]


def test_shrink_prints_population_as_prior_text(run_cli, get_rows):
    lines = run_cli("shrink", *SEEDS).out.splitlines()
    population = next(line for line in lines if line.startswith("population"))
    assert 0.4 < get_rows("prior", population.removeprefix("population"))[0]["mean"] < 0.6


def test_shrink_takes_spread_and_several_files(get_rows):
    Path("first.csv").write_text("lot,k,n\nA,48,50\nB,41,50\n")
    Path("second.csv").write_text("lot,k,n\nC,20,50\n")
    rows = get_rows("shrink", "second.csv", "first.csv", *COUNT_COLUMNS, "--spread", "0.01")
    pooled_mean = (20 + 48 + 41 + 1) / (150 + 2)
    assert [row["mean"] for row in rows] == approx([pooled_mean] * 3, abs=0.002)


def test_compare_takes_typed_arms(get_rows):
    rows = get_rows("compare", "control=8502/44700", "new=8279/45489", "--above", "-1%")
    assert (rows[0]["arm"], rows[0]["prob_best"]) == ("control", approx(0.99922, abs=5e-6))
    assert rows[1]["prob"] == approx(0.756, abs=1e-3)


def test_compare_takes_file(run_cli, get_rows):
    assert "--rows sum" in run_cli("compare", *SEEDS, *GROUPING).err
    rows = get_rows("compare", *SEEDS, *GROUPING, "--rows", "replicates")
    assert rows[1]["arm"] == "O75, cucumber"


def test_named_arms_imply_compare(get_text):
    assert get_text("old=1/10", "new=9/10") == get_text("compare", "old=1/10", "new=9/10")


def test_equal_arms_are_reported_as_tie(get_text):
    assert get_text("compare", "7/10", "7/10").startswith(
        "There is no clear winner yet: it is a tie"
    )


@pytest.mark.parametrize("path", ["./log.csv", "2024/log.csv", "2024/03", "day=1/log.csv", "./log"])
def test_path_is_not_parsed_as_counts(get_rows, path):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("arm,k,n\nold,12,20\nnew,18,20\n")
    assert [row["k"] for row in get_rows("compare", path, *COUNT_COLUMNS)] == [12, 18]


def test_plan_finds_sizes(get_rows, get_text):
    assert get_rows("plan", "--width", "10%")[0]["n"] == 235
    assert get_rows("plan", "--above", "0.25", "--rate", "0.45")[0]["n"] == 31
    assert "false-success rate" in get_text("plan", "3", "--above", "0.9")


def test_plan_takes_looks_in_any_notation(get_rows):
    study = "plan", "--n", "40", "--above", "0.25", "--futility", "0.1", "--looks"
    assert get_rows(*study, "20", "--interim", "7/20")[0]["interim"] == approx(0.453, abs=5e-4)
    expected = get_rows(*study, "10,20")
    assert get_rows(*study, "10", "20") == expected
    assert get_rows(*study, "20", "--looks", "10") == expected


def test_invalid_interim_counts_are_not_attributed_to_the_n_flag(get_errors):
    (diagnostic,) = get_errors("plan", "--above", "0.2", "--n", "30", "--interim", "7/x")
    assert diagnostic["code"] == "invalid-number"
    assert "--n" not in diagnostic["message"]
