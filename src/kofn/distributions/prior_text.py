"""The grammar of prior text: its families and sums, from a syntax tree to a `Distribution`."""

import ast
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from kofn.core import validation
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.limits import check_size
from kofn.core.messages import find_closest, quote_value, suggest_closest
from kofn.distributions.base import Discrete, Distribution, Posterior
from kofn.distributions.beta import Beta
from kofn.distributions.grid import make_even_points
from kofn.distributions.limits import MAX_TOTAL_POINTS, check_component_count
from kofn.distributions.linear import Histogram, Triangular, Uniform
from kofn.distributions.normal import LogitNormal, TruncNormal
from kofn.distributions.point import Point
from kofn.distributions.prior_syntax import (
    EXAMPLES,
    make_text_error,
    parse_literal,
    parse_number,
    parse_syntax_tree,
    quote_node,
)
from kofn.distributions.prior_terms import MixtureClass, Term, add_terms

_MAX_CACHED_LENGTH = 2000  # characters; a longer text can describe a large distribution
_MAX_ERROR_DETAIL_LENGTH = 80  # characters of Python's message, which can quote any keyword


def parse_prior(text: str, mixture_class: MixtureClass) -> Distribution:
    """Return the distribution that `text` describes. `mixture_class` builds its sums."""
    parse = _parse_cached if len(text) <= _MAX_CACHED_LENGTH else _parse_uncached
    return parse(text, mixture_class)


def find_grid_sizes(text: str) -> list[float]:
    """Return the size of each `grid(prior, size)` in `text`, without building any.

    A grid whose points are listed is omitted. Invalid syntax raises `InputError`.
    """
    return _collect_grid_sizes(parse_syntax_tree(text))


def _parse_uncached(text: str, mixture_class: MixtureClass) -> Distribution:
    """Parse `text` as `parse_prior` does, after checking the total size of its grids."""
    with _strip_error_options():
        tree = parse_syntax_tree(text)
        if len(grid_sizes := _collect_grid_sizes(tree)) > 1:  # one grid checks its own size
            total = int(min(sum(grid_sizes), validation.MAX_TRIALS))  # the sum can overflow
            unit = "grid points in total"
            check_size("The prior text", total, MAX_TOTAL_POINTS, unit, advice="Use fewer.")
        return _TermParser(mixture_class).parse_term(tree).to_distribution()


_parse_cached: Callable[..., Distribution] = lru_cache(maxsize=64)(_parse_uncached)


@contextmanager
def _strip_error_options() -> Iterator[None]:
    """Re-raise an `InputError` of the `with` block with plain-text messages and no fixes.

    The names in them are arguments inside the prior text, not options of the caller's command.
    """
    try:
        yield
    except InputError as error:
        raise InputError.from_diagnostics(
            Diagnostic(diagnostic.code, str(diagnostic.message), values=diagnostic.values)
            for diagnostic in error.diagnostics
        ) from None


def _collect_grid_sizes(tree: ast.expr) -> list[float]:
    """Return the `points` of each `grid` call in `tree` that is a count and not a list."""
    sizes = []
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("grid"), arguments, keywords):
                named = [keyword.value for keyword in keywords if keyword.arg == "points"]
                literals = map(parse_literal, arguments[1:2] + named)
                sizes += [abs(literal) for literal in literals if isinstance(literal, float)]
    return sizes


def _build_beta(
    a: Any = None,
    b: Any = None,
    *,
    mean: Any = None,
    mode: Any = None,
    n: Any = None,
    sd: Any = None,
    quantiles: Any = None,
) -> Beta:
    """Call the constructor of `Beta` that takes the given combination of arguments."""
    values = {"a": a, "b": b, "mean": mean, "mode": mode, "n": n, "sd": sd, "quantiles": quantiles}
    given_names = [name for name, value in values.items() if value is not None]
    match given_names:
        case ["a", "b"]:
            return Beta(a, b)
        case ["mean", "n" | "sd"]:
            return Beta.from_mean(mean, n, sd=sd)
        case ["mode", "n" | "quantiles"]:
            return Beta.from_mode(mode, n, quantiles=quantiles)
        case ["quantiles"]:
            return Beta.from_quantiles(quantiles)
    raise make_text_error(
        "beta needs two shapes, or one of these pairs. Write beta(2, 2), beta(mean=0.3, n=20), "
        "beta(mean=0.3, sd=0.1), beta(mode=0.8, n=20), beta(mode=0.8, quantiles={0.05: 0.6}) or "
        "beta(quantiles={0.5: 0.3, 0.9: 0.5}).",
        given_names,
    )


def _build_posterior(prior: Term, k: float, n: float) -> Posterior:
    return Posterior._from_effective_counts(prior.to_distribution(), k, n)


