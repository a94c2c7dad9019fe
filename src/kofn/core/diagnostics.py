"""Errors and notes as data. docs/diagnostics.md lists the codes."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kofn.core.frozen import set_fields
from kofn.core.messages import Message, Option, Text


@dataclass(frozen=True, init=False)
class Fix:
    """A change of options that removes a diagnostic.

    Attributes:
        description: What the change means, as an imperative phrase with no final period.
        call: The public function or class that takes the options, such as "tally".
        options: Each keyword's whole new value. None removes the keyword.

    >>> print(Fix("Pair by question", "tally", {"within": "question", "cluster": None}))
    Pair by question: tally(..., within="question") without cluster
    """

    description: str
    call: str
    options: frozendict[str, Any]

    def __init__(self, description: str, call: str, options: Mapping[str, Any]) -> None:
        hashable_options = frozendict(
            (name, tuple(value) if isinstance(value, list) else value)
            for name, value in options.items()
        )
        set_fields(self, description=description, call=call, options=hashable_options)

    def __str__(self) -> str:
        added, removed = split_options(self)
        keywords = "".join(f", {option.to_keyword()}" for option in added)
        suffix = f" without {', '.join(option.name for option in removed)}" if removed else ""
        return f"{self.description}: {self.call}(...{keywords}){suffix}"


@dataclass(frozen=True, init=False)
class Diagnostic:
    """One error or note.

    Attributes:
        code: A stable identifier, such as "allocation-drift".
        message: What was found. Saved reports omit the cells that it quotes as `Private`.
        fixes: Alternatives, any one of which removes the diagnostic.
        advice: For a note, what the user might do that no `Fix` can express. Saved reports omit
            it, like the fixes, because their reader runs nothing.
        row: The row that it is about, numbered as in `message`.
        column: The name of the column that it is about.
        values: The offending cells, labels or numbers.
        is_informational: Whether a note only records how the result was made. Saved reports put
            such notes in small print.
    """

    code: str
    message: Message
    fixes: tuple[Fix, ...]
    advice: Message
    row: int | None
    column: str | None
    values: tuple[Any, ...]
    is_informational: bool

    def __init__(
        self,
        code: str,
        message: Text,
        *,
        fixes: Iterable[Fix] = (),
        advice: Text = "",
        row: int | None = None,
        column: str | None = None,
        values: Iterable[Any] = (),
        is_informational: bool = False,
    ) -> None:
        set_fields(
            self,
            code=code,
            message=Message(message),
            fixes=tuple(fixes),
            advice=Message(advice),
            row=row,
            column=column,
            values=tuple(values),
            is_informational=is_informational,
        )

    def __str__(self) -> str:
        return format_note(self)


def split_options(fix: Fix) -> tuple[list[Option], list[Option]]:
    """Return the options that `fix` sets, and those that it removes."""
    added = [Option(name, value) for name, value in fix.options.items() if value is not None]
    return added, [Option(name) for name, value in fix.options.items() if value is None]


def add_prefix(diagnostic: Diagnostic, prefix: Text) -> Diagnostic:
    """Return `diagnostic` with `prefix`, such as "In sheet 'May': ", before its message."""
    return copy.replace(diagnostic, message=Message(prefix, diagnostic.message))


def format_message(
    diagnostic: Diagnostic, format_option: Callable[[Option], str] = Option.to_keyword
) -> str:
    """Return the message and the advice, with options spelled by `format_option`."""
    texts = diagnostic.message, diagnostic.advice
    return " ".join(text.render(format_option) for text in texts if text)


def format_note(
    diagnostic: Diagnostic,
    format_option: Callable[[Option], str] = Option.to_keyword,
    format_fix: Callable[[Fix], str] = str,
) -> str:
    """Return the message and the fixes on one line. The defaults spell them for Python."""
    fixes = " ".join(f"{format_fix(fix)}." for fix in diagnostic.fixes)
    return f"{format_message(diagnostic, format_option)} {fixes}".rstrip()


def format_error(
    diagnostic: Diagnostic,
    format_option: Callable[[Option], str] = Option.to_keyword,
    format_fix: Callable[[Fix], str] = str,
) -> str:
    """Return the message, then an indented line for each fix."""
    fixes = (f"  {format_fix(fix)}" for fix in diagnostic.fixes)
    return "\n".join([format_message(diagnostic, format_option), *fixes])
