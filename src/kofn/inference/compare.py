"""`compare`: which arm is best, by how much, and the expected loss from choosing it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Unpack

from kofn.aggregation.counts import Counts, add_ignored_checks
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.ignore import BLOCKING_CHECKS, Ignore, dismiss_checks, enforce_checks, parse_ignore
from kofn.core.messages import Option, quote_value
from kofn.core.provenance import Provenance
from kofn.core.table import Table
from kofn.core.validation import check_choice
from kofn.distributions import coercion
from kofn.engine.summary_options import DEFAULT_LEVEL, Threshold
from kofn.inference.checks.arm_layout import require_arm_layout
from kofn.inference.checks.context import CheckContext
from kofn.inference.checks.overdispersed_rows import (
    check_row_overdispersion,
    remove_trend_design_effect,
)
from kofn.inference.checks.registry import DATA_CHECKS
from kofn.inference.checks.split_mismatch import check_split, get_suspect_sizes
from kofn.inference.comparison_result import Comparison
from kofn.inference.comparisons.arm_counts import build_arm_counts
from kofn.inference.comparisons.arms import Arms, CountedArms
from kofn.inference.comparisons.names import (
    check_arm_count,
    check_baseline_is_named,
    diagnose_default_baseline,
    find_baseline_index,
    format_arm_name,
    make_arm_letter,
)
from kofn.inference.comparisons.options import ComparisonOptions
from kofn.inference.comparisons.priors import ArmPriors, parse_arm_priors
from kofn.inference.comparisons.split import Split, SplitArgument, parse_split
from kofn.inference.comparisons.strata import STRATA_MODELS, StrataModel
from kofn.inference.estimate import Estimates, Posteriors


def compare(
    arms: Counts | Estimates | Mapping[Any, object] | Iterable[object],
    *,
    prior: object = None,
    baseline: object = None,
    split: SplitArgument = None,
    strata_model: StrataModel = "auto",
    lower_is_better: bool = False,
    level: float = DEFAULT_LEVEL,
    relative: bool = False,
    certainty: float | None = None,
    ignore: Ignore = None,
    **threshold: Unpack[Threshold],
) -> Comparison:
    """Compare the rates of 2 to 1,000 arms, adjusting for any strata and pairs in their counts.

    Args:
        arms: `Counts` or `Estimates`; or independent distributions, by name or in a list.
        prior: For counts: one prior, or a mapping of arms' names to priors. The default is flat.
        baseline: By default an arm named control, placebo or baseline, or else the first. With
            `certainty`, arms from `tally` have no such fallback.
        split: For counts, the planned allocation, which their sizes must fit: "equal", a mapping of
            arms' names to shares, or "NAME=SHARE" texts. "observed" accepts any sizes. By default,
            large independent arms are tested against equal shares, and a failure is a note.
        strata_model: "fixed" is about the strata observed, and "sampled" about more like them.
            "auto" is "sampled" where the effective number of strata is 15 or more.
        lower_is_better: Whether the best arm has the lowest rate, as for defects or deaths.
        level: The probability within each interval.
        relative: Whether the threshold is a lift, so that `above=0.1` is a ratio above 1.1.
        certainty: Adds a `verdict` on the threshold, or else on beating the baseline.
        ignore: The code of a statistical check to dismiss, such as "allocation-drift", or a list.
            It changes no number, and a note records it. Codes given to `tally` or `estimate` apply
            too.
        **threshold: Bounds on the difference, an arm's rate minus the baseline's.

    Raises:
        InputError: With a diagnostic for each statistical check that fails: the arms are not
            independent samples, their sizes don't fit `split`, a verdict has no baseline, or the
            default prior would decide which is best.

    >>> result = compare(Counts([12, 18], 20, labels={"page": ["old", "new"]}))
    >>> round(result.prob_best["new"], 6), round(result.expected_loss["new"], 6)
    (0.983767, 0.000786)
    """
    options = ComparisonOptions.from_keywords(
        level, threshold, certainty, lower_is_better, relative, parse_ignore(ignore)
    )
    priors = parse_arm_priors(prior)
    check_choice(strata_model, STRATA_MODELS, "strata_model")
    design = _StudyDesign(baseline, parse_split(split), strata_model)
    if isinstance(arms, Counts):
        return _compare_counts(arms, priors, design, options)
    if isinstance(arms, Estimates) or (isinstance(arms, Posteriors) and len(arms._priors) == 1):
        if prior is None and arms._is_prior_explicit:
            priors = parse_arm_priors(list(arms._priors))
        posteriors = arms if isinstance(arms, Posteriors) else None
        return _compare_counts(arms._counts, priors, design, options, posteriors)
    distribution_arms = _parse_distribution_arms(arms, baseline)
    _reject_count_options(prior, design)
    if isinstance(arms, Posteriors) and (
        errors := _check_baseline(arms._counts, distribution_arms.names, baseline, options)
    ):
        raise InputError.from_diagnostics(errors)
    return _add_notes(Comparison(distribution_arms, options), [], baseline)


class _StudyDesign(NamedTuple):
    """The options of `compare` that describe how the study was planned."""

    baseline: object
    split: Split
    strata_model: StrataModel


def _compare_counts(
    counts: Counts,
    priors: ArmPriors,
    design: _StudyDesign,
    options: ComparisonOptions,
    posteriors: Posteriors | None = None,
) -> Comparison:
    """Run the statistical checks on `counts`, and compare their arms.

    If the user passed the `posteriors` of `counts`, the arms keep their keys and design effects.
    """
    require_arm_layout(counts)
    counts = add_ignored_checks(counts, options.ignore)
    if counts._ignored_checks:
        options = options._replace(ignore=counts._ignored_checks)
    arm_counts = build_arm_counts(counts, design.strata_model)
    if arm_counts.cells is None:
        _reject_strata_model(design.strata_model)
    names = arm_counts.names if posteriors is None or counts.within else list(posteriors)
    baseline_errors = _check_baseline(counts, names, design.baseline, options)
    # The other checks still run, against a baseline that doesn't depend on the order of the rows.
    baseline = min(map(format_arm_name, names)) if baseline_errors else design.baseline
    baseline_index, arm_priors = find_baseline_index(names, baseline), priors.assign_to_arms(names)

    context = CheckContext(arm_counts, baseline_index, options.lower_is_better)
    diagnostics = [diagnostic for check in DATA_CHECKS for diagnostic in check(context)]
    detrended_context = context._replace(arm_counts=remove_trend_design_effect(context))
    if posteriors is None:
        arm_counts = detrended_context.arm_counts
        drifting_columns = [item.column for item in diagnostics if item.code == "allocation-drift"]
        diagnostics += check_row_overdispersion(detrended_context, drifting_columns)
    diagnostics += check_split(detrended_context, names, design.split)
    notes = dismiss_checks(diagnostics, options.ignore)
    if baseline_errors:
        failures = [note for note in notes if note.code in BLOCKING_CHECKS]
        raise InputError.from_diagnostics([*baseline_errors, *failures])
    counted_arms = CountedArms(names, baseline_index, arm_counts, arm_priors)
    comparison = Comparison(counted_arms, options, get_suspect_sizes(notes))
    notes = enforce_checks([*notes, *comparison._prior_sensitivity], options.ignore)
    return _add_notes(comparison, notes, baseline)


def _check_baseline(
    counts: Counts, names: list[Any], baseline: object, options: ComparisonOptions
) -> list[Diagnostic]:
    """Diagnose verdicts whose baseline would depend on the order of a file's or frame's rows."""
    is_required = options.summary.certainty and counts._structure.is_tallied
    return check_baseline_is_named(names) if is_required and baseline is None else []


def _reject_count_options(prior: object, design: _StudyDesign) -> None:
    """Raise `InputError` for an option that arms given as distributions can't take."""
    if prior is not None:
        raise InputError(
            "conflicting-options",
            t"{Option('prior')} applies only to counts. These arms are distributions, which "
            t"include their priors.",
            fixes=[Fix("Compare the distributions as given", "compare", {"prior": None})],
        )
    if design.split not in (None, "observed"):
        raise InputError(
            "conflicting-options",
            t"{Option('split')} is tested only on counts, but these arms are distributions.",
            fixes=[Fix("Compare the distributions as given", "compare", {"split": None})],
        )
    _reject_strata_model(design.strata_model)


