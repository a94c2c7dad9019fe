"""The syntax of prior text: its characters, size limits, syntax tree and literals.

Python's parser builds the tree, which is matched against a fixed grammar and never evaluated.
"""

import ast
import re
import warnings
from collections.abc import Iterable

import numpy as np

from kofn.core import validation
from kofn.core.errors import InputError
from kofn.core.limits import check_size, check_work
from kofn.core.messages import quote_value
from kofn.distributions.limits import MAX_TOTAL_POINTS

EXAMPLES = "such as beta(2, 2) or 0.5*point(0.5) + 0.5*uniform"

_MAX_LENGTH = 50_000_000  # characters; enough for the text of the largest `Discrete`
_MAX_PARSED_LENGTH = 2_000_000  # characters; Python's parser takes some hundred bytes for each
_MAX_DEPTH = 50  # of brackets; well within the recursion limit
_MAX_TERMS = 5000
_QUANTILE_FIT_COST = 0.05  # seconds for the root search of one Beta that is given by quantiles
_MAX_QUOTED_LENGTH = 80  # characters; a longer node could be too deep for `ast.unparse`

_LONG_LIST = re.compile(r"\[([0-9.e+\-, ]{200,})\]")
_INVALID_CHARACTER = re.compile(r"[^a-z0-9_ .,:=+\-*/()\[\]{}]")


def make_text_error(message: str, values: Iterable[object] = ()) -> InputError:
    """Create the error for text that is not in the grammar."""
    return InputError("invalid-prior-text", message, values=values)


def normalise_prior_text(text: str) -> str:
    """Return `text` in lower case, with single spaces, ASCII signs and canonical family names.

    Raises `InputError` if it has an invalid character, names a `Density` or exceeds a size limit.
    """
    check_size("The prior text", len(text), _MAX_LENGTH, "characters", advice="Shorten it.")
    source = " ".join(text.lower().replace("−", "-").replace("×", "*").split())
    if "density(" in source:
        message = "A Density is a Python function and has no prior text. Pass the object itself."
        raise make_text_error(message, ["density"])
    if invalid := _INVALID_CHARACTER.search(source):
        raise make_text_error(
            f"The prior {quote_value(text)} has the invalid character {quote_value(invalid[0])}. "
            f"Write a family with plain numbers, {EXAMPLES}.",
            [invalid[0]],
        )
    _check_source_size(source)
    return re.sub(r"(trunc|logit)[ _-]normal", r"\1normal", source)


def parse_syntax_tree(text: str) -> ast.expr:
    """Normalise `text` and return its syntax tree, or raise `InputError` if it is invalid.

    To save the parser's memory, a long list of plain numbers becomes one string constant, which
    `parse_literal` splits.
    """
    source = normalise_prior_text(text)
    check_size(
        "The prior text",
        len(source) - sum(map(len, _LONG_LIST.findall(source))),
        _MAX_PARSED_LENGTH,
        "characters outside its lists of plain numbers",
        advice="Shorten it, or write its fractions as decimals.",
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(_LONG_LIST.sub(r'"\1"', source), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise make_text_error(
            f"Can't parse the prior {quote_value(text)}. Check its brackets, commas and *, "
            f"and write it as a family with its numbers, {EXAMPLES}."
        ) from None


def parse_literal(node: ast.expr) -> float | list[float] | dict[float, float]:
    """Return the value of an argument: a number, a list of numbers or a mapping of them."""
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [parse_number(item) for item in items]
        case ast.Constant(str(long_list)):
            return _parse_long_list(long_list)
        case ast.Dict(keys, values):
            # The key of `**x` is None, and the dictionary is then reported as not a number.
            pairs = zip(keys, values, strict=True)
            return {parse_number(key or node): parse_number(value) for key, value in pairs}
    return parse_number(node)


def parse_number(node: ast.expr) -> float:
    """Return the value of a number with an optional sign, or of a fraction of two such numbers."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        numerator, denominator = _parse_signed_number(node.left), _parse_signed_number(node.right)
        if denominator == 0:
            raise make_text_error("A fraction in the prior text divides by 0.", [numerator, 0.0])
        return validation.check_number(numerator / denominator, "A fraction in prior text")
    return _parse_signed_number(node)


def quote_node(node: ast.expr) -> str:
    """Return the quoted text of `node` for a message, or its position if it is long."""
    if (node.end_col_offset or 0) - node.col_offset < _MAX_QUOTED_LENGTH:
        return quote_value(ast.unparse(node))
    return f"The text from character {node.col_offset + 1}"


def _check_source_size(source: str) -> None:
    """Raise `InputError` if normalised text is too large, judged by counting its characters."""
    subject, advice = "The prior text", "Use fewer."
    # A term can have two plus signs, since an exponent may have one.
    term_count = max(*map(source.count, "(*/["), (source.count("+") + 1) // 2)
    check_size(subject, term_count, _MAX_TERMS, "terms", advice=advice)
    max_commas = MAX_TOTAL_POINTS + _MAX_TERMS
    check_size(subject, source.count(","), max_commas, "listed numbers", advice=advice)
    check_work(
        subject,
        source.count("quantiles"),
        "fits of a Beta to quantiles",
        unit_cost=_QUANTILE_FIT_COST,
        advice="Give shapes instead.",
    )
    depth_changes = [1 if bracket in "([{" else -1 for bracket in re.findall(r"[][(){}]", source)]
    depth = int(np.cumsum(depth_changes).max(initial=0))
    check_size(subject, depth, _MAX_DEPTH, "levels of nesting", advice="Flatten it.")


def _parse_long_list(text: str) -> list[float]:
    try:
        return [float(item) for item in text.rstrip().removesuffix(",").split(",")]
    except ValueError:
        raise make_text_error(
            f"Can't parse the list {quote_value(text)}. Write numbers such as 0.25 or 1e-3, "
            "separated by single commas."
        ) from None


def _parse_signed_number(node: ast.expr) -> float:
    sign = 1.0
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        sign = -1.0 if isinstance(node.op, ast.USub) else 1.0
        node = node.operand
    if not isinstance(node, ast.Constant) or isinstance(node.value, str):
        raise make_text_error(
            f"{quote_node(node)} stands where the prior needs a number. Write one such as 0.25, "
            "1e-3 or 1/3, and a weight as in 0.3*beta(2, 2)."
        )
    return sign * validation.check_number(node.value, "Each value in prior text")
