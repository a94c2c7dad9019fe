"""How often a comparison of equal arms names a winner, or diagnoses a split that is sound."""

import numpy as np

from kofn import Counts, compare
from kofn.inference.checks.context import CheckContext
from kofn.inference.checks.split_mismatch import check_split
from kofn.inference.comparisons.arm_counts import build_arm_counts
from kofn.inference.comparisons.split import parse_split
from tests.calibration.measurement import Measurement

AA_TESTS = [(200, 0.3), (5000, 0.1), (100_000, 0.02)]
"""Each arm's trials, and the rate of both."""

SPLITS = [(20_000, [1, 1]), (9000, [1, 1, 1]), (2000, [9, 1]), (100, [99, 1])]
"""The total trials, and the planned shares."""


def measure_winner_rates(size, rate, runs, generator):
    """Return how often each of two equal arms is named the winner."""
    winners = [
        compare(Counts(k, size))._winner_index for k in generator.binomial(size, rate, (runs, 2))
    ]
    return winners.count(0) / runs, winners.count(1) / runs


def measure_split_alarm_rate(total, shares, runs, generator):
    """Return how often trials that are assigned at random by `shares` fail that `split`."""
    names = list(range(len(shares)))
    split = parse_split(dict(enumerate(shares)))
    alarm_count = 0
    for n in generator.multinomial(total, np.divide(shares, sum(shares)), runs):
        context = CheckContext(build_arm_counts(Counts(0 * n, n)), 0, False)
        alarm_count += bool(check_split(context, names, split))
    return alarm_count / runs


def make_rate_measurement(name, metric, value, target, runs, *, is_upper_bound=False):
    """Create a measurement that must be within 3.5 standard errors of `target`."""
    tolerance = 3.5 * np.sqrt(target * (1 - target) / runs)
    minimum = 0 if is_upper_bound else target - tolerance
    return Measurement(name, metric, value, minimum, target + tolerance)


def measure_table(runs, generator):
    """Yield the rate of false winners for each of `AA_TESTS`, and of alarms for `SPLITS`."""
    for size, rate in AA_TESTS:
        rates = measure_winner_rates(size, rate, runs, generator)
        for arm, value in zip(("first", "second"), rates, strict=True):
            name = f"A/A, {size:,} an arm at {rate:.0%}: the {arm} arm wins"
            yield make_rate_measurement(name, "winners", value, 0.05, runs)
    for total, shares in SPLITS:
        value = measure_split_alarm_rate(total, shares, runs, generator)
        name = f"{total:,} trials split {':'.join(map(str, shares))}"
        yield make_rate_measurement(name, "alarms", value, 0.001, runs, is_upper_bound=True)
