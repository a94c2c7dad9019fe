"""The check that the arms' sizes fit the planned allocation: the sample ratio mismatch test."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import special

from kofn.aggregation.counts import Breakdown, has_design_effect
from kofn.core import rounding
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import Option, quote_value
from kofn.inference.checks.combined_arms import list_varying_arm_columns
from kofn.inference.checks.context import CheckContext
from kofn.inference.comparisons.names import format_arm_name
from kofn.inference.comparisons.split import NamedShares, Split, format_shares
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors

_MISMATCH_P_VALUE = 0.001
_MIN_MEAN_SIZE = 1000  # without `split`; smaller studies often have sizes chosen by hand
_MAX_SUSPECT_RATIO = 1.25  # largest arm over smallest; a greater ratio suggests a plan
_MIN_EXPECTED_SIZE = 5  # Cochran's rule for the χ² approximation
_MIN_FITTING_P_VALUE = 0.01  # for round shares to be offered
_MAX_OFFERED_ARMS = 10  # with more, the shares would swamp the message
_MAX_ROUND_RATIO = 5  # 2:1 up to 5:1 are common plans
_MIN_ROUND_PERCENT = 5  # only a plan with a smaller arm uses other percentages than its multiples
_MIN_NESTED_FRACTION = 0.9  # of the trials whose identifier repeats, for it to be what was assigned
_MIN_IDENTIFIERS_PER_ARM = 20  # a column with fewer values is a label of the arms


class _ArmSizes(NamedTuple):
    """How many independently assigned items each arm has.

    Attributes:
        values: Each arm's size.
        noun: What is counted, in the plural.
        variance_inflation: The sizes' variance over that of a multinomial.
    """

    values: Floats
    noun: str
    variance_inflation: float


def check_split(context: CheckContext, names: Sequence[Any], split: Split) -> list[Diagnostic]:
    """Test the arms' sizes against `split` by Pearson's χ². The false-alarm rate is 0.1%.

    Args:
        context: The arms, with any design effect of a time trend removed.
        names: Each arm's name, as `split` gives it.
        split: The planned allocation. Without one, large independent arms are tested against equal
            shares.

    Returns:
        "split-mismatch" if a stated `split` fails, or "unequal-split" if equal shares fail without
        one. Its `values` are the arms' sizes.
    """
    if split == "observed" or (split is None and not _has_testable_default_split(context)):
        return []
    shares = split.assign_to_arms(names) if isinstance(split, NamedShares) else np.ones(len(names))
    shares = shares / shares.max()  # so that the sum can't overflow
    shares /= shares.sum()
    sizes = _measure_arm_sizes(context)
    if split is None and sizes.values.mean() < _MIN_MEAN_SIZE * sizes.variance_inflation:
        return []
    p_value = _compute_p_value(sizes, shares)
    if p_value >= _MISMATCH_P_VALUE:
        return []

    values = [round(size) for size in sizes.values.tolist()]
    fixes = _make_fixes(names, sizes)
    evidence = _describe_mismatch(names, sizes, shares, p_value)
    risk = "Trials that are lost or misassigned can bias a comparison"
    if split is not None:
        message = t"The arms' sizes don't fit {Option('split')}: {evidence}. {risk}."
        return [Diagnostic("split-mismatch", message, fixes=fixes, values=values)]
    suffix = ", so no arm wins and any verdict is undecided" if _is_nearly_equal(values) else ""
    return [
        Diagnostic(
            "unequal-split",
            f"The arms' sizes don't fit an equal split: {evidence}. {risk}{suffix}.",
            fixes=fixes,
            advice=t"State any other plan with {Option('split')}.",
            values=values,
        )
    ]


def get_suspect_sizes(diagnostics: Iterable[Diagnostic]) -> tuple[int, ...]:
    """Return the sizes in an "unequal-split" that suggests a fault and not a plan, or else ()."""
    sizes = next((item.values for item in diagnostics if item.code == "unequal-split"), ())
    return sizes if sizes and _is_nearly_equal(sizes) else ()


def _is_nearly_equal(sizes: Sequence[int]) -> bool:
    return max(sizes) <= _MAX_SUSPECT_RATIO * min(sizes)


def _has_testable_default_split(context: CheckContext) -> bool:
    """Return whether the arms are independent, and it is known what was assigned to them."""
    if context.arm_counts.cells is not None or context.counts.n.mean() < _MIN_MEAN_SIZE:
        return False
    if len(list_varying_arm_columns(context)) > 1:  # some may be strata, which are not assigned
        return False
    return context.structure.cluster_counts is not None or not _has_uncounted_batches(context)


def _has_uncounted_batches(context: CheckContext) -> bool:
    """Return whether the trials come in batches, such as dishes, by `rows` or by their scatter."""
    structure = context.structure
    is_real_effect = structure.has_unexplained_overdispersion or not structure.is_tallied
    return structure.row_mode == "replicates" or (
        is_real_effect and has_design_effect(context.counts)
    )


def _measure_arm_sizes(context: CheckContext) -> _ArmSizes:
    """Count each arm's clusters, or else its units or trials, in all strata."""
    arm_index, counts, structure = context.arm_counts.arm_index, context.counts, context.structure
    if structure.cluster_counts is not None and structure.cluster_column not in counts.within:
        sizes = np.bincount(arm_index, structure.cluster_counts).astype(float)
        noun = f"values of {quote_value(structure.cluster_column)}"
        # A cluster is counted in each stratum that it spans, which bounds the inflation.
        stratum_count = int(context.arm_counts.stratum_index.max()) + 1
        return _ArmSizes(
            sizes, noun + (" summed over strata" if counts.within else ""), stratum_count
        )
    inflations = [
        _estimate_identifier_inflation(context, cells) for cells in structure.identifier_breakdowns
    ]
    if _has_uncounted_batches(context):  # a design effect is a lower bound on the batches' size
        inflations.append(float(counts.design_effect.mean()))
    units = structure.shared_units
    noun = f"values of {quote_value(units.column)}" if units else "trials"
    return _ArmSizes(np.bincount(arm_index, counts.n).astype(float), noun, max([1.0, *inflations]))


