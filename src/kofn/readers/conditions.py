"""The parser of `where` conditions such as "dose>=5". No part of one is evaluated as code."""

import re
from typing import NamedTuple

from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_value

_OPERATOR = re.compile("==?|!=|<>|<=?|>=?|[≠≤≥]")
_OPERATOR_ALIASES = frozendict({"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="})
_SURROGATE = re.compile("[\ud800-\udfff]")  # stands for an undecodable byte in `sys.argv`


class Condition(NamedTuple):
    """A column name, one of the operators = != < <= > >=, and the value as text."""

    column: str
    operator: str
    value: str


def parse_condition_candidates(text: str) -> list[Condition]:
    """Return a `Condition` for each operator in `text`, since a name or value may contain one.

    A split with an empty column name is dropped. Raises `InputError` if none remains, or if `text`
    has undecodable bytes.

    >>> [tuple(condition) for condition in parse_condition_candidates("age = <18")]
    [('age', '=', '<18'), ('age =', '<', '18')]
    """
    if _SURROGATE.search(text):
        raise InputError(
            "invalid-condition",
            t"{Option('where')} has undecodable bytes in {quote_value(text)}. Enter it as UTF-8.",
            values=[text.encode(errors="backslashreplace").decode()],
        )
    splits = (_split_at_operator(text, operator) for operator in _OPERATOR.finditer(text))
    candidates = [condition for condition in splits if condition.column]
    if not candidates:
        raise InputError(
            "invalid-condition",
            t"{quote_value(text)} is not a condition. Give a column, one of = != < <= > >=, and a "
            t"value, as in {Option('where', 'dose>=5')}. In a shell, put quotes around it.",
            values=[text],
        )
    return candidates


def parse_cutoff(text: str) -> Condition | None:
    """Parse a value of `success` such as ">=100", or return None if it starts with no operator."""
    operator = _OPERATOR.match(text.strip())
    return _split_at_operator(text.strip(), operator) if operator else None


def _split_at_operator(text: str, operator: re.Match[str]) -> Condition:
    column, value = text[: operator.start()].strip(), text[operator.end() :].strip()
    return Condition(column, _OPERATOR_ALIASES.get(operator[0], operator[0]), value)
