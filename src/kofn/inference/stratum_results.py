"""Results for the separate strata of a `Comparison`, and how they relate to the combined one."""

import math
from typing import Any

import numpy as np

from kofn.core.diagnostics import Diagnostic
from kofn.core.ignore import dismiss_checks
from kofn.core.messages import quote_values
from kofn.core.table import Table
from kofn.distributions.base import Distribution
from kofn.inference.comparison_result import Comparison
from kofn.inference.comparisons.arms import CountedArms
from kofn.inference.comparisons.names import format_arm_name
from kofn.inference.comparisons.strata import StratifiedDifferences
from kofn.inference.comparisons.strata_checks import find_heterogeneous_arms
from kofn.numerics.arrays import Ints

_MIN_MEAN_TRIALS = 2  # for each arm and stratum; with fewer, the strata are only matched pairs
_MAX_NAMED_STRATA = 5  # in one note
_MIN_CONFOUNDING = 0.5  # sds between the difference of the totals and that within strata
_COLUMN_TYPES = frozendict(
    stratum=object, arm=object, k=np.int64, n=np.int64, baseline_k=np.int64, baseline_n=np.int64
)


def select_strata(comparison: Comparison, max_contrasts: int) -> dict[str, Comparison]:
    """Return, by name, the comparison of each stratum that has the baseline and another arm.

    The result is empty without strata, for matched pairs, and above `max_contrasts` contrasts.
    """
    arms = comparison._arms
    if not (arms.within and isinstance(arms, CountedArms)):
        return {}
    counts = arms.arm_counts
    contrast_count = _get_differences(comparison).stratum_count[arms.treatment_indices].sum()
    mean_trials = counts.n.sum(dtype=float) / counts.stratum_counts.sum()
    if contrast_count > max_contrasts or mean_trials < _MIN_MEAN_TRIALS:
        return {}
    return {
        format_arm_name(key): Comparison(arms.select_stratum(key), comparison._options)
        for key, rows in counts.shared_rows_by_stratum.items()
        if _has_baseline_contrasts(arms, key, rows)
    }


def compute_stratum_table(comparison: Comparison, max_rows: int) -> Table | None:
    """Return a row for each stratum and non-baseline arm, with its counts and contrasts.

    The result is None without strata, for matched pairs, and for more than `max_rows` rows.
    """
    strata = select_strata(comparison, max_rows)
    rows: list[tuple[Any, ...]] = []
    arms: list[Distribution] = []
    baselines: list[Distribution] = []
    for name, stratum in strata.items():
        stratum_arms = stratum._arms
        assert isinstance(stratum_arms, CountedArms)
        treatments, baseline = stratum_arms.treatment_indices, stratum_arms.baseline_index
        k, n = stratum_arms.observed
        rows += [
            (
                name,
                format_arm_name(stratum_arms.names[arm]),
                k[arm],
                n[arm],
                k[baseline],
                n[baseline],
            )
            for arm in treatments
        ]
        pairs = stratum_arms.get_pairs(treatments, baseline)
        arms += pairs[0]
        baselines += pairs[1]
    if not rows:
        return None
    columns: dict[str, Any] = {
        name: np.array(values, dtype=dtype)
        for (name, dtype), values in zip(
            _COLUMN_TYPES.items(), zip(*rows, strict=True), strict=True
        )
    }
    columns |= comparison._options.compute_columns(arms, baselines)
    return Table(
        columns,
        formats=comparison._options.make_formats(),
        diagnostics=dismiss_checks(_diagnose_prior_sensitivity(strata), comparison._options.ignore),
    )


def count_strata(comparison: Comparison) -> int:
    """Return the number of strata that two or more arms share."""
    assert isinstance(comparison._arms, CountedArms)
    return comparison._arms.arm_counts.shared_stratum_count


def is_sampled(comparison: Comparison, arm: int) -> bool:
    """Return whether the difference of `arm` from the baseline has the sampled model."""
    return bool(_get_differences(comparison).is_sampled[arm])


def is_heterogeneous(comparison: Comparison, arm: int) -> bool:
    """Return whether the difference of `arm` varies between strata beyond sampling error."""
    if not comparison._arms.within:
        return False
    return bool(find_heterogeneous_arms(_get_differences(comparison))[arm])


def is_confounded(comparison: Comparison, arm: int) -> bool:
    """Return whether the pooled difference of `arm` is far from its difference within strata."""
    differences, observed = _get_differences(comparison), comparison.table()["observed"]
    pooled_difference = observed[arm] - observed[comparison._arms.baseline_index]
    tolerance = _MIN_CONFOUNDING * math.sqrt(differences.variance[arm])
    return not abs(pooled_difference - differences.difference[arm]) <= tolerance


def get_consistent_sign(comparison: Comparison, arm: int) -> int:
    """Return 1 or -1 if `arm` was observed above or below the baseline in all strata, else 0."""
    differences = _get_differences(comparison)
    if differences.min_difference[arm] > 0:
        return 1
    return -1 if differences.max_difference[arm] < 0 else 0


def _has_baseline_contrasts(arms: CountedArms, key: Any, rows: Ints) -> bool:
    """Return whether the stratum with these `rows` can compare all its arms with the baseline."""
    indices: list[int] = arms.arm_counts.arm_index[rows].tolist()
    if arms.baseline_index not in indices:
        return False
    if not arms.arm_counts.counts._structure.matched_rows:
        return True
    stratum = arms.arm_counts.select_stratum(key)
    return not stratum.find_disjoint_arms(indices.index(arms.baseline_index))


def _get_differences(comparison: Comparison) -> StratifiedDifferences:
    assert isinstance(comparison._arms, CountedArms)
    return comparison._arms.get_stratified_differences(comparison._arms.baseline_index)


def _diagnose_prior_sensitivity(strata: dict[str, Comparison]) -> list[Diagnostic]:
    """Return a note on the strata in which the default prior decides the leading arm, if any."""
    names = [name for name, stratum in strata.items() if stratum._prior_sensitivity]
    if not names:
        return []
    message = (
        f"In {quote_values(names, _MAX_NAMED_STRATA)} the counts are so few that the default flat "
        "prior decides which arm looks better there. Rely on the combined comparison."
    )
    return [Diagnostic("stratum-prior-sensitivity", message, values=names)]
