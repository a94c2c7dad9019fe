"""The odds of a range of rates before and after the data, and their ratio, the Bayes factor."""

import math

import numpy as np

from kofn.core.column_formats import ColumnFormat, make_factor_formats, make_probability_formats
from kofn.core.errors import InputError
from kofn.distributions.queryable import QueryableDistribution
from kofn.distributions.ranges import compute_log_odds
from kofn.engine.summary_options import Bounds

_RATIO_COLUMNS = "prior_odds", "posterior_odds", "bayes_factor"
ODDS_FORMATS: frozendict[str, ColumnFormat] = frozendict(
    make_probability_formats("prior_prob", "prob") | make_factor_formats(*_RATIO_COLUMNS)
)


def compute_odds_row(
    prior: QueryableDistribution, posterior: QueryableDistribution, bounds: Bounds
) -> dict[str, float]:
    """Return the value of each column in `ODDS_FORMATS` for the range `bounds`.

    Raises:
        InputError: If `prior` gives the range a probability of exactly 0 or 1.
    """
    prior_log_odds = compute_log_odds(prior._measure, bounds)
    posterior_log_odds = compute_log_odds(posterior._measure, bounds)
    if math.isinf(prior_log_odds):
        prior_probability = int(prior_log_odds > 0)
        raise InputError(
            "bayes-factor-undefined",
            f"The prior {prior._abbreviate_text(80)} gives the range a probability of "
            f"{prior_probability}, which no data can change, so there is no Bayes factor. Use a "
            "prior with mass inside and outside the range. For one exact rate, that takes a point "
            "mass, as in 0.5*point(0.5) + 0.5*uniform.",
            values=[prior_probability],
        )
    log_ratios = [prior_log_odds, posterior_log_odds, posterior_log_odds - prior_log_odds]
    with np.errstate(over="ignore"):
        ratios = np.exp(log_ratios).tolist()
    probabilities = {
        "prior_prob": prior._compute_probability(bounds),
        "prob": posterior._compute_probability(bounds),
    }
    return probabilities | dict(zip(_RATIO_COLUMNS, ratios, strict=True))
