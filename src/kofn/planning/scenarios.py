"""True rates at which to evaluate a two-arm design, where the user has not chosen them."""

import numpy as np

from kofn.core.table import Table
from kofn.distributions.beta import Beta
from kofn.numerics.arrays import Floats, Ints
from kofn.planning.findings import DEFAULT_POWER, is_informative
from kofn.planning.two_arms import TwoArmDesign

_TRANSITION_SDS = 3.5  # the distance from a power curve's midpoint, in sds, beyond which it is flat
_ROUNDING_STEPS = 50  # a detectable rate's rounding step is at most the searched range over this
_DRIFT_STEPS_PER_SD = 16  # baseline rates per prior sd, in the search for the worst false success
# Offsets of the baseline rate from its prior's median, in prior sds. Positive offsets are in the
# direction that makes success more probable.
_DRIFT_SDS = np.linspace(-1, 4, 5 * _DRIFT_STEPS_PER_SD + 1)
# The largest product of an arm's trials and a prior's `estimate_cost` at which a report includes
# assurance and drift.
_MAX_PRIOR_ANALYSIS_COST = 20_000


def get_default_baseline_rate(design: TwoArmDesign) -> float:
    """Return the `baseline_rate` given to `smallest`, or else the baseline prior's rounded mean."""
    if design._baseline_rate is not None:
        return design._baseline_rate
    mean = design.baseline_prior.mean()
    if mean < 0.9:
        return float(f"{mean:.3g}")
    # Rounding the complement keeps a mean near 1 from becoming 1.
    return round(1 - float(f"{1 - mean:.2g}"), 15)


def compute_critical_count(design: TwoArmDesign, baseline_count: int) -> int | None:
    """Compute the arm's boundary in successes, given `baseline_count` successes in the baseline.

    It is the fewest successes that succeed under `above`, the most under `below`, and None if no
    count succeeds.
    """
    baseline_counts: Ints = np.array([baseline_count])
    count: int | None = design._compute_boundaries_at(baseline_counts)["success"][0]
    return count


def is_success_possible(design: TwoArmDesign) -> bool:
    """Return whether any count of the new arm succeeds against the baseline's worst count."""
    worst_count = 0 if design._rule.higher_is_better else design.baseline_n
    return compute_critical_count(design, worst_count) is not None


def make_flat_posterior(n: int, rate: float) -> Beta:
    """Return the posterior of a uniform prior after `n` trials with the observed `rate`."""
    return Beta(1 + n * rate, 1 + n * (1 - rate))


def estimate_transition_range(design: TwoArmDesign, baseline_rate: float) -> tuple[float, float]:
    """Return the rates of the new arm over which the power goes from about 0 to about 1."""
    count = compute_critical_count(design, round(baseline_rate * design.baseline_n))
    middle = float(design._rule.higher_is_better) if count is None else count / design.n
    arm_sd = make_flat_posterior(design.n, middle).std()
    baseline_sd = make_flat_posterior(design.baseline_n, baseline_rate).std()
    half_width = _TRANSITION_SDS * float(np.hypot(arm_sd, baseline_sd))
    return max(middle - half_width, 0.0), min(middle + half_width, 1.0)


def find_detectable_rate(design: TwoArmDesign, baseline_rate: float, rates: Floats) -> float:
    """Return the least favourable of the sorted `rates` with `DEFAULT_POWER`, rounded favourably.

    If none has that power, the result is the most favourable rate: 1, or 0 if lower is better.
    """
    higher_is_better = design._rule.higher_is_better
    powers = design.characteristics(baseline_rate, rates)["prob_success"]
    detectable_rates: Floats = rates[powers >= DEFAULT_POWER]
    if not len(detectable_rates):
        return float(higher_is_better)
    decimals = _count_decimals(float(rates[-1] - rates[0]) / _ROUNDING_STEPS)
    scale: int = 10**decimals
    if higher_is_better:
        scaled_rate = float(np.ceil(detectable_rates[0] * scale))
    else:
        scaled_rate = float(np.floor(detectable_rates[-1] * scale))
    return round(scaled_rate / scale, decimals)


def compute_optional_assurance(design: TwoArmDesign) -> float | None:
    """Return the assurance, or None if it is too costly or either prior is not informative."""
    priors = design.prior, design.baseline_prior
    if _is_prior_analysis_costly(design) or not all(map(is_informative, priors)):
        return None
    return design.assurance()


def compute_drift_table(design: TwoArmDesign) -> Table | None:
    """Return the false-success rate at baseline rates that have drifted from their prior.

    The rows are a whole sd apart. The baseline rate with the highest false-success rate is added,
    since under a robust prior it lies between them. The result is None if the work is too costly,
    the prior is not informative or has an sd of 0, or no pair of rates lies inside (0, 1).
    """
    prior = design.baseline_prior
    if _is_prior_analysis_costly(design) or not is_informative(prior) or not prior.std():
        return None
    coarse_pairs = _make_null_rate_pairs(design, _DRIFT_SDS[::_DRIFT_STEPS_PER_SD])
    if not coarse_pairs:
        return None
    fine_pairs = [
        pair
        for pair in _make_null_rate_pairs(design, _DRIFT_SDS)
        if coarse_pairs[0] <= pair <= coarse_pairs[-1]
    ]
    false_success = design.characteristics(*np.transpose(fine_pairs))["prob_success"]
    pairs = sorted({*coarse_pairs, fine_pairs[false_success.argmax()]})
    return design.characteristics(*np.transpose(pairs))


def _make_null_rate_pairs(design: TwoArmDesign, sds: Floats) -> list[tuple[float, float]]:
    """Return sorted pairs of a rounded baseline rate and the new arm's rate at the threshold.

    The baseline rates are `sds` from their prior's median. Pairs outside (0, 1) are dropped.
    """
    prior, rule = design.baseline_prior, design._rule
    direction = 1 if rule.higher_is_better else -1
    rates: Floats = prior.median() + direction * prior.std() * sds
    rounded_rates: Floats = rates.round(max(_count_decimals(prior.std()), 2))
    pairs = [(rate, rule.compute_null_rate(rate)) for rate in np.unique(rounded_rates).tolist()]
    return [pair for pair in pairs if min(pair) > 0 and max(pair) < 1]


def _is_prior_analysis_costly(design: TwoArmDesign) -> bool:
    """Return whether assurance and drift are too slow to include in a report by default."""
    priors = design.prior, design.baseline_prior
    prior_cost = max(prior._measure.estimate_cost() for prior in priors)
    return max(design.n, design.baseline_n) * prior_cost > _MAX_PRIOR_ANALYSIS_COST


def _count_decimals(step: float) -> int:
    """Return the number of decimals that reaches the first significant digit of `step`."""
    exponent = float(np.log10(step))
    return -int(exponent // 1)
