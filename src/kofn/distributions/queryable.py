"""`QueryableDistribution`: the methods of a distribution that return no other distribution."""

import math
from abc import abstractmethod
from collections.abc import Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from kofn.core import column_formats, validation
from kofn.core.intervals import Interval, Region
from kofn.core.result import Report
from kofn.core.table import Table
from kofn.distributions.elementwise import apply_elementwise
from kofn.distributions.elir import compute_elir
from kofn.distributions.limits import compute_max_draws
from kofn.distributions.ranges import is_deterministic
from kofn.distributions.serialization import PriorTextMixin
from kofn.engine.batches.summaries import compute_log_evidence
from kofn.engine.posterior.batch import Batch
from kofn.engine.posterior.beta import compute_beta_moments
from kofn.engine.posterior.hdi import compute_hdi
from kofn.engine.posterior.measure import Measure
from kofn.engine.posterior.modes import Extrema
from kofn.engine.posterior.summary import compute_summary_quantiles
from kofn.engine.summary_options import (
    DEFAULT_LEVEL,
    Bounds,
    SummaryOptions,
    Threshold,
    parse_bounds,
    require_bounds,
)
from kofn.numerics.arrays import Floats, Ints
from kofn.numerics.chunks import map_chunks
from kofn.numerics.rates import Rate

_DRAW_CHUNK_SIZE = 1 << 16  # bounds the memory of one inversion of the cdf
_MAX_CACHED_PIECES = 100  # up to this many pieces fit in the CPU cache, so draws need no sorting
_LOG_WEIGHT_TOLERANCE = 1e-12  # relative; point masses this close tie for the mode