def _reject_strata_model(strata_model: StrataModel) -> None:
    """Raise `InputError` unless `strata_model` is the default, for arms that have no strata."""
    if strata_model != "auto":
        raise InputError(
            "conflicting-options",
            t"{Option('strata_model', strata_model)} needs strata, which {Option('within')} names.",
            fixes=[Fix("Compare the arms without strata", "compare", {"strata_model": None})],
        )


def _add_notes(comparison: Comparison, notes: list[Diagnostic], baseline: object) -> Comparison:
    """Attach `notes`, and one on a default baseline if a threshold or a verdict depends on it."""
    arms, summary = comparison._arms, comparison._options.summary
    if baseline is None and (summary.bounds or summary.certainty):
        notes = notes + diagnose_default_baseline(arms.names, arms.baseline_index)
    return (
        comparison._with_provenance(Provenance(diagnostics=tuple(notes))) if notes else comparison
    )


def _parse_distribution_arms(arms: object, baseline: object) -> Arms:
    """Convert a mapping or an iterable of distributions or prior texts to `Arms`."""
    if isinstance(arms, str | Table) or not isinstance(arms, Iterable):
        description = f"a {type(arms).__name__}" if isinstance(arms, Table) else quote_value(arms)
        raise InputError(
            "invalid-type",
            "arms must be Counts, a list of distributions or a mapping of names to them, not "
            f"{description}. tally makes Counts from a file or dataframe.",
        )
    if not isinstance(arms, Mapping):
        arms = {make_arm_letter(index): arm for index, arm in enumerate(arms)}
    check_arm_count(len(arms))
    names = list(arms)
    baseline_index = find_baseline_index(names, baseline)
    return Arms(names, [coercion.prior(arm) for arm in arms.values()], baseline_index)
