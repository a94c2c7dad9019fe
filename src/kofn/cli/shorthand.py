"""Inference of the command where its name is left out, or doesn't suit its input."""

import re
from pathlib import Path

from kofn.core import parsing
from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.messages import quote_value


def insert_command(arguments: list[str]) -> list[str]:
    """Prefix `arguments` with the command that a file, a named arm, counts or tosses imply."""
    first = arguments[0] if arguments else ""
    if parsing.is_file_argument(first):
        return ["estimate", *arguments]
    if "=" in first and not first.startswith("-") and parsing.is_arm_argument(first):
        return ["compare", *arguments]
    if first[:1].isdigit() or parsing.is_counts_argument(first) or parsing.is_toss_sequence(first):
        return ["update", *arguments]
    return arguments


def check_command_input(arguments: list[str]) -> None:
    """Raise if a command for counts is given a file, or a command for files is given counts."""
    match arguments:
        case ["update" | "likelihood" as name, data, *_] if parsing.is_file_argument(data):
            message = f"{name} takes counts such as 7/10, not the file {quote_value(data)}."
            fix = Fix("Read the file", "estimate", {})
        case ["estimate" | "shrink" as name, data, *_] if _is_typed_counts(data):
            message = f"{name} reads a file, not counts such as {quote_value(data)}."
            fix = Fix("Use the counts", "update", {})
        case _:
            return
    raise InputError("wrong-command", message, fixes=[fix], values=[data])


def check_plan_threshold(arguments: list[str]) -> None:
    """Raise if `plan` is given a flag by which other commands set the direction of a threshold."""
    for flag in ("--lower-is-better", "--at-least", "--at-most"):
        if arguments[:1] == ["plan"] and flag in arguments:
            raise InputError(
                "unknown-option",
                f"plan takes --above or --below, not {flag}. With two arms, --below 0 says that "
                "lower is better.",
                values=[flag],
            )


def _is_typed_counts(argument: str) -> bool:
    return bool(re.fullmatch("[0-9,]{1,20}/[0-9,]{1,20}", argument)) and not Path(argument).exists()
