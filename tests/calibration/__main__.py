"""Measure coverage, power and false alarms by simulation: `make test-calibration`."""

import argparse
import sys

import numpy as np

from tests.calibration import headlines, replicates, strata, subjects, tables

TABLES = {
    "replicates": replicates.measure_table,
    "strata": strata.measure_table,
    "headlines": headlines.measure_table,
    "subjects": subjects.measure_table,
    "tables": tables.measure_table,
}


def main():
    """Print each measurement, and return whether any is out of its range."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(TABLES), action="append")
    parser.add_argument("--runs", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    failure_count = 0
    for table_name in options.only or TABLES:
        for row in TABLES[table_name](options.runs, np.random.default_rng(options.seed)):
            line = f"{row.name:<60} {row.metric:<9} {row.value:.4f}"
            if not row.is_in_range:
                failure_count += 1
                line += f"  FAILED: expected from {row.minimum:g} to {row.maximum:g}"
            print(line, flush=True)
    print(f"{failure_count} failed, in {options.runs:,} runs each from seed {options.seed}")
    return bool(failure_count)


if __name__ == "__main__":
    sys.exit(main())
