"""False winners in A/A logs with repeated subjects, and false alarms on sound data.

A simulator takes a generator and returns a dict of columns, with the arms in "arm". No other
column has a name that suggests what it holds.
"""

from functools import partial

import numpy as np
from scipy.special import expit, logit

import kofn
from tests.calibration.measurement import Measurement

MAX_FALSE_WINNER_RATE = 0.07
MAX_FALSE_ALARM_RATE = 0.02
RUNS_DIVISOR = 4  # a run tallies and compares a whole table, so it is far slower than the others
ARMS = np.array(["control", "new"])


def simulate_subjects(subject_count, mean_rows, correlation, rng, *, rate=0.3, is_skewed=False):
    """Simulate a shuffled A/A log, in which a subject's rows have the given `correlation`."""
    if is_skewed:
        row_counts = rng.geometric(1 / mean_rows, subject_count)
    else:
        row_counts = np.full(subject_count, mean_rows)
    subject = rng.permutation(np.arange(subject_count).repeat(row_counts))
    size = 1 / correlation - 1
    rates = rng.beta(rate * size, (1 - rate) * size, subject_count)
    return {
        "x1": np.char.add("s", subject.astype(str)),
        "arm": ARMS[subject % 2],
        "y": rng.random(len(subject)) < rates[subject],
    }


def simulate_users(user_count, rng):
    """Simulate a row for each user, with covariates, and columns that the arm or outcome sets."""
    arm, age = rng.integers(0, 2, user_count), rng.integers(18, 80, user_count)
    country, platform = rng.zipf(1.6, user_count) % 40, rng.integers(0, 3, user_count)
    page_count = rng.poisson(rng.gamma(2, 2 + 0.5 * arm))
    log_odds = rng.normal(0, 0.4, 40)[country] + 0.4 * platform + 0.02 * age + 0.3 * page_count
    y = rng.random(user_count) < expit(log_odds - 4)
    return {
        "x1": rng.permutation(user_count),
        "x2": age,
        "x3": np.char.add("c", country.astype(str)),
        "x4": np.array(["web", "ios", "android"])[platform],
        "x5": page_count,
        "x6": np.where(y, rng.choice([5, 10, 20], user_count), 0),
        "x7": y | (rng.random(user_count) < 0.1 + 0.1 * arm),
        "x8": np.datetime64("2026-03-01") + rng.integers(0, 14, user_count).astype("m8[D]"),
        "x9": np.char.add("z", rng.integers(0, user_count // 3, user_count).astype(str)),
        "arm": ARMS[arm],
        "y": y,
    }


def simulate_stratum_counts(labels, rates, mean_trials, rng, *, has_equal_sizes=False):
    """Simulate a row of counts for each stratum and arm, with a lift of 10% and an even split."""
    stratum, arm = np.indices((len(labels), 2)).reshape(2, -1)
    if has_equal_sizes:
        n = np.full(len(arm), mean_trials)
    else:
        n = rng.poisson(mean_trials * rng.uniform(0.5, 1.5, len(labels))[stratum])
    k = rng.binomial(n, np.minimum(np.asarray(rates)[stratum] * (1 + 0.1 * arm), 1))
    return {"x1": np.asarray(labels)[stratum], "arm": ARMS[arm], "k": k, "n": n}


def simulate_daily_counts(day_count, rng):
    days = np.datetime64("2026-03-01") + np.arange(day_count).astype("m8[D]")
    rates = 0.1 + 0.015 * np.sin(np.arange(day_count) * 2 * np.pi / 7)
    return simulate_stratum_counts(days, rates, 1000, rng)


def simulate_platform_counts(rng):
    return simulate_stratum_counts(["web", "ios", "android"], [0.05, 0.1, 0.15], 4000, rng)


def simulate_centre_counts(centre_count, rng, *, has_equal_sizes=False):
    rates = expit(rng.normal(logit(0.4), 0.5, centre_count))
    centres = np.arange(centre_count)
    return simulate_stratum_counts(centres, rates, 40, rng, has_equal_sizes=has_equal_sizes)


def simulate_log(simulate_counts, rng):
    """Expand simulated rows of counts to a row for each trial."""
    table = simulate_counts(rng)
    row = np.arange(len(table["n"])).repeat(table["n"])
    trial = np.concatenate([np.arange(n) for n in table["n"]])
    return {"x1": table["x1"][row], "arm": table["arm"][row], "y": trial < table["k"][row]}


REPEATED_SUBJECTS = {
    "10 subjects with 100 rows, correlation 0.02": partial(simulate_subjects, 10, 100, 0.02),
    "40 subjects with 10 rows, correlation 0.05": partial(simulate_subjects, 40, 10, 0.05),
    "40 subjects with 10 rows, correlation 0.5": partial(simulate_subjects, 40, 10, 0.5),
    "20 subjects with 3 rows, correlation 0.4": partial(simulate_subjects, 20, 3, 0.4),
    "500 subjects with 2 rows, correlation 0.3": partial(simulate_subjects, 500, 2, 0.3),
    "1,000 subjects with 1 to 40 rows, rate 0.05, correlation 0.1": partial(
        simulate_subjects, 1000, 5, 0.1, rate=0.05, is_skewed=True
    ),
}
SOUND_DATA = {
    "200 users with covariates": partial(simulate_users, 200),
    "4,000 users with covariates": partial(simulate_users, 4000),
    "daily counts, 14 days": partial(simulate_daily_counts, 14),
    "3 balanced platforms, counts": simulate_platform_counts,
    "3 balanced platforms, log": partial(simulate_log, simulate_platform_counts),
    "10 balanced centres, counts": partial(simulate_centre_counts, 10),
    "10 centres of one size, counts": partial(simulate_centre_counts, 10, has_equal_sizes=True),
    "10 balanced centres, log": partial(simulate_log, partial(simulate_centre_counts, 10)),
    "30 centres of one size, log": partial(
        simulate_log, partial(simulate_centre_counts, 30, has_equal_sizes=True)
    ),
}


def compare_table(table):
    """Return the probability that the new arm is best, or None if a check raises."""
    columns = {"outcome": "y"} if "y" in table else {"successes": "k", "trials": "n"}
    try:
        return kofn.compare(kofn.tally(table, by="arm", **columns)).prob_best["new"]
    except kofn.InputError:
        return None


def measure_false_winners(simulate, runs, rng):
    """Return the fraction of runs that don't raise, and give either arm a probability of 97.5%."""
    probabilities = [compare_table(simulate(rng)) for _ in range(runs)]
    return sum(p is not None and abs(p - 0.5) >= 0.475 for p in probabilities) / runs


def measure_false_alarms(simulate, runs, rng):
    return sum(compare_table(simulate(rng)) is None for _ in range(runs)) / runs


def measure_table(runs, rng):
    runs = max(runs // RUNS_DIVISOR, 1)
    for name, simulate in REPEATED_SUBJECTS.items():
        rate = measure_false_winners(simulate, runs, rng)
        yield Measurement(f"A/A, {name}", "winners", rate, maximum=MAX_FALSE_WINNER_RATE)
    for name, simulate in SOUND_DATA.items():
        rate = measure_false_alarms(simulate, runs, rng)
        yield Measurement(name, "raises", rate, maximum=MAX_FALSE_ALARM_RATE)
