"""Run the benchmarks: `make bench`, or `python -m benchmarks single batches` for some suites."""

import importlib
import sys

from benchmarks.harness import TABLE_HEADER

PEER_SUITES = ("single", "batches", "groups", "processes")
SUITES = (*PEER_SUITES, "scaling", "explorer")
MAX_REDRAW_MS = 100


def main(suite_names: list[str]) -> int:
    """Run the named suites, or all, and return 1 if a required target is missed."""
    if unknown_names := set(suite_names) - set(SUITES):
        sys.exit(f"There is no suite {unknown_names.pop()!r}. Choose from {', '.join(SUITES)}.")
    suites = {name: importlib.import_module(f"benchmarks.{name}") for name in suite_names or SUITES}
    missed_targets = []
    print(TABLE_HEADER)
    for suite in (suites[name] for name in PEER_SUITES if name in suites):
        for benchmark in suite.make_benchmarks():
            row, meets_target = benchmark.run()
            print(row, flush=True)
            if not meets_target:
                missed_targets.append(benchmark.workload)
    print()
    if "scaling" in suites:
        suites["scaling"].print_times()
        if not suites["scaling"].check_memory():
            missed_targets.append("memory")
    if "explorer" in suites and not suites["explorer"].find_browser():
        print("\nThe explorer was not timed, since no Chromium is on PATH.")
    elif "explorer" in suites:
        times = suites["explorer"].measure_redraw_times()
        print("\nExplorer redraw:", ", ".join(f"{name} {ms:.0f} ms" for name, ms in times.items()))
        missed_targets += [f"explorer, {name}" for name, ms in times.items() if ms >= MAX_REDRAW_MS]
    if missed_targets:
        print(f"\nMissed: {'; '.join(missed_targets)}")
        return 1
    print("\nEvery required target was reached.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
