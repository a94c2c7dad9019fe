"""Whole processes, from the shell's point of view."""

import compileall
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import kofn
from benchmarks.harness import Benchmark, ProcessJob

KOFN = str(Path(sys.executable).with_name("kofn"))
POLARS_SCRIPT = """
import sys, polars as pl
sums = pl.scan_csv(sys.argv[1]).group_by("arm").agg(k=pl.col("converted").sum(), n=pl.len())
print(sums.collect(engine="streaming"))
"""
PANDAS_SCRIPT = """
import sys, pandas as pd
from scipy import stats
users = pd.read_csv(sys.argv[1]).groupby(["arm", "user_id"])["converted"].max()
table = users.groupby("arm").agg(k="sum", n="count")
post = stats.beta(table.k + 1, table.n - table.k + 1)
table["mean"], table["sd"], table["median"] = post.mean(), post.std(), post.median()
table["lower"], table["upper"] = post.interval(0.95)
print(table)
"""


def make_log_job(directory: str, row_count: int, user_count: int | None = None) -> ProcessJob:
    """Write an event log, and return the `kofn estimate` process that reads it.

    With `user_count`, users repeat and are the units. Otherwise each row is one user.
    """
    rng, path = np.random.default_rng(4), Path(directory, f"log-{row_count}-{user_count}.csv")
    user_ids = rng.integers(0, user_count, row_count) if user_count else rng.permutation(row_count)
    days = pl.Series([f"2026-03-{day:02}" for day in range(1, 29)])
    columns = {
        "user_id": user_ids,
        "day": days.gather(np.arange(row_count) * len(days) // row_count),
        "arm": pl.Series([f"variant_{i}" for i in range(20)]).gather(user_ids % 20),
        "converted": rng.binomial(1, 0.1, row_count),
    }
    pl.DataFrame(columns).write_csv(path)
    options = [
        "--outcome",
        "converted",
        "--by",
        "arm",
        *(["--unit", "user_id"] if user_count else []),
    ]
    return ProcessJob(KOFN, "estimate", str(path), *options)


def make_benchmarks() -> Iterator[Benchmark]:
    # The peers were compiled when they were installed; an editable kofn may not have been.
    compileall.compile_dir(Path(kofn.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as directory:
        kofn_job = make_log_job(directory, 5_000_000)
        peer_job = ProcessJob(sys.executable, "-c", POLARS_SCRIPT, kofn_job.command[2])
        name = "`kofn estimate`, 5M-row log, checks on"
        yield Benchmark(
            name, "A bare Polars scan", kofn_job, peer_job, required_ratio=0.5, target_ratio=1
        )
        kofn_job = make_log_job(directory, 5_000_000, user_count=1_000_000)
        peer_job = ProcessJob(sys.executable, "-c", PANDAS_SCRIPT, kofn_job.command[2])
        yield Benchmark(
            "The same with `--unit`, 1M users",
            "pandas + scipy",
            kofn_job,
            peer_job,
            required_ratio=1,
            target_ratio=3,
        )
    peer_job = ProcessJob(sys.executable, "-c", "import scipy.stats")
    yield Benchmark(
        "`kofn 7/10`",
        "`import scipy.stats`",
        ProcessJob(KOFN, "7/10"),
        peer_job,
        required_ratio=2.5,
        target_ratio=4,
    )
