"""False alarms and power of the checks for cumulative counts, copied rows and unequal attempts.

A simulator returns one table as (k, n), with the shape (groups, rows or units). The decision rules
are applied to the arrays, since `tally` is slower.
"""

from collections import Counter
from functools import partial
from math import gcd

import numpy as np

from kofn.aggregation.attempts import ArmAttempts
from kofn.aggregation.row_copies import RowCopies
from kofn.inference.checks.cumulative_counts import is_cumulative
from kofn.inference.checks.duplicate_rows import is_duplicated
from kofn.inference.checks.unequal_attempts import find_unequal_arms
from tests.calibration.measurement import Measurement

MAX_FALSE_ALARMS = 0.02
MAX_CONSTANT_TRIALS_FALSE_ALARMS = 0.05


def simulate_days(traffic, rate, rng, *, day_sd=0.0, group_count=2):
    """Draw daily counts with Poisson `traffic`. `day_sd` is on the log odds of all groups."""
    n = rng.poisson(traffic, (group_count, len(traffic)))
    odds = rate / (1 - rate) * np.exp(rng.normal(0, day_sd, len(traffic)))
    return rng.binomial(n, odds / (1 + odds)), n


def simulate_running_totals(traffic, rate, rng, *, first_day=0, **options):
    k, n = simulate_days(traffic, rate, rng, **options)
    return k.cumsum(axis=1)[:, first_day:], n.cumsum(axis=1)[:, first_day:]


def simulate_late_conversions(rng):
    """Enrol for 7 of 14 days, with conversions that come a geometric number of days later."""
    n = rng.poisson(np.repeat([1000, 0], 7), (2, 14))
    delays = 0.4 * 0.6 ** np.arange(14)
    k = rng.poisson([np.convolve(0.1 * arm, delays)[:14] for arm in n])
    return k.cumsum(axis=1), n.cumsum(axis=1)


def simulate_replicates(group_count, row_count, size, rate, rng):
    n = np.full((group_count, row_count), size)
    return rng.binomial(n, rate), n


def simulate_germination(group_count, day_count, rng):
    """Score the same 50 seeds of each lot on each day."""
    shares = [0.6, *[0.3 / (day_count - 1)] * (day_count - 1), 0.1]
    k = rng.multinomial(50, shares, group_count)[:, :-1].cumsum(axis=1)
    return k, np.full(k.shape, 50)


def simulate_copies(group_count, row_count, size, rate, rng):
    return tuple(
        np.tile(values, 2)
        for values in simulate_replicates(group_count, row_count, size, rate, rng)
    )


def simulate_events(extra_events, rng, *, success_adds_row=False, base_count=(1, 1), size=200):
    """Give each user `base_count` rows and a Poisson number more, by arm."""
    n = np.c_[list(base_count)] + rng.poisson(np.c_[list(extra_events)], (2, size))
    k = rng.binomial(n, 0.05)
    return k, n + k * success_adds_row


def simulate_attempts(limits, rng, *, stops=False, varies=False, size=100):
    """Attempt the same questions in both arms, up to each arm's limit."""
    rates = rng.beta(0.6, 1.5, size)
    n = np.broadcast_to(np.c_[list(limits)], (2, size))
    n = 1 + rng.poisson(n - 1) if varies else n
    if not stops:
        return rng.binomial(n, rates), n
    first_success = rng.geometric(np.maximum(rates, 1e-9), n.shape)
    return (first_success <= n).astype(int), np.minimum(first_success, n)


def fails_cumulative_check(k, n):
    if (np.diff(k) < 0).any() or (np.diff(n) < 0).any():
        return False
    series_index = np.repeat(np.arange(len(k)), k.shape[1])
    return is_cumulative(series_index, 1.0 * k.ravel(), 1.0 * n.ravel())


def fails_duplicate_check(k, n):
    """Apply the rule to groups whose rows all have the same trials and no other labels."""
    copy_count = gcd(*(count for group in k.tolist() for count in Counter(group).values()))
    row_count = np.full(len(k), k.shape[1])
    copies = RowCopies(copy_count, False, row_count, k.mean(axis=1), n[:, 0])
    return copy_count > 1 and is_duplicated(copies)


def fails_attempts_check(k, n, *, is_paired=False):
    ones = np.ones(k.shape[1])
    arms = [ArmAttempts(name, *counts, ones) for name, *counts in zip("ab", k, n, strict=True)]
    return bool(find_unequal_arms(arms, is_paired=is_paired))


def list_growth(first, daily_factor, day_count):
    return first * daily_factor ** np.arange(day_count)


