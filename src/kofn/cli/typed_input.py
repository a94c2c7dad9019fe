"""Samples and priors as they are typed for `update`, `prior` and `likelihood`."""

import re
from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter

from kofn.cli.options import EXTRAS_GROUP
from kofn.core import parsing
from kofn.core.diagnostics import Diagnostic
from kofn.distributions import coercion
from kofn.distributions.base import Distribution
from kofn.distributions.grid import make_even_points

Sample = Annotated[str, Parameter(allow_leading_hyphen=True, metavar="K/N", required=True)]
GridText = Annotated[str | None, EXTRAS_GROUP, Parameter(allow_leading_hyphen=True, metavar="G")]


def diagnose_ambiguous_digits(arguments: Sequence[str]) -> list[Diagnostic]:
    """Return a note if `arguments` could be read either as counts or as tosses."""
    text = " ".join(arguments)
    if re.fullmatch("10+", text):
        reading, advice = f"{len(text)} tosses", f"For a count, write K/{text}."
    elif text in ("0 1", "1 1"):
        tosses = text.replace(" ", "").replace("0", "T").replace("1", "H")
        reading, advice = f"{text[0]} of 1", f"For two tosses, write {tosses}."
    else:
        return []
    message = f"{text} is read as {reading}."
    return [Diagnostic("ambiguous-digits", message, advice=advice, values=[text])]


def parse_priors(texts: Sequence[str] | None, grid: str | None) -> list[Distribution]:
    """Parse prior texts, which default to uniform, and put each on `grid` if one is given."""
    priors = [coercion.prior(text) for text in texts or ["uniform"]]
    if grid is None:
        return priors
    points = make_even_points(*parsing.parse_grid(grid))
    return [prior.on_grid(points) for prior in priors]
