"""Searches of a `GroupTable` for rows that need an explanation."""

import numpy as np

from kofn.distributions.base import Distribution
from kofn.distributions.linear import Uniform
from kofn.inference.group_posteriors import find_conflicting_groups
from kofn.inference.group_table import GroupTable
from kofn.numerics.arrays import Bools, Floats, Ints

MIN_NOTABLE_DESIGN_EFFECT = 1.5  # it then causes a third of the prior's pull on an estimate
_MIN_NOTABLE_SHIFT = 0.1  # of an estimate from its observed rate; each search defines the scale
_MIN_PULL_RATIO = 1.95
"""The prior about doubles the rarer outcome's rate, as it does for 1 event in 80 or more trials."""


def compute_estimate_shifts(table: GroupTable) -> Floats:
    """Return each row's distance between its mean and its observed rate, or 0 without trials."""
    means: Floats = table._result_columns["mean"]
    observed: Floats = table._result_columns["observed"]
    shifts: Floats = abs(means - observed)
    return np.nan_to_num(shifts)


def find_threshold_crossings(table: GroupTable) -> Bools:
    """Return a mask of the rows whose interval has an end of the threshold strictly inside it."""
    bounds = table._summary_options.bounds
    assert bounds
    lower: Floats = table._result_columns["lower"]
    upper: Floats = table._result_columns["upper"]
    crosses_lower: Bools = (lower < bounds.lower) & (bounds.lower < upper)
    crosses_upper: Bools = (lower < bounds.upper) & (bounds.upper < upper)
    return crosses_lower | crosses_upper


def find_prior_pulled_rows(table: GroupTable) -> Ints:
    """Return the rows whose rarer outcome has its rate doubled by the default prior, or was unseen.

    They are in descending order of relative shift. The result is empty under any other prior,
    whose pull is intended, and under several, whose estimates are there to be compared.
    """
    if table._priors != (Uniform(),):
        return np.empty(0, dtype=np.int64)
    min_shifts: Floats = (_MIN_PULL_RATIO - 1) * _compute_rarer_rates(table)
    rows = np.flatnonzero(compute_estimate_shifts(table) > min_shifts)
    return rows[np.argsort(-_compute_relative_shifts(table)[rows], kind="stable")]


def find_largest_design_effect_shift(table: GroupTable) -> int | None:
    """Return the row with a notable design effect whose mean is furthest from its observed rate.

    Shifts are relative to the rate of the rarer outcome. The result is None if none is notable.
    """
    results = table._result_columns
    if "design_effect" not in results:
        return None
    is_widened: Bools = results["design_effect"] >= MIN_NOTABLE_DESIGN_EFFECT
    relative_shifts = np.where(is_widened, _compute_relative_shifts(table), 0)
    row = int(relative_shifts.argmax())
    return row if relative_shifts[row] > _MIN_NOTABLE_SHIFT else None


def find_largest_shrinkage(table: GroupTable) -> int | None:
    """Return the row whose mean is furthest from its observed rate, if notable beside its sd."""
    shifts = compute_estimate_shifts(table)
    row = int(shifts.argmax())
    return row if shifts[row] > _MIN_NOTABLE_SHIFT * table._result_columns["sd"][row] else None


def find_prior_conflicts(table: GroupTable) -> list[tuple[Distribution, Bools]]:
    """Return each prior that some group's data contradict, with a mask of those groups.

    The result is empty for a large table, and if "prior-conflict" is ignored.
    """
    if "prior-conflict" in table._counts._ignored_checks:
        return []
    return find_conflicting_groups(table._counts, table._priors)


def _compute_rarer_rates(table: GroupTable) -> Floats:
    """Return the observed rate of each row's rarer outcome, or NaN without trials."""
    observed: Floats = table._result_columns["observed"]
    complement: Floats = 1 - observed
    return np.minimum(observed, complement)


def _compute_relative_shifts(table: GroupTable) -> Floats:
    """Return each row's shift over its rarer outcome's rate, with one event added; 0 if n is 0."""
    n: Ints = table._result_columns["n"]
    trials: Ints = n.clip(min=1)
    shifts: Floats = compute_estimate_shifts(table) / (_compute_rarer_rates(table) + 1 / trials)
    return np.nan_to_num(shifts)
