"""The tolerances of docs/accuracy.md. Errors are ratios to their tolerance, so above 1 fails.

A case is a dictionary of expected values: a line of posteriors.jsonl or comparisons.jsonl.
"""

import json
import math
from itertools import chain
from pathlib import Path

HDI_TOLERANCE = 1e-8  # in standard deviations


def load_cases(name):
    """Load the cases in `name`.jsonl."""
    lines = (Path(__file__).parent / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def compute_location_error(actual, expected, sd, tolerance=1e-9):
    """Return the error ratio of a mean or quantile, allowing `tolerance` sds or 4 ulp."""
    return abs(actual - expected) / max(tolerance * sd, 4 * math.ulp(expected))


def compute_relative_error(actual, expected, tolerance):
    """Return the error ratio under a relative `tolerance`. An expected 0 must be exact."""
    if actual == expected:
        return 0.0
    return abs(actual - expected) / (tolerance * abs(expected) or 5e-324)


def compute_tail_error(actual, expected):
    """Return the error ratio of a tail probability. Below 1e-100, any value below that passes."""
    if expected < 1e-100:
        return actual / 1e-100
    return compute_relative_error(actual, expected, 1e-7)


def compute_row_errors(row, case):
    """Return the error ratio of each column in a row of `estimate`'s table."""
    sd, log_evidence = case["sd"], case["log_evidence"]
    evidence_tolerance = 1e-9 * max(1, abs(log_evidence))
    quantiles = zip(("lower", "median", "upper"), case["quantiles"].values(), strict=True)
    return {
        "mean": compute_location_error(row["mean"], case["mean"], sd),
        "sd": compute_relative_error(row["sd"], sd, 1e-9),
        "log_evidence": abs(row["log_evidence"] - log_evidence) / evidence_tolerance,
        "prob": compute_tail_error(row["prob"], case["prob_above"]),
    } | {name: compute_location_error(row[name], expected, sd) for name, expected in quantiles}


def compute_hdi_error(actual, expected, sd):
    """Return the worst error ratio over the ends of two lists of intervals of equal length."""
    if len(actual) != len(expected):
        return math.inf
    ends = zip(chain(*actual), chain(*expected), strict=True)
    return max(compute_location_error(*pair, sd, HDI_TOLERANCE) for pair in ends)


def compute_posterior_errors(posterior, case):
    """Return the error ratios of a `Posterior`'s summaries, and of its HDI if `case` has one."""
    lower, median, upper = posterior.ppf([0.025, 0.5, 0.975])
    row = {
        "mean": posterior.mean(),
        "sd": posterior.std(),
        "lower": lower,
        "median": median,
        "upper": upper,
        "log_evidence": posterior.log_evidence,
        "prob": posterior.prob(above=case["threshold"]),
    }
    errors = compute_row_errors(row, case)
    if "hdi95" in case:
        errors["hdi"] = compute_hdi_error(posterior.hdi().intervals, case["hdi95"], case["sd"])
    return errors


def compute_comparison_errors(comparison, case):
    """Return the error ratios of a `Comparison` of the arms "A" and "B"."""
    loss = case["expected_loss_b"]
    prob_best = case["prob_b_greater"] + case.get("prob_tie", 0) / 2
    return {
        "prob_best": abs(comparison.prob_best["B"] - prob_best) / 1e-10,
        "prob_greater": abs(comparison.difference().sf(0) - case["prob_b_greater"]) / 1e-10,
        "loss": abs(comparison.expected_loss["B"] - loss) / (1e-8 * loss + 1e-17),
    }


def find_tolerance_failures(errors):
    """Return the error ratios that are above 1 or NaN."""
    return {name: error for name, error in errors.items() if not error <= 1}
