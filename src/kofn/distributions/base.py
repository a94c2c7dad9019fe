"""`Distribution`, and the subclasses that its own methods return.

These classes refer to each other, so they share a module. Their calculations are in lower modules,
which depend only on `QueryableDistribution`.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, Unpack, override

import numpy as np
from numpy.typing import ArrayLike

from kofn.core import validation
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.messages import Option
from kofn.core.provenance import Provenance
from kofn.core.result import Report
from kofn.core.table import Table
from kofn.distributions import conflict as prior_conflict
from kofn.distributions.bayes_table import BayesRows, build_bayes_table, compute_component_rows
from kofn.distributions.grid import discretise_distribution, format_grid, resolve_grid_points
from kofn.distributions.grid_error import POINT_MASS_GRID_ERROR, GridError, measure_grid_error
from kofn.distributions.likelihood import Likelihood
from kofn.distributions.limits import MAX_POINTS
from kofn.distributions.odds import ODDS_FORMATS, compute_odds_row
from kofn.distributions.point_masses import compute_point_log_marginal
from kofn.distributions.predictive import Predictive
from kofn.distributions.queryable import QueryableDistribution
from kofn.distributions.serialization import format_list, format_literal, format_truncation
from kofn.distributions.short_names import describe_total_counts, get_short_name
from kofn.distributions.weights import (
    check_replace_preserves_weights,
    has_underflow,
    normalise_weights,
)
from kofn.engine.posterior.batch import Batch
from kofn.engine.posterior.measure import BetaMeasure, Measure
from kofn.engine.summary_options import (
    DEFAULT_LEVEL,
    Bounds,
    SummaryOptions,
    Threshold,
    parse_bounds,
    require_bounds,
)
from kofn.engine.verdicts import compute_rate_verdicts
from kofn.numerics.arrays import Floats
from kofn.numerics.ragged import sum_by_owner


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(QueryableDistribution):
    """A distribution of a rate on [0, 1]: a smooth part, point masses, or both.

    `str` gives its prior text. Two distributions are equal when their texts are.

    >>> import kofn
    >>> posterior = kofn.Beta(10, 10).update(7, 10)
    >>> round(posterior.mean(), 4), round(posterior.prob(above=0.5), 4)
    (0.5667, 0.7709)
    """

    _origin: Updated | None = field(default=None, init=False)
    """The update that gave this distribution, if some of its weights underflow."""

    def update(self, k: int, n: int) -> Posterior:
        """Return the posterior after `k` successes in `n` trials.

        Raises `InputError` if the counts are invalid, or have probability 0 under this prior.
        """
        return Posterior(self, *validation.check_counts(k, n))

    def predict(self, n: int) -> Predictive:
        """Return the distribution of the successes in `n` further trials."""
        return Predictive(self, n)

    def truncate(self, lower: float = 0.0, upper: float = 1.0) -> Distribution:
        """Return the distribution given that the rate is from `lower` to `upper`, ends included.

        Raises `InputError` if `lower` is above `upper`, or the range has probability 0.
        """
        lower = validation.check_probability(lower, "lower")
        upper = validation.check_probability(upper, "upper")
        has_mass = self._measure.restrict(min(lower, upper), max(lower, upper)).has_mass()
        if lower > upper:
            swap = Fix("Swap the bounds", "truncate", {"lower": upper, "upper": lower})
            raise InputError(
                "empty-range",
                t"{Option('lower')} must be at most {Option('upper')}, but {lower:g} > {upper:g}.",
                fixes=[swap] if has_mass else [],
                values=[lower, upper],
            )
        if not has_mass:
            raise InputError(
                "no-prior-mass",
                f"The prior {self._abbreviate_text()} has no mass from {lower:g} to {upper:g}. "
                "Choose a range within its support.",
                values=[lower, upper],
            )
        return self._restrict(lower, upper)._with_provenance(self._provenance)

    def on_grid(self, points: int | ArrayLike) -> Grid:
        """Return the grid approximation, with weights in proportion to the density at `points`.

        An int means that many points from 0 to 1. Uneven points are also weighted by their
        spacing, a point of infinite density takes the mean density of its cell, and point masses
        are kept as they are.
        """
        return Grid(self, points)

    # Hooks, which a family overrides where it has a closed form or consists of weighted parts.

    def _condition(self, k: float, n: float) -> Distribution:
        """Return the posterior after validated counts, in this family if it is conjugate."""
        return Updated(self, k, n)

    @override
    def _restrict(self, lower: float, upper: float) -> Distribution:
        return self if (lower, upper) == (0, 1) else Truncated(self, lower, upper)

    def _simplify(self) -> Distribution:
        """Return the same distribution in its own family: for a posterior, its `distribution`."""
        return self

    def _get_part_weights(self) -> Floats | None:
        """Return the weights of the points or mixture components, or None for other families."""
        return None

    def _compute_bayes_rows(self, likelihood: Likelihood) -> BayesRows:
        """Return the rows of the Bayes table for this prior and `likelihood`."""
        return compute_component_rows([self], np.ones(1), np.zeros(1), likelihood)

    def _with_origin(self, origin: Updated) -> Self:
        """Return a copy with the prior text of `origin`, from which later updates start."""
        clone = self._with_prior_text(str(origin))
        set_fields(clone, _origin=origin)
        return clone


@dataclass(frozen=True, eq=False, repr=False)
class Truncated(Distribution):
    """A distribution conditioned on a closed range, for a family not closed under truncation."""

    _untruncated: Distribution
    _lower: float
    _upper: float

    @cached_property
    @override
    def _batch(self) -> Batch:
        return Batch(self._untruncated._measure.restrict(self._lower, self._upper))

    @cached_property
    @override
    def _measure(self) -> Measure:
        return self._batch.to_measure()

    @override
    def _format_prior_text(self) -> str:
        return format_truncation(self._untruncated, self._lower, self._upper)

    @override
    def _restrict(self, lower: float, upper: float) -> Distribution:
        return Truncated(self._untruncated, max(lower, self._lower), min(upper, self._upper))


@dataclass(frozen=True, eq=False, repr=False)
class Updated(Distribution):
    """A prior times a binomial likelihood, normalised.

    A chain of updates is collapsed to its initial prior and its summed counts.
    """

    _initial_prior: Distribution
    _total_k: float
    _total_n: float

    def __post_init__(self) -> None:
        self._init_totals(self._initial_prior, self._total_k, self._total_n)

    def _init_totals(self, prior: Distribution, k: float, n: float) -> None:
        """Set the fields, adding the counts of `prior` if it is itself an update."""
        provenance = prior._provenance
        prior = prior._origin or prior
        if isinstance(prior, Updated):
            k, n = prior._total_k + k, prior._total_n + n
            prior = prior._initial_prior
        set_fields(
            self, _initial_prior=prior, _total_k=float(k), _total_n=float(n), _provenance=provenance
        )

    @cached_property
    @override
    def _batch(self) -> Batch:
        successes, failures = self._total_k, self._total_n - self._total_k
        return Batch(self._initial_prior._measure, np.array([successes]), np.array([failures]))

    @cached_property
    @override
    def _beta_shapes(self) -> tuple[float, float] | None:
        if not (shapes := self._initial_prior._beta_shapes):
            return None
        return shapes[0] + self._total_k, shapes[1] + (self._total_n - self._total_k)

    @cached_property
    @override
    def _measure(self) -> Measure:
        return BetaMeasure(*self._beta_shapes) if self._beta_shapes else self._batch.to_measure()

    @override
    def _format_prior_text(self) -> str:
        if self._beta_shapes:
            return str(self._initial_prior._condition(self._total_k, self._total_n))
        k, n = format_literal(self._total_k), format_literal(self._total_n)
        return f"posterior({self._initial_prior}, {k}, {n})"


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Posterior(Updated):
    """A prior after data. `update` returns one.

    In a chain of updates, `prior`, `likelihood`, `log_evidence`, `conflict` and `table` refer to
    the last step. The distribution is computed from the initial prior and the summed counts.

    Args:
        prior: The distribution before the data.
        k: The validated number of successes, which may be fractional.
        n: The validated number of trials, which may be fractional.
        sources: Where the counts came from.

    >>> import kofn
    >>> posterior = kofn.Uniform().update(3, 4).update(4, 6)
    >>> posterior.distribution, posterior.prior, posterior.likelihood
    (<Beta: beta(8, 4)>, <Posterior: beta(4, 2)>, Likelihood(4, 6))
    """

    prior: Distribution
    _k: float
    _n: float
    _sources: tuple[Provenance, ...]

    def __init__(self, prior: Distribution, k: float, n: float, *sources: Provenance) -> None:
        self._init_totals(prior, k, n)
        set_fields(self, prior=prior, _k=k, _n=n, _sources=sources)
        if sources:
            set_fields(self, _provenance=self._provenance.merge(*sources))
        validation.check_effective_count(self._total_n, "The total number of trials")
        if not self._beta_shapes:
            self._check_data_are_possible()
        if isinstance(prior, Posterior) and isinstance(prior.prior, Posterior):
            for name in ("_batch", "_measure", "_prior_text", "distribution"):
                vars(prior.prior).pop(name, None)  # frees the caches of earlier steps

    def __replace__(self, /, **changes: Any) -> Posterior:
        prior = changes.pop("prior", self.prior)
        k, n = changes.pop("k", self._k), changes.pop("n", self._n)
        if changes:
            raise TypeError(f"A Posterior can replace prior, k and n, not {', '.join(changes)}.")
        if not isinstance(prior, Distribution):
            raise validation.make_type_error("prior", "a Distribution", prior)
        return Posterior._from_effective_counts(prior, k, n, *self._sources)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle and copy a chain as a list of steps, since nesting would overflow the stack."""
        steps, posterior = [], self
        while True:
            steps.append((posterior.likelihood.k, posterior.likelihood.n, posterior._provenance))
            if not isinstance(posterior.prior, Posterior):
                return _replay_updates, (posterior.prior, steps[::-1])
            posterior = posterior.prior

    @cached_property
    def likelihood(self) -> Likelihood:
        """The data of the last update."""
        return Likelihood._from_effective_counts(self._k, self._n)._with_provenance(*self._sources)

    @cached_property
    def distribution(self) -> Distribution:
        """The posterior in the prior's family: `Beta`, `Discrete` or `Mixture` if it was one."""
        distribution = self._initial_prior._condition(self._total_k, self._total_n)
        return distribution._with_provenance(self._provenance)

    @cached_property
    def log_evidence(self) -> float:
        """The log probability of the data under the prior, binomial coefficient included."""
        k, n = self.likelihood.k, self.likelihood.n
        if n and self.prior is self._initial_prior and not self._beta_shapes:
            return min(float(self._batch.compute_log_evidence()[0]), 0.0)  # already integrated
        return float(self.prior._compute_log_marginal(np.array([float(k)]), n)[0])

    @cached_property
    def conflict(self) -> float:
        """The prior predictive p-value of the data: 2·min(P(K ≤ k), P(K ≥ k)), at most 1."""
        return prior_conflict.compute_conflict(self.prior, self.likelihood)

    @override
    def summary(
        self,
        *,
        level: float = DEFAULT_LEVEL,
        hdi: bool = False,
        certainty: float | None = None,
        **threshold: Unpack[Threshold],
    ) -> Table:
        """Return one row: the data, the posterior and the evidence. `certainty` adds a `verdict`.

        The verdict is that of `estimate` with an explicit `prior`: it depends on the posterior
        probability, with no exact test. `certainty` without a threshold raises `InputError`.

        >>> import kofn
        >>> kofn.Uniform().update(48, 50).summary(above=0.8, certainty=0.95)["verdict"].item()
        'pass'
        """
        options = SummaryOptions.from_keywords(level, hdi, threshold, certainty)
        row = self._summarise(options)
        if options.bounds and options.certainty:
            k, n = self._total_k, self._total_n
            (row["verdict"],) = compute_rate_verdicts(
                row["prob"], k, n, options.bounds, options.certainty, is_prior_explicit=True
            ).labels
        return self._build_summary_table(row, options.bounds)

    @override
    def report(
        self,
        *,
        level: float = DEFAULT_LEVEL,
        hdi: bool = False,
        certainty: float | None = None,
        **threshold: Unpack[Threshold],
    ) -> Report:
        """Return the summary as sentences, tables and a figure, in plain data."""
        return self._build_report(SummaryOptions.from_keywords(level, hdi, threshold, certainty))

    def table(self) -> Table:
        """Return the Bayes table: prior × likelihood for each point or mixture component.

        The products sum to the evidence.

        A prior that is neither discrete nor a mixture gives one row and a note.
        """
        rows = self.prior._simplify()._compute_bayes_rows(self.likelihood)
        table = build_bayes_table(rows, self.distribution._get_part_weights())
        return table._with_provenance(self._provenance)

    def odds(self, **threshold: Unpack[Threshold]) -> Table:
        """Return one row: the prior and posterior odds of a range, and the Bayes factor.

        Raises `InputError` if no threshold is given, or its prior probability is exactly 0 or 1.

        >>> import kofn
        >>> round(kofn.Beta(4, 6).update(14, 100).odds(below=0.2)["bayes_factor"].item(), 4)
        60.0223
        """
        row = self._compute_odds(require_bounds(parse_bounds(threshold)))
        return Table._from_rows(
            [row], diagnostics=self.diagnostics, formats=ODDS_FORMATS, files=self._provenance.files
        )

    @staticmethod
    def _from_effective_counts(
        prior: Distribution, k: object, n: object, *sources: Provenance
    ) -> Posterior:
        """Validate counts that may be fractional, and update `prior` with them."""
        k, n = validation.check_effective_count(k, "k"), validation.check_effective_count(n, "n")
        validation.check_count_order(k, n)
        return Posterior(prior, k, n, *sources)

    def _check_data_are_possible(self) -> None:
        """Raise `InputError` if the initial prior gives the summed counts a probability of 0."""
        failures = self._total_n - self._total_k
        if not self._initial_prior._measure.allows_counts(self._total_k, failures):
            raise InputError(
                "impossible-data",
                f"{self.likelihood} is impossible under the prior {self.prior._abbreviate_text()}. "
                "Check the counts, or give some weight to rates between 0 and 1.",
                values=[self.likelihood.k, self.likelihood.n],
            )

    def _compute_odds(self, bounds: Bounds) -> dict[str, float]:
        """Return the row of `odds`, by column name."""
        return compute_odds_row(self.prior, self, bounds)

    def _contradicts_prior(self) -> bool:
        """Return whether the last update's data are improbable enough for a note on conflict."""
        if self.prior._beta_shapes == (1, 1):  # a flat prior gives every count 1/(n + 1)
            return False
        log_bayes_factor = self.log_evidence + math.log(self.likelihood.n + 1)
        return log_bayes_factor < math.log(prior_conflict.DECISIVE_BAYES_FACTOR) or (
            log_bayes_factor < math.log(prior_conflict.SUSPECT_BAYES_FACTOR)
            and self.conflict < prior_conflict.SIGNIFICANT_CONFLICT
        )

    def _diagnose_conflict(self) -> list[Diagnostic]:
        """Return the note that the data contradict the prior, if they do."""
        if not self._contradicts_prior():
            return []
        return [prior_conflict.make_conflict_note(self.prior, self.likelihood, self.conflict)]

    def _measure_grid_error(self, *, is_one_of_many: bool = False) -> GridError | None:
        """Compare this with the exact posterior, or return None if the initial prior is no grid.

        With `is_one_of_many`, the note calls the error the worst of several, and names the counts.
        """
        if not isinstance(grid := self._initial_prior, Grid):
            return None
        qualifier = f" at worst, after {describe_total_counts(self)}" if is_one_of_many else ""
        exact = Updated(grid._exact, self._total_k, self._total_n)
        return grid._measure_error(self, exact, qualifier)

    @override
    def _diagnose(self) -> list[Diagnostic]:
        notes = self._diagnose_conflict()
        if grid_error := self._measure_grid_error():
            notes.append(grid_error.note)
        return notes

    @override
    def _describe(self) -> str | None:
        if self._beta_shapes:
            return None
        return f"{get_short_name(self._initial_prior)}, after {describe_total_counts(self)}"

    @override
    def _summarise(self, options: SummaryOptions) -> dict[str, Any]:
        likelihood = self.likelihood
        return (
            {"prior": str(self.prior), "k": likelihood.k, "n": likelihood.n, "mle": likelihood.mle}
            | super()._summarise(options)
            | {"log_evidence": self.log_evidence, "conflict": self.conflict}
        )

    @override
    def _compute_log_marginal(self, k: Floats, n: float) -> Floats:
        if isinstance(self._initial_prior, Discrete):
            return self.distribution._compute_log_marginal(k, n)
        return super()._compute_log_marginal(k, n)

    @override
    def _generate_draws(self, count: int, generator: np.random.Generator) -> Floats:
        return self.distribution._generate_draws(count, generator)

    @override
    def _restrict(self, lower: float, upper: float) -> Distribution:
        return self.distribution._restrict(lower, upper)

    @override
    def _simplify(self) -> Distribution:
        return self.distribution


