"""`Updates`: the posteriors of several samples under several priors."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from kofn.core.diagnostics import Diagnostic
from kofn.core.limits import check_work
from kofn.distributions.base import Distribution, Posterior
from kofn.distributions.diagnostics import diagnose_posteriors
from kofn.distributions.likelihood import Likelihood
from kofn.engine.summary_options import Bounds
from kofn.engine.verdicts import Verdicts, compute_rate_verdicts
from kofn.inference.evidence import exponentiate_log_ratio

_POSTERIOR_COST = 0.02  # seconds to summarise and draw each posterior, as they are not batched
_PIECE_COST = 1e-4  # seconds for each density piece of each posterior


class Updates(NamedTuple):
    """For each sample, its posterior under each prior.

    Attributes:
        rows: The posteriors, indexed by sample and then by prior.
        sequential: Whether each sample updates the previous sample's posteriors.
        is_prior_explicit: Whether the user chose the priors. The default one gives no verdict by
            itself.
    """

    rows: Sequence[Sequence[Posterior]]
    sequential: bool = False
    is_prior_explicit: bool = True

    @classmethod
    def from_samples(
        cls,
        samples: Sequence[tuple[int, int]],
        priors: Sequence[Distribution],
        *,
        sequential: bool = False,
        is_prior_explicit: bool = True,
    ) -> Self:
        """Update each of `priors` with each (k, n) in `samples`."""
        _check_update_work(len(samples), priors)
        rows: list[list[Posterior]] = []
        for k, n in samples:
            row_priors = rows[-1] if sequential and rows else priors
            rows.append([prior.update(k, n) for prior in row_priors])
        return cls(rows, sequential, is_prior_explicit)

    @property
    def priors(self) -> list[Distribution]:
        """The priors of the first sample."""
        return [posterior.prior for posterior in self.rows[0]]

    @property
    def posteriors(self) -> list[Posterior]:
        """All the posteriors, row by row."""
        return [posterior for row in self.rows for posterior in row]

    @property
    def totals(self) -> list[Likelihood]:
        """The data of each row: its sample, plus the earlier ones if `sequential`."""
        samples = [row[0].likelihood for row in self.rows]
        if not self.sequential:
            return samples
        return list(accumulate(samples, _add_samples))

    def to_cumulative(self) -> Updates:
        """Return the same posteriors, each as one update of its initial prior with its `totals`."""
        if not self.sequential:
            return self
        samples = [(total.k, total.n) for total in self.totals]
        return self.from_samples(samples, self.priors, is_prior_explicit=self.is_prior_explicit)

    def compute_bayes_factors(self, reference_index: int = 0) -> list[float]:
        """Return the Bayes factor of each posterior's prior against the one at `reference_index`.

        Each uses the `totals` of its row. The order is that of `posteriors`.
        """
        factors, log_evidence = [], [0.0] * len(self.priors)
        for row in self.rows:
            for index, posterior in enumerate(row):
                earlier = log_evidence[index] if self.sequential else 0.0
                log_evidence[index] = posterior.log_evidence + earlier
            reference = log_evidence[reference_index]
            factors += [exponentiate_log_ratio(value - reference) for value in log_evidence]
        return factors

    def compute_verdicts(self, bounds: Bounds, certainty: float) -> Verdicts:
        """Return each posterior's verdict on a rate within `bounds`."""
        posteriors = self.posteriors
        k, n = np.transpose([(posterior._total_k, posterior._total_n) for posterior in posteriors])
        prob = [posterior._compute_probability(bounds) for posterior in posteriors]
        return compute_rate_verdicts(
            prob, k, n, bounds, certainty, is_prior_explicit=self.is_prior_explicit
        )


def diagnose_updates(updates: Updates) -> list[Diagnostic]:
    """Return the inherited notes, the prior conflicts, and the largest error of each grid."""
    posteriors = tested = updates.posteriors
    if updates.sequential and any(posterior.likelihood.n == 1 for posterior in posteriors):
        # A single trial can hardly conflict with a prior, so their total is tested instead.
        total = updates.totals[-1]
        tested = [posterior for posterior in posteriors if posterior.likelihood.n > 1]
        tested += [prior.update(total.k, total.n) for prior in updates.priors]
    inherited = [note for posterior in posteriors for note in posterior._provenance.diagnostics]
    return [*inherited, *diagnose_posteriors(tested, posteriors)]


def _add_samples(first: Likelihood, second: Likelihood) -> Likelihood:
    return Likelihood(first.k + second.k, first.n + second.n)


def _check_update_work(sample_count: int, priors: Sequence[Distribution]) -> None:
    """Raise `InputError` if several posteriors would exceed the work budget. One never does."""
    posterior_count = sample_count * len(priors)
    alternative = "or put the samples in a file for estimate."
    advice = f"Sum adjacent samples, {alternative}"
    check_work(
        "The updates", posterior_count, "posteriors", unit_cost=_POSTERIOR_COST, advice=advice
    )
    if posterior_count > 1:
        piece_count = sample_count * sum(prior._measure.estimate_cost() for prior in priors)
        advice = f"Use a coarser prior, {alternative}"
        check_work(
            "The updates", piece_count, "density pieces", unit_cost=_PIECE_COST, advice=advice
        )
