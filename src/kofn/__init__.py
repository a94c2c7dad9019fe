"""Bayesian inference about a proportion: k of n succeeded; what is the true rate?"""

# Lazy, so that each job loads only what it needs, and `main` handles Ctrl-C before NumPy loads.
lazy from kofn.aggregation.counts import Counts
lazy from kofn.core.diagnostics import Diagnostic, Fix
lazy from kofn.core.errors import AccuracyError, InputError
lazy from kofn.core.intervals import Interval, Region
lazy from kofn.core.table import Table
lazy from kofn.distributions.base import Discrete, Distribution, Posterior
lazy from kofn.distributions.beta import Beta
lazy from kofn.distributions.binomial import Binomial
lazy from kofn.distributions.coercion import prior
lazy from kofn.distributions.density import Density
lazy from kofn.distributions.likelihood import Likelihood
lazy from kofn.distributions.linear import Histogram, Triangular, Uniform
lazy from kofn.distributions.mixture import Mixture
lazy from kofn.distributions.normal import LogitNormal, TruncNormal
lazy from kofn.distributions.point import Point
lazy from kofn.distributions.predictive import Predictive
lazy from kofn.inference.compare import compare
lazy from kofn.inference.comparison_result import Comparison
lazy from kofn.inference.contrast import Contrast
lazy from kofn.inference.estimate import Estimates, estimate
lazy from kofn.inference.evidence import bayes_factor
lazy from kofn.inference.shrink import Shrinkage, shrink
lazy from kofn.inference.tally import tally
lazy from kofn.planning.design import Design
lazy from kofn.planning.precision import sample_size
lazy from kofn.planning.two_arms import TwoArmDesign
lazy from kofn.reports.plotting import overlay, plot

__version__ = "0.3.0"

__all__ = [
    "AccuracyError",
    "Beta",
    "Binomial",
    "Comparison",
    "Contrast",
    "Counts",
    "Density",
    "Design",
    "Diagnostic",
    "Discrete",
    "Distribution",
    "Estimates",
    "Fix",
    "Histogram",
    "InputError",
    "Interval",
    "Likelihood",
    "LogitNormal",
    "Mixture",
    "Point",
    "Posterior",
    "Predictive",
    "Region",
    "Shrinkage",
    "Table",
    "Triangular",
    "TruncNormal",
    "TwoArmDesign",
    "Uniform",
    "bayes_factor",
    "compare",
    "estimate",
    "overlay",
    "plot",
    "prior",
    "sample_size",
    "shrink",
    "tally",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