def _estimate_identifier_inflation(context: CheckContext, cells: Breakdown) -> float:
    """Return Σm²/Σm over an identifier's m trials if its values were assigned to arms, or else 1.

    A visitor's events all go to one arm, so they inflate the variance of its size even where their
    outcomes are independent.
    """
    arm_count = len(context.arm_counts.names)
    keys: Ints = cells.value_index * arm_count + context.arm_counts.arm_index[cells.group_index]
    trials = np.bincount(cells.value_index, cells.n)
    arms_per_value = np.bincount(np.unique(keys) // arm_count)
    is_repeated: Bools = trials > 1
    nested_trials = trials[is_repeated & (arms_per_value == 1)].sum()
    is_nested = nested_trials >= _MIN_NESTED_FRACTION * trials[is_repeated].sum()
    if not is_nested or np.count_nonzero(trials) < _MIN_IDENTIFIERS_PER_ARM * arm_count:
        return 1.0
    return float(trials @ trials / trials.sum())


@ignore_float_errors
def _compute_p_value(sizes: _ArmSizes, shares: Floats) -> float:
    """Return Pearson's p-value for `shares`, which sum to 1.

    Where an expected size is too small for that, it is at least the Bonferroni bound from each
    arm's exact binomial tails.
    """
    observed: Floats = sizes.values / sizes.variance_inflation
    total = float(observed.sum())
    if not total:
        return 1.0
    expected: Floats = total * shares
    statistic = float(np.nansum((observed - expected) ** 2 / expected))
    p_value = float(special.chdtrc(len(shares) - 1, statistic))
    if expected.min() >= _MIN_EXPECTED_SIZE:
        return p_value
    upper_tails = special.betainc(observed, total - observed + 1, shares)
    lower_tails = special.betainc(total - observed, observed + 1, 1 - shares)
    return max(p_value, len(shares) * float(np.nanmin([upper_tails, lower_tails])))


@ignore_float_errors
def _describe_mismatch(
    names: Sequence[Any], sizes: _ArmSizes, shares: Floats, p_value: float
) -> str:
    """Describe the arm that is furthest below its expected size."""
    total = float(sizes.values.sum())
    expected: Floats = total * shares
    arm = int(np.nanargmin((sizes.values - expected) / np.sqrt(expected)))
    p_text = rounding.format_probability(p_value)
    return (
        f"{quote_value(format_arm_name(names[arm]))} has {sizes.values[arm]:,.0f} of the "
        f"{total:,.0f} {sizes.noun}, where {expected[arm]:,.0f} are expected "
        f"(p {p_text.replace('<', '< ') if '<' in p_text else f'= {p_text}'})"
    )


def _make_fixes(names: Sequence[Any], sizes: _ArmSizes) -> list[Fix]:
    """Return a fix with the roundest shares that fit, if any do, and one that accepts the sizes."""
    description = "Accept the sizes, if the arms were not assigned at random or their shares varied"
    fixes = [Fix(description, "compare", {"split": "observed"})]
    if len(names) > _MAX_OFFERED_ARMS or not sizes.values.all():
        return fixes
    for shares in _iterate_round_shares(sizes.values / sizes.values.sum()):
        if shares.all() and _compute_p_value(sizes, shares / shares.sum()) >= _MIN_FITTING_P_VALUE:
            integers: list[int] = shares.astype(np.int64).tolist()
            split = "equal" if len(set(integers)) == 1 else format_shares(names, integers)
            description = f"State the plan, if it was {':'.join(map(str, integers))}"
            return [Fix(description, "compare", {"split": split}), *fixes]
    return fixes


def _iterate_round_shares(fractions: Floats) -> Iterator[Floats]:
    """Yield small integer ratios and whole percentages near `fractions`, the roundest first."""

    def round_percentages(step: int) -> list[Floats]:
        percentages: Floats = (100 * fractions / step).round() * step
        return [percentages] if percentages.sum() == 100 else []

    yield from round_percentages(2 * _MIN_ROUND_PERCENT)
    ratios: Floats = (fractions / fractions.min()).round()
    if ratios.max() <= _MAX_ROUND_RATIO:
        yield ratios
    yield from round_percentages(_MIN_ROUND_PERCENT)
    if 100 * fractions.min() < _MIN_ROUND_PERCENT:
        yield from round_percentages(1)