def list_scenarios():
    """Yield each scenario's name, check, simulator and minimum power, or None for sound data."""
    check = fails_cumulative_check
    for name, traffic, rate, day_sd in [
        ("steady, 7 days", list_growth(1000, 1, 7), 0.1, 0),
        ("+5% a day from 1,000, 14 days", list_growth(1000, 1.05, 14), 0.1, 0),
        ("+20% a day from 1,000, 7 days", list_growth(1000, 1.2, 7), 0.1, 0),
        ("+20% a day from 1,000, 14 days", list_growth(1000, 1.2, 14), 0.1, 0.05),
        ("+5% a day from 100,000, 14 days", list_growth(100_000, 1.05, 14), 0.1, 0),
        ("+10% a day from 100,000, 28 days", list_growth(100_000, 1.1, 28), 0.1, 0.02),
        ("+100 a day from 500, 14 days", 500 + 100 * np.arange(14), 0.3, 0),
        ("+30% a day from 100, rare, 10 days", list_growth(100, 1.3, 10), 0.005, 0),
    ]:
        yield (
            f"daily counts, {name}",
            check,
            partial(simulate_days, traffic, rate, day_sd=day_sd),
            None,
        )
    for shape in [(2, 3, 50, 0.8), (2, 5, 5, 0.5), (1, 8, 10, 0.95), (4, 4, 100, 0.9)]:
        name = "{} groups of {} rows of {} at {}".format(*shape)
        yield f"dated replicates, {name}", check, partial(simulate_replicates, *shape), None
    for name, day_count, size, rate, options, power in [
        ("5 days", 5, 1000, 0.1, {}, 0.9),
        ("7 days", 7, 1000, 0.1, {}, 0.95),
        ("14 days", 14, 1000, 0.1, {}, 0.99),
        ("14 days, rare", 14, 100, 0.005, {}, 0.99),
        ("14 days, rates that vary", 14, 100_000, 0.1, {"day_sd": 0.2}, 0.99),
        ("7 small days, rates that vary", 7, 1000, 0.1, {"day_sd": 0.2}, 0.9),
        ("days 21 to 30", 30, 1000, 0.1, {"first_day": 20}, 0.99),
    ]:
        simulate = partial(simulate_running_totals, np.full(day_count, size), rate, **options)
        yield f"running totals, {name}", check, simulate, power
    growing = partial(simulate_running_totals, list_growth(1000, 1.2, 14), 0.1)
    yield "running totals, +20% a day, 14 days", check, growing, 0.95
    yield "running totals, late conversions", check, simulate_late_conversions, 0.99
    yield "the same seeds, 2 lots on 3 days", check, partial(simulate_germination, 2, 3), 0.95
    yield "the same seeds, 6 lots on 5 days", check, partial(simulate_germination, 6, 5), 0.99

    check = fails_duplicate_check
    for shape in [
        (1, 2, 50, 0.9),
        (2, 2, 50, 0.8),
        (2, 2, 10, 0.95),
        (3, 4, 5, 0.5),
        (1, 40, 2, 0.5),
    ]:
        name = "{} groups of {} rows of {} at {}".format(*shape)
        yield f"replicates, {name}", check, partial(simulate_replicates, *shape), None
    for shape in [(2, 1, 500, 0.9), (4, 1, 50, 0.8), (4, 4, 100, 0.8)]:
        name = "{} groups of {} rows of {} at {}".format(*shape)
        yield f"two copies, {name}", check, partial(simulate_copies, *shape), 0.95

    check, paired_check = fails_attempts_check, partial(fails_attempts_check, is_paired=True)
    for name, extra_events, options in [
        ("twice the events", (3, 7), {}),
        ("twice the events, 10 users", (1, 3), {"size": 10}),
        ("a success is a further row", (0, 0), {"success_adds_row": True}),
        ("one more step", (0, 0), {"success_adds_row": True, "base_count": (1, 2)}),
    ]:
        yield f"event log, {name}", check, partial(simulate_events, extra_events, **options), None
    for name, options in [("fixed", {}), ("random", {"varies": True}), ("stops", {"stops": True})]:
        simulate = partial(simulate_attempts, **options)
        yield f"attempts, 8 and 8, {name}", paired_check, partial(simulate, (8, 8)), None
        yield f"attempts, 4 and 16, {name}", paired_check, partial(simulate, (4, 16)), 0.95


def measure_table(runs, rng):
    """Yield the share of `runs` tables that fail their check, for each scenario."""
    for name, check, simulate, min_power in list_scenarios():
        share = np.mean([check(*simulate(rng)) for _ in range(runs)])
        if min_power is None:
            is_constant = name.startswith("dated replicates")
            maximum = MAX_CONSTANT_TRIALS_FALSE_ALARMS if is_constant else MAX_FALSE_ALARMS
            yield Measurement(name, "raises", share, maximum=maximum)
        else:
            yield Measurement(name, "power", share, minimum=min_power)
    # These have no bound: the same numbers could well be running totals.
    for name, traffic in [
        ("+1,000 a day from 1,000, 14 days", 1000 * np.arange(1, 15)),
        ("+1,000 a day from 1,000, 7 days", 1000 * np.arange(1, 8)),
        ("+20% a day from 5,000, 5 days", list_growth(5000, 1.2, 5)),
        ("doubling from 100, 7 days", list_growth(100, 2, 7)),
    ]:
        failures = [fails_cumulative_check(*simulate_days(traffic, 0.1, rng)) for _ in range(runs)]
        yield Measurement(f"steep ramp, {name}", "raises", np.mean(failures))
