"""The `split` option: the planned allocation of trials to arms."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from kofn.core import parsing, validation
from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_value, quote_values
from kofn.core.options import to_tuple
from kofn.inference.comparisons.names import find_arm, format_arm_name
from kofn.numerics.arrays import Floats

type SplitArgument = str | Mapping[Any, float | str] | Iterable[str] | None
type Split = Literal["equal", "observed"] | NamedShares | None

_EXPECTED_SPLIT = "'equal', 'observed', or a share for each arm, such as 'control=90'"


class NamedShares(NamedTuple):
    """Positive shares on any scale, as (name, share). The names are not yet matched to arms."""

    by_arm: Sequence[tuple[object, float]]

    def assign_to_arms(self, names: Sequence[Any]) -> Floats:
        """Return the share of each arm in `names`, or raise unless each has exactly one."""
        share_by_name: dict[Any, float] = {}
        for given_name, share in self.by_arm:
            name = find_arm(given_name, names, "split")
            if name in share_by_name:
                raise InputError(
                    "conflicting-options",
                    t"{Option('split')} names the arm {quote_value(given_name)} twice. Keep one.",
                    values=[format_arm_name(name)],
                )
            share_by_name[name] = share
        if missing := [format_arm_name(name) for name in names if name not in share_by_name]:
            raise InputError(
                "missing-option",
                t"{Option('split')} needs a share for every arm, but has none for "
                t"{quote_values(missing)}.",
                values=missing,
            )
        return np.array([share_by_name[name] for name in names])


def parse_split(split: object) -> Split:
    """Parse None, "equal", "observed", a mapping of arm names to shares, or "NAME=SHARE" texts.

    >>> parse_split(["equal"]), parse_split(["control=90%", "new=10%"])
    ('equal', NamedShares(by_arm=[('control', 0.9), ('new', 0.1)]))
    """
    if split is None:
        return None
    if isinstance(split, Mapping):
        items = list(split.items())
    else:
        texts = [text for text in to_tuple(split) if isinstance(text, str)]
        if not texts or len(texts) < len(to_tuple(split)):
            raise validation.make_type_error("split", _EXPECTED_SPLIT, split)
        if set(texts) == {"equal"}:
            return "equal"
        if set(texts) == {"observed"}:
            return "observed"
        items = list(map(_parse_named_share, texts))
    _check_common_scale([share for _, share in items])
    return NamedShares([(name, _parse_share(share)) for name, share in items])


def format_shares(names: Iterable[object], shares: Iterable[int]) -> list[str]:
    """Return the "NAME=SHARE" texts that `parse_split` reads."""
    return [f"{format_arm_name(name)}={share}" for name, share in zip(names, shares, strict=True)]


def _parse_named_share(text: str) -> tuple[str, str]:
    name, separator, share = text.rpartition("=")
    if not separator:
        raise InputError(
            "invalid-choice",
            t"{Option('split')} must be {_EXPECTED_SPLIT}, not {quote_value(text)}.",
            values=[text],
        )
    return name, share


def _parse_share(share: object) -> float:
    number = parsing.parse_number(share, "split") if isinstance(share, str) else share
    return validation.check_positive(number, "split")


def _check_common_scale(shares: Sequence[object]) -> None:
    """Raise `InputError` if only some `shares` are percentages, since 90 and 10% would be 900:1."""
    if len({isinstance(share, str) and "%" in share for share in shares}) > 1:
        raise InputError(
            "conflicting-options",
            t"{Option('split')} mixes percentages with plain numbers: {quote_values(shares)}. "
            t"Write every share in one form.",
        )
