"""Data builders that the tests of `kofn.inference` share."""

from pathlib import Path

import numpy as np
import polars as pl

import kofn

EXAMPLES = Path(__file__).parents[2] / "examples"
INPUTS = Path(__file__).parents[1] / "inputs"

LOG_COLUMNS = {"outcome": "bought", "by": "arm"}
DAILY_COLUMNS = {"successes": "bought", "trials": "visitors", "by": "arm"}

# Two equal arms. The new one's share rises from 5% to 50% as the rate rises from 10% to 13%.
RAMP = pl.DataFrame(
    {
        "day": np.repeat([1, 2, 3, 4], 2),
        "arm": ["control", "new"] * 4,
        "bought": [950, 50] * 2 + [650] * 4,
        "visitors": [9500, 500] * 2 + [5000] * 4,
    }
)


def make_arm_counts(**counts_by_arm):
    """Create `Counts` from name=(k, n) keywords."""
    k, n = zip(*counts_by_arm.values(), strict=True)
    return kofn.Counts(k, n, labels={"arm": list(counts_by_arm)})


def expand_to_trials(daily_counts):
    """Convert a frame like `RAMP` to a log with a row for each trial."""
    rows = daily_counts.with_columns(trial=pl.int_ranges("visitors")).explode("trial")
    return rows.select("day", "arm", bought=pl.col("trial") < pl.col("bought"))


def make_paired_outcomes(only_new, only_old, both, neither):
    """Return 0/1 outcomes with the shape (2, pairs), old arm first, from a 2 × 2 table."""
    return np.repeat([[0, 1, 1, 0], [1, 0, 1, 0]], [only_new, only_old, both, neither], axis=1)


def make_answer_log(*table):
    """Return a row for each model and question, from the arguments of `make_paired_outcomes`."""
    outcomes = make_paired_outcomes(*table)
    model, question = np.indices(outcomes.shape).reshape(2, -1)
    models = np.array(["old", "new"])[model]
    return pl.DataFrame({"question": question, "model": models, "right": outcomes.ravel()})


def simulate_events(seed=0, user_count=600, is_correlated=True):
    """Simulate a shuffled week's log of about five events per user.

    If `is_correlated`, all of a user's events have one outcome.
    """
    rng = np.random.default_rng(seed)
    user = rng.permutation(np.repeat(np.arange(user_count), 1 + rng.poisson(4, user_count)))
    uniforms = rng.random(user_count)[user] if is_correlated else rng.random(len(user))
    return pl.DataFrame(
        {
            "user_id": user,
            "day": np.datetime64("2024-03-01") + rng.integers(0, 7, len(user)).astype("m8[D]"),
            "arm": np.where(user % 2, "new", "control"),
            "bought": (uniforms < 0.3).astype(int),
        }
    )


def simulate_attempts(seed=0, question_count=300, models=("old", "new")):
    """Simulate eight attempts by each of equal `models` at questions of varied difficulty."""
    rng = np.random.default_rng(seed)
    question, model, _ = np.indices((question_count, len(models), 8)).reshape(3, -1)
    right = rng.random(len(question)) < rng.beta(0.8, 0.8, question_count)[question]
    return pl.DataFrame({"question": question, "model": np.array(models)[model], "right": right})
