"""A comparison depends on neither the names of the unused columns nor the order of the rows."""

import string

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from kofn import InputError, compare, tally
from tests.inference.datasets import RAMP, expand_to_trials, simulate_attempts, simulate_events
from tests.support import get_codes


def make_ramp():
    log = expand_to_trials(RAMP.with_columns(pl.col("bought", "visitors") // 10))
    return log.with_row_index("user_id").with_columns(day=pl.date(2026, 3, "day"))


def make_attempts():
    log = simulate_attempts(question_count=150, models=("control", "new"))
    return log.select(user_id="question", day=pl.date(2026, 3, 1), arm="model", bought="right")


def run_comparison(log, names, roles):
    """Return the probability that "new" is best, or None on an error, and each code and column."""
    options = {option: names[column] for option, column in roles.items()}
    try:
        counts = tally(log.rename(names), outcome="bought", by="arm", **options)
        result = compare(counts, baseline="control")
    except InputError as error:
        result = error
    original_names = {name: column for column, name in names.items()}
    columns = [original_names.get(item.column) for item in result.diagnostics]
    probability = None if isinstance(result, InputError) else result.prob_best["new"]
    return probability, list(zip(get_codes(result), columns, strict=True))


@pytest.mark.parametrize(
    ("make_log", "roles", "expected_codes"),
    [
        (simulate_events, {}, ["repeated-subjects"]),
        (simulate_events, {"cluster": "user_id"}, ["intervals-widened"]),
        (simulate_events, {"unit": "user_id", "within": "day"}, ["units-as-trials"]),
        (lambda: simulate_events(is_correlated=False), {}, ["repeated-identifier"]),
        (lambda: simulate_events().unique("user_id", maintain_order=True), {}, []),
        (make_ramp, {}, ["allocation-drift"]),
        (make_ramp, {"within": "day"}, []),
        (make_attempts, {}, ["unused-pairing"]),
    ],
)
def test_result_and_codes_survive_renaming_and_shuffling(make_log, roles, expected_codes):
    log, rng = make_log(), np.random.default_rng(0)
    probability, findings = run_comparison(log, {"user_id": "user_id", "day": "day"}, roles)
    assert set(expected_codes) <= {code for code, _ in findings}
    for seed in range(3):
        names = {
            column: "".join(rng.choice(list(string.ascii_letters), 7))
            for column in ("user_id", "day")
        }
        shuffled = log.sample(fraction=1, shuffle=True, seed=seed)
        assert run_comparison(shuffled, names, roles) == (approx(probability), findings)
