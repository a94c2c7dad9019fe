"""The priors of a comparison: one for all arms, one for each, or the pooled prior."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_value
from kofn.distributions import coercion
from kofn.distributions.base import Distribution
from kofn.distributions.beta import Beta
from kofn.inference.comparisons.names import find_arm, format_arm_name

_POOLED_PRIOR_DIGITS = 3  # significant digits, so that its text is short enough to type
_MIN_EVENT_COUNT = 0.5  # a continuity correction, for data with only one outcome


class ArmPriors(NamedTuple):
    """The priors that the user named: `by_arm` as (name, prior), and `common` for the rest."""

    common: Distribution | None
    by_arm: Sequence[tuple[object, Distribution]] = ()

    def assign_to_arms(self, names: Sequence[Any]) -> list[Distribution | None]:
        """Return the prior of each arm in `names`, or None where none was named."""
        prior_by_name: dict[Any, Distribution] = {}
        for given_name, prior in self.by_arm:
            name = find_arm(given_name, names, "prior")
            if name in prior_by_name:
                raise InputError(
                    "too-many-priors",
                    t"{Option('prior')} names the arm {quote_value(given_name)} twice. Keep one.",
                    values=[format_arm_name(name)],
                )
            prior_by_name[name] = prior
        return [prior_by_name.get(name, self.common) for name in names]


def parse_arm_priors(prior: object) -> ArmPriors:
    """Parse None, one prior, a mapping of arm names to priors, or a list with "NAME=PRIOR" texts.

    >>> parse_arm_priors(["beta(mean=0.3, n=10)", "placebo=beta(11, 32)"])
    ArmPriors(common=<Beta: beta(3, 7)>, by_arm=[('placebo', <Beta: beta(11, 32)>)])
    """
    if prior is None:
        return ArmPriors(None)
    if isinstance(prior, Mapping):
        return ArmPriors(None, [(name, coercion.prior(spec)) for name, spec in prior.items()])
    common, by_arm = [], []
    for spec in prior if isinstance(prior, list | tuple) else [prior]:
        name, prior_spec = _split_arm_name(spec) if isinstance(spec, str) else ("", spec)
        if name:
            by_arm.append((name, coercion.prior(prior_spec)))
        else:
            common.append(coercion.prior(prior_spec))
    if len(common) > 1:
        example = Option("prior", "placebo=beta(11,32)")
        raise InputError(
            "too-many-priors",
            t"A comparison takes one prior for each arm, but {len(common):,} name no arm. Name the "
            t"arm of each, as in {example}, or run one comparison for each prior.",
        )
    return ArmPriors(common[0] if common else None, by_arm)


def make_pooled_prior(k: float, n: float) -> Beta:
    """Create the Beta whose mean is the pooled rate `k`/`n`, and whose smaller shape is 1."""
    rarer_count = max(min(k, n - k), _MIN_EVENT_COUNT)
    odds = max((n - rarer_count) / rarer_count, 1)
    shape = float(f"{odds:.{_POOLED_PRIOR_DIGITS}g}")
    return Beta(1, shape) if 2 * k < n else Beta(shape, 1)


def _split_arm_name(text: str) -> tuple[str, str]:
    """Split "NAME=PRIOR" at its last `=` outside parentheses. Without one, the name is ""."""
    for index in reversed(range(len(text))):
        if text[index] != "=":
            continue
        if (
            _count_unclosed_parentheses(text[index:])
            >= 0
            >= _count_unclosed_parentheses(text[:index])
        ):
            return text[:index].strip(), text[index + 1 :]
    return "", text


def _count_unclosed_parentheses(text: str) -> int:
    return text.count("(") - text.count(")")
