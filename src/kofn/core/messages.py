"""Message text that names options, so that each interface can spell them its own way."""

import difflib
import json
import re
import reprlib
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from string.templatelib import Template, convert
from typing import Any, Self

NO_VALUE = sentinel("NO_VALUE")

_MAX_LISTED_VALUES = 30  # enough for the columns of an ordinary sheet
_MIN_SIMILARITY = 0.75  # difflib's ratio; one typo in a four-letter word scores this
_MIN_PREFIX_LENGTH = 3
_VALUE_REPR = reprlib.Repr(maxstring=80, maxother=80)


@dataclass(frozen=True)
class Option:
    """A reference to a keyword option, with or without a value.

    >>> option = Option("where", "dish!=Mean")
    >>> option.to_keyword(), option.to_flag()
    ('where="dish!=Mean"', '--where "dish!=Mean"')
    """

    name: str
    value: object = NO_VALUE

    def to_keyword(self) -> str:
        """Format the option as a Python keyword argument."""
        if self.value is NO_VALUE:
            return self.name
        if isinstance(self.value, str | list | tuple):
            return f"{self.name}={json.dumps(self.value, ensure_ascii=False)}"
        return f"{self.name}={self.value}"

    def to_arguments(self) -> list[str]:
        """Return the option as command-line arguments. A sequence repeats the flag."""
        flag = f"--{'no-' if self.value is False else ''}{self.name.replace('_', '-')}"
        if self.value is NO_VALUE or isinstance(self.value, bool):
            return [flag]
        values = self.value if isinstance(self.value, list | tuple) else [self.value]
        return [argument for value in values for argument in (flag, str(value))]

    def to_flag(self) -> str:
        """Format the option for a shell."""
        return " ".join(map(_quote_for_shell, self.to_arguments()))


@dataclass(frozen=True)
class Private:
    """Part of a note that quotes the data. Saved reports, which others read, have `substitute`.

    Use it for every cell but the labels that the report's tables show.

    >>> message = Message(t"Left out 1 patient{Private(" ('P-0017')")}.")
    >>> message, message.redact()
    ("Left out 1 patient ('P-0017').", 'Left out 1 patient.')
    """

    text: str
    substitute: str = ""


type Text = str | Template
"""Message text. Use a t-string wherever it holds an `Option`, a `Private` or a `Message`."""

type _Part = str | Option | Private


class Message(str):
    """Text that keeps its `Option` and `Private` parts. As a string, it is spelled for Python.

    >>> message = Message(t"{Option('level')} is {2:.1f}; use {Option('out_of', 50)}.")
    >>> message, message.render(Option.to_flag)
    ('level is 2.0; use out_of=50.', '--level is 2.0; use --out-of 50.')
    """

    _parts: tuple[_Part, ...]

    def __new__(cls, *texts: Text | _Part) -> Self:
        """Concatenate `texts`."""
        parts = tuple(part for text in texts for part in _flatten_text(text))
        message = super().__new__(cls, _join_parts(parts, Option.to_keyword))
        message._parts = parts
        return message

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self._parts

    def render(self, format_option: Callable[[Option], str]) -> str:
        """Return the text with each option spelled by `format_option`."""
        return _join_parts(self._parts, format_option)

    def redact(self) -> str:
        """Return the text for a saved report, with each `Private` part's substitute."""
        parts = (part.substitute if isinstance(part, Private) else part for part in self._parts)
        return _join_parts(parts, Option.to_keyword)


def join_messages(separator: str, texts: Iterable[Text | _Part]) -> Message:
    """Join `texts` like `str.join`, keeping their `Option` and `Private` parts."""
    return Message(*[part for text in texts for part in (separator, text)][1:])


def quote_value(value: object) -> str:
    """Return the `repr` of a user's value, shortened, with control characters escaped."""
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, int) and value.bit_length() > 256:  # repr refuses very long integers
        return "a number of more than 70 digits"
    return _VALUE_REPR.repr(value)


def quote_values(values: Sequence[object], max_count: int = _MAX_LISTED_VALUES) -> str:
    """Quote the first `max_count` of `values`, separated by commas, and count the rest."""
    suffix = f" and {len(values) - max_count:,} more" if len(values) > max_count else ""
    return ", ".join(map(quote_value, values[:max_count])) + suffix


def find_closest(text: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `text` abbreviates or misspells, ignoring case, or None.

    >>> choices = ["Tratamiento", "Enraizamiento (%)"]
    >>> find_closest("enraiza", choices), find_closest("tratamento", choices)
    ('Enraizamiento (%)', 'Tratamiento')
    """
    key, choice_by_key = text.casefold(), {choice.casefold(): choice for choice in choices}
    completions = [choice for choice in choice_by_key if choice.startswith(key)]
    if completions and len(key) >= _MIN_PREFIX_LENGTH:
        return choice_by_key[min(completions, key=len)]
    matches = difflib.get_close_matches(key, choice_by_key, n=1, cutoff=_MIN_SIMILARITY)
    return choice_by_key[matches[0]] if matches else None


def suggest_closest(text: str, choices: Iterable[str]) -> str:
    """Return " Did you mean ...?" for the result of `find_closest`, or "" if there is none."""
    closest = find_closest(text, choices)
    return "" if closest is None else f" Did you mean {quote_value(closest)}?"


def get_error_summary(error: BaseException) -> str:
    """Return the first line of a library's exception, or its class name if it has no text."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _flatten_text(text: Text | _Part) -> Iterator[_Part]:
    """Yield the parts of `text`, formatting other interpolations."""
    if isinstance(text, Message):
        yield from text._parts
    elif not isinstance(text, Template):
        yield text
    else:
        for item in text:
            if isinstance(item, str):
                yield item
            elif isinstance(item.value, Option | Private | Message | Template):
                yield from _flatten_text(item.value)
            else:
                yield format(convert(item.value, item.conversion), item.format_spec)


def _join_parts(parts: Iterable[_Part], format_option: Callable[[Option], str]) -> str:
    visible = (part.text if isinstance(part, Private) else part for part in parts)
    return "".join(part if isinstance(part, str) else format_option(part) for part in visible)


def _quote_for_shell(text: str) -> str:
    """Quote `text`, in double quotes where those are safe, since cmd.exe has no others."""
    if shlex.quote(text) == text or re.search(r'["$`\\]|!(?!=)', text):
        return shlex.quote(text)
    return f'"{text}"'