def _build_grid(prior: Term, points: Any, lo: float = 0.0, hi: float = 1.0) -> Discrete:
    """Put `prior` on a list of `points`, or on that many even points from `lo` to `hi`.

    `lo` and `hi` are ignored if `points` is a list.
    """
    if not isinstance(points, list):
        lo, hi = validation.check_probability(lo, "lo"), validation.check_probability(hi, "hi")
        points = make_even_points(points, lo, hi)
    return prior.to_distribution().on_grid(points)


_FAMILIES: frozendict[str, Callable[..., Distribution | Term]] = frozendict(
    uniform=lambda lo=0.0, hi=1.0: Uniform(lo, hi),
    jeffreys=lambda: Beta(0.5, 0.5),
    beta=_build_beta,
    normal=lambda m, s: Term.from_normal(m, s),
    truncnormal=lambda m, s: TruncNormal(m, s),
    logitnormal=LogitNormal,
    triangular=lambda lo, mode, hi: Triangular(lo, mode, hi),
    point=Point,
    discrete=Discrete,
    histogram=Histogram,
    truncate=lambda prior, lo=0.0, hi=1.0: prior.truncate(lo, hi),
    posterior=_build_posterior,
    grid=_build_grid,
)
"""Each builder's signature is that of the family in prior text. `prior` receives a `Term`."""

_ARGUMENT_ALIASES = frozendict(lower="lo", upper="hi", mu="m", sigma="s")
"""Prior text also takes the Python classes' names for the arguments that it abbreviates."""


@dataclass(frozen=True)
class _TermParser:
    """A recursive-descent parser of syntax trees, which builds sums with `mixture_class`."""

    mixture_class: MixtureClass

    def parse_term(self, node: ast.expr) -> Term:
        """Parse a family, with or without arguments, or a weighted sum."""
        match node:
            case ast.Name(family):
                return self._parse_family(family, [], [])
            case ast.Call(ast.Name(family), arguments, keywords):
                return self._parse_family(family, arguments, keywords)
            case ast.BinOp(op=ast.Add() | ast.Mult()):
                return self._parse_sum(node)
        raise make_text_error(f"{quote_node(node)} is not a prior. Write a family, {EXAMPLES}.")

    def _parse_sum(self, node: ast.expr) -> Term:
        """Parse a left-nested sum in a loop, since recursion would overflow on a long one."""
        addends = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            addends.append(node.right)
            node = node.left
        addends.append(node)
        check_component_count(len(addends))
        weights, terms = zip(*map(self._parse_weighted_term, reversed(addends)), strict=True)
        return add_terms(np.array(weights), terms, self.mixture_class)

    def _parse_weighted_term(self, node: ast.expr) -> tuple[float, Term]:
        """Parse `term*weight`, `weight*term`, or a bare term, whose weight is 1."""
        match node:
            case ast.BinOp(ast.Name() | ast.Call() as term, ast.Mult(), weight):
                return parse_number(weight), self.parse_term(term)
            case ast.BinOp(weight, ast.Mult(), term):
                return parse_number(weight), self.parse_term(term)
        return 1.0, self.parse_term(node)

    def _parse_family(
        self, family: str, arguments: list[ast.expr], keywords: list[ast.keyword]
    ) -> Term:
        """Build `family` from its argument nodes, or raise `InputError` if it is unknown."""
        if family not in _FAMILIES:
            closest = find_closest(family, _FAMILIES)
            raise InputError(
                "unknown-family",
                f"There is no prior called {quote_value(family)}."
                f"{suggest_closest(family, _FAMILIES)} The families are {', '.join(_FAMILIES)}.",
                values=[family, closest] if closest else [family],
            )
        values = {
            name: self.parse_term(node) if name == "prior" else parse_literal(node)
            for name, node in _bind_arguments(family, arguments, keywords).items()
        }
        result = _FAMILIES[family](**values)
        return result if isinstance(result, Term) else Term.from_distribution(result)


def _bind_arguments(
    family: str, arguments: list[ast.expr], keywords: list[ast.keyword]
) -> dict[str, ast.expr]:
    """Map each given parameter of `family` to its node, or raise `InputError` with its usage."""
    signature = inspect.signature(_FAMILIES[family])
    nodes_by_name = {}
    for keyword in keywords:
        name = keyword.arg or ""  # None for `**x`
        if name not in signature.parameters:
            name = _ARGUMENT_ALIASES.get(name, name)
        nodes_by_name[name] = keyword.value
    try:
        if len(nodes_by_name) < len(keywords):
            raise TypeError("an argument is repeated")
        return signature.bind(*arguments, **nodes_by_name).arguments
    except TypeError as error:
        positional_names = [
            parameter.name
            for parameter in signature.parameters.values()
            if parameter.kind is not parameter.KEYWORD_ONLY
        ]
        usage = f"{family}({', '.join(positional_names)})"
        detail = str(error)[:_MAX_ERROR_DETAIL_LENGTH]
        message = f"Wrong arguments for {family}: {detail}. Write {usage}."
        raise make_text_error(message, [usage]) from None
