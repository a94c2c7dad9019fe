"""Arm names: their generation, formatting and lookup, and the choice of a baseline."""

from collections.abc import Collection, Sequence
from typing import Any

from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.limits import check_size
from kofn.core.messages import Option, find_closest, quote_value, quote_values, suggest_closest

MAX_ARMS = 1000

CONTROL_NAMES = "control", "placebo", "baseline"
"""The names that make an arm the default baseline, in order of preference."""

_CONVENTIONAL_FIRST_NAMES = "a", "group 1", "old", "original"  # as a baseline, these need no note
_MAX_BASELINE_FIXES = 3  # with more arms, a fix for each would swamp the note
_MAX_REQUIRED_BASELINE_FIXES = 6  # an error may be longer, since it has the screen to itself


def make_arm_letter(index: int) -> str:
    """Return the name of an unnamed arm: A to Z, then AA, as spreadsheets name columns."""
    prefix = make_arm_letter(index // 26 - 1) if index >= 26 else ""
    return prefix + chr(ord("A") + index % 26)


def format_arm_name(name: object) -> str:
    """Convert an arm's name to text. A tuple of labels is joined by commas."""
    return ", ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def find_arm(name: object, names: Collection[Any], option: str) -> Any:
    """Return the element of `names` that equals `name`, or else has the same text.

    Raises:
        InputError: If there is none. The message names the parameter `option` that gave `name`.
    """
    if matches := [candidate for candidate in names if candidate == name]:
        return matches[0]
    name_by_text = {format_arm_name(candidate): candidate for candidate in names}
    text = format_arm_name(name)
    if text in name_by_text:
        return name_by_text[text]
    closest = find_closest(str(name), name_by_text)
    raise InputError(
        "unknown-arm",
        t"{Option(option)} names {quote_value(name)}, which is not one of the arms."
        t"{suggest_closest(str(name), name_by_text)} "
        t"The arms are {quote_values(list(name_by_text))}.",
        fixes=[_make_baseline_fix(closest)] if closest and option == "baseline" else [],
        values=[text],
    )


def find_baseline_index(names: list[Any], baseline: object) -> int:
    """Return the index of `baseline` or, if it is None, of a control, or else 0."""
    if baseline is not None:
        return names.index(find_arm(baseline, names, "baseline"))
    return next(iter(_find_control_indices(names)), 0)


def check_baseline_is_named(names: Sequence[Any]) -> list[Diagnostic]:
    """Diagnose arms of which not exactly one is a control, so that their order would decide."""
    control_names = [names[index] for index in _find_control_indices(names)]
    if len(control_names) == 1:
        return []
    texts = sorted(map(format_arm_name, control_names or names))  # engines differ in their order
    if control_names:
        reason = f"{quote_values(texts)} are all named as one"
    else:
        reason = f"none of {quote_values(texts)} is named control, placebo or baseline"
    return [
        Diagnostic(
            "missing-baseline",
            t"A verdict needs a baseline, and {reason}. Name it with {Option('baseline')}.",
            fixes=map(_make_baseline_fix, texts[:_MAX_REQUIRED_BASELINE_FIXES]),
            values=texts,
        )
    ]


def diagnose_default_baseline(names: Sequence[Any], baseline_index: int) -> list[Diagnostic]:
    """Return the note for a baseline that the user didn't choose, unless its name explains it."""
    if _normalise_name(names[baseline_index]) in (*CONTROL_NAMES, *_CONVENTIONAL_FIRST_NAMES):
        return []
    baseline = format_arm_name(names[baseline_index])
    has_few_arms = len(names) <= _MAX_BASELINE_FIXES
    return [
        Diagnostic(
            "default-baseline",
            f"The baseline is {quote_value(baseline)}, only because it comes first.",
            fixes=map(_make_baseline_fix, map(format_arm_name, names)) if has_few_arms else [],
            advice="" if has_few_arms else t"To choose it, use {Option('baseline')}.",
            values=[baseline],
        )
    ]


def check_arm_count(count: int) -> None:
    """Raise `InputError` unless `count` is from 2 to `MAX_ARMS`."""
    if 2 <= count <= MAX_ARMS:
        return
    advice = t"In a file, {Option('by')} names the column that distinguishes the arms."
    if count < 2:
        message = t"A comparison needs 2 or more arms, not {count}. {advice}"
        raise InputError("too-few-groups", message, values=[count])
    advice = t"For more groups, use estimate or shrink. {advice}"
    check_size("The comparison", count, MAX_ARMS, "arms", advice=advice)


def _find_control_indices(names: Sequence[Any]) -> list[int]:
    """Return the indices of the arms with the first of `CONTROL_NAMES` that any has."""
    keys = [_normalise_name(name) for name in names]
    control = next((name for name in CONTROL_NAMES if name in keys), None)
    return [index for index, key in enumerate(keys) if key == control]


def _normalise_name(name: object) -> str:
    return format_arm_name(name).strip().casefold()


def _make_baseline_fix(name: str) -> Fix:
    return Fix(f"Compare with {quote_value(name)}", "compare", {"baseline": name})
