"""The check for arms whose data conflict with a prior that the user named."""

from kofn.core import rounding
from kofn.core.diagnostics import Diagnostic, add_prefix
from kofn.core.messages import Option, quote_value
from kofn.distributions.base import Posterior
from kofn.distributions.diagnostics import diagnose_distribution
from kofn.inference.comparisons.arms import DEFAULT_PRIOR, Arms, CountedArms
from kofn.inference.comparisons.names import format_arm_name

_MAX_CHECKED_ARMS = 200  # among very many arms, some conflict by chance
_SHARED_CONFLICT_P_VALUE = 0.05  # family-wise, over the arms that share a prior
_MIN_PRIOR_SHIFT = 1.0  # in posterior sds; a smaller shift hardly changes the result
_MAX_PRIOR_TEXT_LENGTH = 80  # one line


def check_prior_conflict(arms: Arms) -> list[Diagnostic]:
    """Return each arm's own diagnostics, and one more where a shared prior biases the arm."""
    diagnostics = []
    for arm_name, arm in zip(arms.names[:_MAX_CHECKED_ARMS], arms.distributions, strict=False):
        if isinstance(arm, Posterior) and arm.prior is DEFAULT_PRIOR:
            continue
        name = format_arm_name(arm_name)
        if isinstance(arms, CountedArms) and isinstance(arm, Posterior):
            sharing_count = sum(prior is arm.prior for prior in arms.priors)
            is_shifted = sharing_count > 1 and _is_shifted_by_prior(arm)
            if is_shifted and arm.conflict < _SHARED_CONFLICT_P_VALUE / sharing_count:
                diagnostics.append(_make_shared_prior_diagnostic(name, arm))
        prefix = f"For {quote_value(name)}: "
        diagnostics += [add_prefix(note, prefix) for note in diagnose_distribution(arm)]
    return diagnostics


def _is_shifted_by_prior(arm: Posterior) -> bool:
    """Return whether the posterior mean is over `_MIN_PRIOR_SHIFT` from that under a flat prior."""
    flat_posterior = Posterior(DEFAULT_PRIOR, arm.likelihood.k, arm.likelihood.n)
    return abs(arm.mean() - flat_posterior.mean()) > _MIN_PRIOR_SHIFT * flat_posterior.std()


def _make_shared_prior_diagnostic(name: str, arm: Posterior) -> Diagnostic:
    """Create the note for a prior that may have been meant for one arm only, such as a placebo."""
    observed, mean = float(arm.likelihood.mle), float(arm.mean())
    prior_text = arm.prior._abbreviate_text(_MAX_PRIOR_TEXT_LENGTH)
    example = Option("prior", f"NAME={prior_text}")
    return Diagnostic(
        "shared-prior-conflict",
        f"The data of {quote_value(name)}, {arm.likelihood}, conflict with the prior {prior_text} "
        f"that it shares with other arms (conflict {rounding.format_probability(arm.conflict)}), "
        f"which moves its rate from {rounding.format_rate(observed, arm.std())} to "
        f"{rounding.format_rate(mean, arm.std())}.",
        advice=t"If that prior is for one arm only, name the arm: {example}.",
        values=[name, observed, mean],
    )