@dataclass(frozen=True, eq=False, repr=False)
class QueryableDistribution(PriorTextMixin):
    """Densities, probabilities, moments, intervals and draws of a rate on [0, 1].

    A subclass supplies `_measure`, `_format_prior_text` and `_restrict`, and overrides other
    private methods where it has a closed form. Private methods take validated arguments.
    """

    def pdf(self, p: ArrayLike) -> Any:
        """Return the density of the smooth part, which integrates to that part's probability."""
        with np.errstate(over="ignore"):
            return apply_elementwise(lambda rates: np.exp(self._compute_logpdf(rates)), p, "p")

    def logpdf(self, p: ArrayLike) -> Any:
        """Return the log of `pdf`, which stays finite where `pdf` underflows."""
        return apply_elementwise(self._compute_logpdf, p, "p")

    def pmf(self, p: ArrayLike) -> Any:
        """Return P(rate = p). A `p` within 1e-12 (relative) of a point mass matches it."""
        return apply_elementwise(lambda rates: self._compute_masses(rates, rates), p, "p")

    def cdf(self, p: ArrayLike) -> Any:
        """Return P(rate ≤ p)."""
        return apply_elementwise(lambda rates: self._compute_masses(-np.inf, rates), p, "p")

    def sf(self, p: ArrayLike) -> Any:
        """Return P(rate > p), to full relative accuracy however small it is."""
        return apply_elementwise(
            lambda rates: self._compute_masses(rates, np.inf, includes_lower=False), p, "p"
        )

    def ppf(self, q: ArrayLike) -> Any:
        """Return the smallest rate whose `cdf` is at least `q`; for 0, the support's lower end."""
        return apply_elementwise(self._compute_ppf, q, "q")

    def prob(self, **threshold: Unpack[Threshold]) -> float:
        """Return the probability `above`, `at_least`, `below` or `at_most` a rate, or between two.

        `above` and `below` are strict, which matters at a point mass.
        """
        return self._compute_probability(require_bounds(parse_bounds(threshold)))

    def mean(self) -> float:
        """Return the mean."""
        return float(self._moments[0].p[0])

    def var(self) -> float:
        """Return the variance."""
        return float(self._moments[1][0])

    def std(self) -> float:
        """Return the standard deviation."""
        return math.sqrt(self.var()) if self._beta_shapes else float(self._batch.std()[0])

    def median(self) -> float:
        """Return the median."""
        return self._compute_median_and_interval(DEFAULT_LEVEL)["median"]

    def mode(self) -> float:
        """Return the rate of the largest point mass or, with none, of the highest density.

        It is NaN if that rate is not unique.
        """
        if self._beta_shapes:
            a, b = self._beta_shapes
            if min(a, b) > 1:
                return (a - 1) / (a + b - 2)
            return math.nan if max(a, b) < 1 or a == b else float(a > b)
        if self._batch.weights[0].any():
            log_weights = self._batch.log_weights[0]
            max_log_weight = log_weights.max()
            tolerance = _LOG_WEIGHT_TOLERANCE * max(1, -max_log_weight)
            heaviest = self._batch.points[log_weights >= max_log_weight - tolerance]
            return float(heaviest[0]) if len(heaviest) == 1 else math.nan
        assert self._batch.smooth
        return Extrema(self._batch.smooth).find_mode()

    def effective_n(self, method: Literal["moments", "elir"] = "moments") -> float:
        """Return the effective sample size, in trials. For a Beta, both methods give a + b.

        If the variance is 0, "moments" gives infinity. "elir" raises `InputError` if the ELIR is
        undefined, as it is for point masses.

        Args:
            method: "moments" takes a + b of the Beta with the same mean and sd. "elir" is the
                expected local information ratio, which needs a density with no jumps.

        >>> import kofn
        >>> robust = kofn.prior("0.8*beta(11, 32) + 0.2*uniform")
        >>> round(robust.effective_n(), 1), round(robust.effective_n("elir"), 1)
        (6.1, 28.3)
        """
        validation.check_choice(method, ("moments", "elir"), "method")
        if self._beta_shapes:
            return sum(self._beta_shapes)
        if method == "elir":
            return compute_elir(self._batch)
        mean, variance = self._moments
        return max(float((mean.p * mean.q / variance)[0]) - 1, 0.0) if variance[0] else math.inf

    def rvs(self, size: int | tuple[int, ...], *, rng: validation.Seed = None) -> Floats:
        """Draw random rates, in an array of shape `size`. `rng` is a seed or a NumPy generator."""
        generator = validation.make_generator(rng)
        if self._beta_shapes:
            return generator.beta(*self._beta_shapes, validation.check_draw_shape(size, "size"))
        max_draws = compute_max_draws(inverts_density=bool(self._measure.pieces))
        shape = validation.check_draw_shape(size, "size", max_draws)
        return self._generate_draws(math.prod(shape), generator).reshape(shape)

    def interval(self, level: float = DEFAULT_LEVEL) -> Interval:
        """Return the equal-tailed interval that holds the probability `level`."""
        quantiles = self._compute_median_and_interval(validation.check_level(level))
        return Interval(quantiles["lower"], quantiles["upper"])

    def hdi(self, level: float = DEFAULT_LEVEL) -> Region:
        """Return the highest-density region: the shortest set of intervals that holds `level`.

        Point masses are included first, largest first. A flat density gives the central interval.
        """
        level = validation.check_level(level)
        if (region := self._hdi_cache.get(level)) is None:
            ranges, mass = compute_hdi(self._batch, level)
            intervals = map(Interval, ranges.lower.tolist(), ranges.upper.tolist(), strict=True)
            region = Region(tuple(intervals), float(mass[0]))
            self._hdi_cache.clear()
            self._hdi_cache[level] = region
        return region

    def summary(
        self, *, level: float = DEFAULT_LEVEL, hdi: bool = False, **threshold: Unpack[Threshold]
    ) -> Table:
        """Return one row: the mean, sd, median, mode, interval and a threshold's probability."""
        options = SummaryOptions.from_keywords(level, hdi, threshold)
        return self._build_summary_table(self._summarise(options), options.bounds)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        level: float = DEFAULT_LEVEL,
        hdi: bool = False,
        **threshold: Unpack[Threshold],
    ) -> Any:
        """Draw the distribution, with its interval, its `hdi` or a threshold shaded."""
        return self._draw(ax, SummaryOptions.from_keywords(level, hdi, threshold))

    def report(
        self, *, level: float = DEFAULT_LEVEL, hdi: bool = False, **threshold: Unpack[Threshold]
    ) -> Report:
        """Return the summary as sentences, tables and a figure, in plain data."""
        return self._build_report(SummaryOptions.from_keywords(level, hdi, threshold))

    # Members that a subclass supplies or overrides.

    @property
    @abstractmethod
    def _measure(self) -> Measure:
        """The normalised point masses and smooth pieces, which the engine takes."""

    @abstractmethod
    def _restrict(self, lower: float, upper: float) -> QueryableDistribution:
        """Return the distribution conditioned on [lower, upper], which must have some mass."""

    @property
    def _beta_shapes(self) -> tuple[float, float] | None:
        """The shapes a and b if this is a Beta distribution, whose closed forms are then used."""
        return None

    @cached_property
    def _batch(self) -> Batch:
        """The engine's integrals of the distribution, as a batch of one row."""
        return Batch(self._measure)

    def _generate_draws(self, count: int, generator: np.random.Generator) -> Floats:
        """Draw `count` rates by inverting the cdf."""
        draws = generator.random(count)
        # Among many pieces or points, sorted probabilities are inverted several times faster.
        is_large = self._measure.estimate_cost() > _MAX_CACHED_PIECES
        order = draws.argsort() if is_large else slice(None)
        (draws[order],) = map_chunks(lambda q: (self.ppf(q),), _DRAW_CHUNK_SIZE, draws[order])
        return draws

    def _compute_log_marginal(self, k: Floats, n: float) -> Floats:
        """Return the log probability of each of the counts `k` in `n` trials."""
        return compute_log_evidence(self._measure, k, n)

    def _summarise(self, options: SummaryOptions) -> dict[str, Any]:
        """Return the row of `summary`, by column name.

        With `options.hdi`, "lower" and "upper" are the outer ends of the HDI, and "pieces" is its
        number of intervals.
        """
        quantiles = self._compute_median_and_interval(options.level)
        row = {"mean": self.mean(), "sd": self.std(), "median": quantiles["median"]}
        row |= {"mode": self.mode()} | quantiles
        if options.hdi:
            pieces = self.hdi(options.level).intervals
            row |= {"lower": pieces[0].lower, "upper": pieces[-1].upper, "pieces": len(pieces)}
        if options.bounds:
            row["prob"] = self._compute_probability(options.bounds)
        return row

    # Shared by all subclasses.

    @cached_property
    def _moments(self) -> tuple[Rate, Floats]:
        """The mean and the variance, each of shape (1,)."""
        if self._beta_shapes:
            return compute_beta_moments(*np.array(self._beta_shapes)[:, None])
        return self._batch.mean(), np.square(self._batch.std())

    @cached_property
    def _hdi_cache(self) -> dict[float, Region]:
        """The latest HDI by its level, since a report's table, text and figure each request it."""
        return {}

    @cached_property
    def _default_quantiles(self) -> dict[str, Rate]:
        """The median and the ends of the `DEFAULT_LEVEL` interval, computed in one batch."""
        return compute_summary_quantiles(self._batch, SummaryOptions())

    def _compute_median_and_interval(self, level: float) -> dict[str, float]:
        """Return "median", and "lower" and "upper" of the equal-tailed interval at `level`.

        The result is cached only for `DEFAULT_LEVEL`.
        """
        if level == DEFAULT_LEVEL:
            quantiles = self._default_quantiles
        else:
            quantiles = compute_summary_quantiles(self._batch, SummaryOptions(level))
        return {name: float(rate.p[0]) for name, rate in quantiles.items()}

    def _compute_probability(self, bounds: Bounds) -> float:
        """Return the probability that the rate is within `bounds`."""
        return float(self._compute_masses([bounds.lower], [bounds.upper], *bounds[2:])[0])

    def _is_deterministic(self, bounds: Bounds) -> bool:
        """Return whether the probability of `bounds` is exactly 0 or 1, and not just rounded."""
        return is_deterministic(self._measure, bounds)

    def _compute_masses(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        includes_lower: bool = True,
        includes_upper: bool = True,
    ) -> Floats:
        """Return the probability of each range. `lower` and `upper` broadcast to a flat array."""
        lower, upper = np.broadcast_arrays(lower, upper)
        rows = _make_row_indices(lower)
        return self._batch.compute_probability(rows, lower, upper, includes_lower, includes_upper)

    def _compute_logpdf(self, rates: Floats) -> Floats:
        log_density = self._batch.compute_log_density(
            _make_row_indices(rates), np.clip(rates, 0, 1)
        )
        return np.where((rates < 0) | (rates > 1), -np.inf, log_density)

    def _compute_ppf(self, levels: Floats) -> Floats:
        levels = validation.check_probabilities(levels, "q")
        support_lower, support_upper = self._batch.support()
        rates: Floats = np.where(levels > 0, support_upper, support_lower)
        (interior,) = (levels % 1).nonzero()
        interior_levels = Rate.from_probability(levels[interior])
        rates[interior] = self._batch.compute_quantile(
            _make_row_indices(interior), interior_levels
        ).p
        return rates

    def _build_summary_table(self, row: dict[str, Any], bounds: Bounds | None) -> Table:
        """Return a table of the one `row`, whose "prob", if any, is that of `bounds`."""
        is_exactly_0_or_1 = bool(
            bounds and row["prob"] in (0, 1) and self._is_deterministic(bounds)
        )
        prob_format = column_formats.make_probability_formats("prob", exact=is_exactly_0_or_1)
        return Table._from_rows(
            [row],
            diagnostics=self.diagnostics,
            formats=column_formats.SUMMARY_FORMATS | prob_format,
            files=self._provenance.files,
        )


def _make_row_indices(values: Sized) -> Ints:
    """Return index 0, the only row of `_batch`, for each of `values`."""
    return np.zeros(len(values), dtype=np.int64)
