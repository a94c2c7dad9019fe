"""Measurement of time and memory, for kofn and a peer in alternating runs."""

import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

type Job = Callable[[], Any]

WIDE_COIN_PRIOR = "truncate(0.1*normal(0.5,1) + 0.9*normal(0.5,0.035))"
TABLE_HEADER = (
    "| Workload | Peer | kofn | Peer | Ratio | Must | Aim | kofn's error | Peer's error "
    "| kofn MB | Peer MB |\n" + "|---" * 11 + "|"
)
_MIN_SECONDS_PER_BENCHMARK = 2.0
_MIN_CALL_RUNS = 3
_MIN_PROCESS_RUNS = 9  # a process's time varies more than a call's
# A process inherits its parent's peak memory, so a small one in between does the measuring.
_PEAK_MEMORY_SCRIPT = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class ProcessJob:
    """A job that is a whole process."""

    def __init__(self, *command: str) -> None:
        self.command = command

    def __call__(self) -> str:
        """Run the command, and return its standard output."""
        return subprocess.run(self.command, capture_output=True, text=True, check=True).stdout


@dataclass(frozen=True)
class Benchmark:
    """One workload, as done by kofn and by a peer.

    Attributes:
        compute_error: The error of either job's result, against an independent answer.
        required_ratio: The least acceptable ratio of the peer's time to kofn's.
        target_ratio: The ratio that is aimed at.
        peer_fraction: The fraction of the workload that a very slow peer does. Its time is scaled.
    """

    workload: str
    peer_name: str
    kofn_job: Job
    peer_job: Job
    compute_error: Callable[[Any], float] | None = None
    required_ratio: float | None = None
    target_ratio: float | None = None
    peer_fraction: float = 1.0

    def run(self) -> tuple[str, bool]:
        """Return a Markdown table row, and whether `required_ratio` was reached."""
        jobs = self.kofn_job, self.peer_job
        errors = [self._format_error(job()) for job in jobs]  # these runs also warm up
        kofn_time, peer_time = self._measure_median_times()
        ratio = peer_time / kofn_time
        cells = [
            self.workload,
            self.peer_name,
            format_duration(kofn_time),
            format_duration(peer_time),
            f"{ratio:,.{1 if ratio > 1 else 2}f}×",
            *(
                f"{target:g}×" if target else ""
                for target in (self.required_ratio, self.target_ratio)
            ),
            *errors,
            *(f"{measure_megabytes(job):,.1f}" for job in jobs),
        ]
        return f"| {' | '.join(cells)} |", ratio >= (self.required_ratio or 0)

    def _format_error(self, result: object) -> str:
        return f"{self.compute_error(result):.0e}" if self.compute_error else ""

    def _measure_median_times(self) -> tuple[float, float]:
        """Return the median seconds of kofn and of the peer, for the whole workload."""
        kofn_times, peer_times = [], []
        min_runs = _MIN_PROCESS_RUNS if isinstance(self.kofn_job, ProcessJob) else _MIN_CALL_RUNS
        while (
            len(kofn_times) < min_runs or sum(kofn_times + peer_times) < _MIN_SECONDS_PER_BENCHMARK
        ):
            kofn_times.append(measure_seconds(self.kofn_job))
            peer_times.append(measure_seconds(self.peer_job))
        return statistics.median(kofn_times), statistics.median(peer_times) / self.peer_fraction


def measure_seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def measure_megabytes(job: Job) -> float:
    """Return the peak resident memory of a process, or the peak that a call allocates."""
    if isinstance(job, ProcessJob):
        max_rss = int(ProcessJob(sys.executable, "-c", _PEAK_MEMORY_SCRIPT, *job.command)())
        return max_rss / (1e6 if sys.platform == "darwin" else 1e3)
    tracemalloc.start()
    job()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def format_duration(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"
