"""Parsing of the page's fields into posteriors and summary options."""

from typing import NamedTuple, cast

from kofn.core import parsing, validation
from kofn.core.errors import InputError, prefix_errors
from kofn.distributions import coercion
from kofn.distributions.base import Posterior
from kofn.distributions.beta import Beta
from kofn.distributions.grid import make_even_points
from kofn.distributions.serialization import format_literal
from kofn.engine.summary_options import SummaryOptions, Threshold
from kofn.web.diagnostics import FieldError, attribute_errors_to_fields
from kofn.web.fields import Fields
from kofn.web.priors import build_prior_text, check_grid_size, get_prior_fields


class Analysis(NamedTuple):
    """A posterior, with the text of the prior and of the grid, if any, that it came from."""

    posterior: Posterior
    prior_text: str
    grid_text: str | None


class PageState(NamedTuple):
    """Everything that the page shows. The same options summarise both analyses."""

    current: Analysis
    pinned: Analysis | None
    summary_options: SummaryOptions

    @property
    def posteriors(self) -> dict[str, Posterior]:
        """The posteriors, by their labels on the page."""
        analyses = {"now": self.current, "pinned": self.pinned}
        return {label: analysis.posterior for label, analysis in analyses.items() if analysis}


def parse_page_state(fields: Fields) -> PageState:
    """Parse the fields that are in use, or raise a `FieldError` for the first invalid one.

    >>> parse_page_state(Fields({"a": "10", "b": "10"})).posteriors
    {'now': <Posterior: beta(17, 13)>}
    """
    current, pinned = _parse_analysis(fields), _parse_pinned_analysis(fields)
    level = fields.parse_number("level", "The level", validation.check_level)
    hdi = fields.get_choice("interval", "equal", "hdi") == "hdi"
    summary_options = SummaryOptions.from_keywords(level, hdi, _parse_threshold(fields))
    return PageState(current, pinned, summary_options)


def make_initial_fields(counts: str | None, prior_text: str | None) -> dict[str, str]:
    """Return the fields that show the command's arguments. A Beta prior gets its sliders.

    >>> make_initial_fields("3/1e3", "jeffreys")
    {'k': '3', 'n': '1000', 'a': '0.5', 'b': '0.5'}
    """
    count_fields = {}
    if counts is not None:
        k, n = parsing.parse_counts(counts)
        count_fields = {"k": str(k), "n": str(n)}
    if prior_text is None:
        return count_fields
    text_fields = count_fields | {"prior": "text", "text": prior_text}
    prior = _parse_analysis(Fields(text_fields)).posterior.prior
    if isinstance(prior, Beta):
        return count_fields | {"a": format_literal(prior.a), "b": format_literal(prior.b)}
    return text_fields


def _parse_analysis(fields: Fields) -> Analysis:
    k, n = fields.parse_count("k"), fields.parse_count("n")
    with attribute_errors_to_fields("k", "n"):
        if k > n:
            message = f"{k:,} successes can't come from {n:,} trials. Raise n or lower k."
            raise InputError("successes-exceed-trials", message, values=[k, n])
    prior_fields = get_prior_fields(fields)
    with attribute_errors_to_fields(*prior_fields):
        prior_text = build_prior_text(fields)
        prior = coercion.prior(prior_text)
    grid_text = None
    if fields.get_choice("method", "exact", "grid") == "grid":
        with attribute_errors_to_fields("grid"):
            grid_text = fields.get_required_text("grid", "The grid")
            point_count, first, last = parsing.parse_grid(grid_text)
            check_grid_size(point_count)
            points = make_even_points(point_count, first, last)
        prior_fields = ("grid", "method", *prior_fields)
        with attribute_errors_to_fields(*prior_fields):
            prior = prior.on_grid(points)
    with attribute_errors_to_fields(*prior_fields, "k", "n"):
        return Analysis(prior.update(k, n), prior_text, grid_text)


def _parse_pinned_analysis(fields: Fields) -> Analysis | None:
    if not (pinned_fields := fields.get_pinned_fields()):
        return None
    try:
        with prefix_errors("Unpin this result, which can't be shown: "):
            return _parse_analysis(pinned_fields)
    except FieldError as error:
        error.fields = ("pin",)  # the fields at fault are not those on the page
        raise


def _parse_threshold(fields: Fields) -> Threshold:
    keyword = fields.get_choice("side", "none", *Threshold.__annotations__)
    if keyword == "none":
        return {}
    bound = fields.parse_number("threshold", "The threshold", validation.check_probability)
    return cast(Threshold, {keyword: bound})