def _replay_updates(
    distribution: Distribution, steps: list[tuple[float, float, Provenance]]
) -> Distribution:
    """Rebuild a pickled chain of posteriors from its initial prior and its (k, n, source) steps."""
    for step in steps:
        distribution = Posterior(distribution, *step)
    return distribution


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Discrete(Distribution):
    """A table of rates with relative weights, equal by default.

    Attributes:
        points: The distinct rates, sorted. The weights of a repeated point are added.
        weights: Their probabilities.

    >>> Discrete([0.25, 0.5], [1, 3]).update(1, 1).distribution.weights.round(3).tolist()
    [0.143, 0.857]
    """

    points: Floats
    weights: Floats
    _log_weights: Floats = field(init=False)  # finite even where `weights` underflow to 0

    def __init__(self, points: ArrayLike, weights: ArrayLike | None = None) -> None:
        points = validation.check_rates(points, "points", max_count=MAX_POINTS)
        weights, log_weights = normalise_weights(weights, len(points), "points")
        measure = Measure.from_points(points, log_weights)
        weights = sum_by_owner(measure.points.searchsorted(points), weights, len(measure.points))
        set_fields(self, points=measure.points, weights=weights, _log_weights=measure.log_weights)

    def __replace__(self, /, **changes: Any) -> Discrete:
        if not changes:
            return self
        check_replace_preserves_weights(self._log_weights, changes)
        return Discrete(**{"points": self.points, "weights": self.weights} | changes)

    @staticmethod
    def _from_batch(batch: Batch) -> Discrete:
        """Create the distribution of the first row of `batch`, which has only point masses."""
        discrete = object.__new__(Discrete)
        discrete._init_from_batch(batch)
        return discrete

    def _init_from_batch(self, batch: Batch) -> None:
        set_fields(
            self, points=batch.points, weights=batch.weights[0], _log_weights=batch.log_weights[0]
        )

    @cached_property
    @override
    def _measure(self) -> Measure:
        return Measure(None, self.points, self._log_weights)

    @override
    def _format_prior_text(self) -> str:
        return f"discrete({format_list(self.points)}, {format_list(self.weights)})"

    @override
    def _describe(self) -> str | None:
        return f"a table of {len(self.points):,} rates" if len(self.points) > 1 else None

    @override
    def _condition(self, k: float, n: float) -> Discrete:
        successes, failures = np.array([[k], [n - k]], dtype=np.float64)
        posterior = self._from_batch(Batch(self._measure, successes, failures))
        if has_underflow(posterior._log_weights):
            return posterior._with_origin(Updated(self, k, n))
        return posterior

    @override
    def _restrict(self, lower: float, upper: float) -> Discrete:
        truncated = self._from_batch(Batch(self._measure.restrict(lower, upper)))
        if has_underflow(truncated._log_weights):
            return truncated._with_prior_text(format_truncation(self, lower, upper))
        return truncated

    @override
    def _compute_log_marginal(self, k: Floats, n: float) -> Floats:
        return compute_point_log_marginal(self._measure, k, n)

    @override
    def _get_part_weights(self) -> Floats:
        return self.weights

    @override
    def _compute_bayes_rows(self, likelihood: Likelihood) -> BayesRows:
        log_likelihoods = likelihood.log(self.points)
        return BayesRows({"p": self.points}, self.weights, self._log_weights, log_likelihoods)


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Grid(Discrete):
    """A `Discrete` that approximates the distribution `exact`, with a note on the error."""

    _exact: Distribution
    _grid_points: Floats  # `points` also has the point masses of `exact`

    def __init__(self, exact: Distribution, points: int | ArrayLike) -> None:
        grid_points = resolve_grid_points(points)
        self._init_from_batch(Batch(discretise_distribution(exact, grid_points)))
        set_fields(self, _exact=exact, _grid_points=grid_points, _provenance=exact._provenance)

    def __replace__(self, /, **changes: Any) -> Discrete:
        """Return a plain `Discrete`, since other points or weights don't approximate `exact`."""
        return Discrete.__replace__(self, **changes)

    def _measure_error(
        self, approximation: Distribution, exact: Distribution, qualifier: str = ""
    ) -> GridError:
        """Compare this grid, or a posterior on it, with `exact`, as `measure_grid_error` does."""
        if not self._exact._batch.smooth:
            return POINT_MASS_GRID_ERROR
        grid_size, grid_range = len(self._grid_points), (self.points[0], self.points[-1])
        return measure_grid_error(approximation, exact, grid_size, grid_range, qualifier)

    @override
    def _diagnose(self) -> list[Diagnostic]:
        return [self._measure_error(self, self._exact).note]

    @override
    def _format_prior_text(self) -> str:
        if not self._exact._has_prior_text():
            return super()._format_prior_text()
        return format_grid(self._exact, self._grid_points)

    @override
    def _describe(self) -> str:
        suffix = f" on a grid of {len(self._grid_points):,}" if self._exact._batch.smooth else ""
        return get_short_name(self._exact) + suffix
