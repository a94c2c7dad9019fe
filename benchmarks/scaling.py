"""Every feature at one size and at ten times that, and the bounds on memory."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import kofn
from benchmarks.batches import make_distinct_counts, make_repeating_counts
from benchmarks.harness import (
    WIDE_COIN_PRIOR,
    Job,
    format_duration,
    measure_megabytes,
    measure_seconds,
)
from benchmarks.processes import make_log_job

SPIKE_AND_SLAB_PRIOR = "0.5*point(0.5) + 0.5*beta(2, 2)"


def make_summary_job(prior: kofn.Distribution) -> Job:
    return lambda: prior.update(437, 980).summary(hdi=True, above=0.9)


def make_estimate_factory(**options: object) -> Callable[[int], Job]:
    def make_job(rows: int) -> Job:
        counts = kofn.Counts(*make_distinct_counts(rows))
        return lambda: kofn.estimate(counts, **options)

    return make_job


def make_save_factory(directory: str, suffix: str) -> Callable[[int], Job]:
    def make_job(rows: int) -> Job:
        table = kofn.estimate(kofn.Counts(*make_repeating_counts(rows)), above=0.3, certainty=0.9)
        return lambda: table.save(Path(directory, f"table.{suffix}"))

    return make_job


def make_update_chain_job(length: int) -> Job:
    def run_chain() -> float:
        distribution = kofn.prior(WIDE_COIN_PRIOR)
        for step in range(length):
            distribution = distribution.update(step % 2, 1)
        return distribution.mean()

    return run_chain


def make_arms(count: int) -> list[kofn.Posterior]:
    successes = np.random.default_rng(5).binomial(5000, 0.1, count)
    return [kofn.Uniform().update(k, 5000) for k in successes]


def make_plan_job(n: int, looks: int) -> Job:
    stopping_limits = {"futility": 0.1, "efficacy": 0.99} if looks > 1 else {}
    sizes = range(n // looks, n, n // looks)
    return lambda: repr(kofn.Design(n, above=0.3, looks=sizes, **stopping_limits))


def list_features(directory: str) -> Iterator[tuple[str, int, Callable[[int], Job]]]:
    """Yield each feature's name, its larger size, and a function that makes its job at a size."""
    coin, linspace = kofn.prior(WIDE_COIN_PRIOR), np.linspace
    yield (
        "Summary with HDI: points of a `Discrete`",
        10**5,
        lambda n: make_summary_job(kofn.Discrete(linspace(0, 1, n))),
    )
    yield (
        "The same: parts of a `Mixture`",
        50,
        lambda n: make_summary_job(kofn.Mixture([kofn.Beta(1 + i, 1 + n - i) for i in range(n)])),
    )
    yield (
        "The same: bins of a `Histogram`",
        1000,
        lambda n: make_summary_job(kofn.Histogram(linspace(0, 1, n + 1), 1 + np.arange(n) % 3)),
    )
    yield (
        "Making a `Density`: its corners",
        100,
        lambda n: (
            lambda: kofn.Density(lambda p: np.interp(p, linspace(0, 1, n), 1 + np.arange(n) % 3))
        ),
    )
    yield "Chained updates", 10**4, make_update_chain_job
    yield (
        "`cdf`, far tails included: rates",
        10**5,
        lambda n: lambda: coin.update(600, 1000).cdf(linspace(0, 1, n)),
    )
    yield "`rvs`: draws", 10**6, lambda n: lambda: coin.rvs(n, rng=1)
    yield "Predictive interval: trials", 10**9, lambda n: lambda: coin.predict(n).interval()
    yield "Predictive table: trials", 10**5, lambda n: lambda: coin.predict(n).table()
    yield "`estimate`: rows", 10**7, make_estimate_factory()
    yield "`estimate` with a threshold: rows", 10**6, make_estimate_factory(above=0.5)
    yield (
        "`estimate`, spike and slab, threshold: rows",
        10**5,
        make_estimate_factory(prior=SPIKE_AND_SLAB_PRIOR, above=0.5),
    )
    yield (
        "`estimate`, coin prior, HDI: rows",
        10**5,
        make_estimate_factory(prior=WIDE_COIN_PRIOR, hdi=True),
    )
    yield (
        "`shrink`: distinct groups",
        10**6,
        lambda n: (lambda counts: lambda: kofn.shrink(counts))(
            kofn.Counts(*make_distinct_counts(n))
        ),
    )
    yield "P(best) and loss: arms", 1000, lambda n: lambda: kofn.compare(make_arms(n)).prob_best
    yield "Comparison table: arms", 100, lambda n: lambda: kofn.compare(make_arms(n)).table()
    yield "`sample_size`: 1/width", 1000, lambda n: lambda: kofn.sample_size(width=1 / n)
    yield "Plan without looks: trials", 10**6, lambda n: make_plan_job(n, 1)
    yield "Plan with ten looks: trials", 10**4, lambda n: make_plan_job(n, 10)
    for suffix, rows in (
        ("csv", 6),
        ("parquet", 6),
        ("json", 6),
        ("xlsx", 5),
        ("png", 5),
        ("html", 5),
    ):
        yield f"Saving .{suffix}: rows", 10**rows, make_save_factory(directory, suffix)
    yield "`kofn estimate` on a log: rows", 2 * 10**7, lambda rows: make_log_job(directory, rows)


def print_times() -> None:
    """Print each feature's time at both sizes, as the better of two runs."""
    print("| Feature | Size | Time | At a tenth of the size |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for name, size, make_job in list_features(directory):
            jobs = (make_job(count) for count in (size, size // 10))
            times = (
                format_duration(min(measure_seconds(job), measure_seconds(job))) for job in jobs
            )
            print(f"| {name} | {size:,} | {' | '.join(times)} |", flush=True)


def check_memory() -> bool:
    """Print the peak memory on large inputs, and return whether it is within its bounds."""
    with tempfile.TemporaryDirectory() as directory:
        small_log_peak, large_log_peak = (
            measure_megabytes(make_log_job(directory, rows)) for rows in (10**7, 4 * 10**7)
        )
    rows = 10**7
    peak, result = measure_megabytes(make_estimate_factory()(rows)), rows * 8 * 8 / 1e6
    print(
        f"\n`estimate` on 10M rows allocates {peak:,.0f} MB at its peak, "
        f"for a result of {result:,.0f} MB."
    )
    print(
        f"`kofn estimate` peaks at {small_log_peak:,.0f} MB on a 10M-row log, "
        f"and {large_log_peak:,.0f} MB on 40M rows."
    )
    return peak <= 3 * result and large_log_peak <= 1.5 * small_log_peak
