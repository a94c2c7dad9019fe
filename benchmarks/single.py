"""One posterior and its summary under the wide coin prior or a Beta, after 60 of 100."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import integrate, optimize, stats

import kofn
from benchmarks.accuracy import make_summary_error
from benchmarks.harness import WIDE_COIN_PRIOR, Benchmark

K, N = 60, 100
WORKLOAD = "One posterior, coin prior"


def summarise_with_kofn() -> tuple[float, ...]:
    posterior = kofn.prior(WIDE_COIN_PRIOR).update(K, N)
    return posterior.mean(), posterior.std(), posterior.median(), *posterior.interval()


def summarise_with_quad() -> tuple[float, ...]:
    def compute_density(p: float) -> float:
        prior = 0.1 * math.exp(-0.5 * (p - 0.5) ** 2)
        prior += 0.9 / 0.035 * math.exp(-0.5 * ((p - 0.5) / 0.035) ** 2)
        return prior * p**K * (1 - p) ** (N - K)

    def integrate_up_to(function: object, upper: float = 1) -> float:
        return integrate.quad(function, 0, upper, epsabs=0, epsrel=1e-10)[0]

    normaliser = integrate_up_to(compute_density)
    mean = integrate_up_to(lambda p: p * compute_density(p)) / normaliser
    sd = math.sqrt(integrate_up_to(lambda p: (p - mean) ** 2 * compute_density(p)) / normaliser)
    quantiles = (
        optimize.brentq(
            lambda p, q=q: integrate_up_to(compute_density, p) / normaliser - q, 0, 1, xtol=1e-11
        )
        for q in (0.5, 0.025, 0.975)
    )
    return mean, sd, *quantiles


def summarise_with_empiricaldist() -> tuple[float, ...]:
    from empiricaldist import Pmf

    grid = np.linspace(0, 1, 1001)
    prior = 0.1 * stats.norm.pdf(grid, 0.5, 1) + 0.9 * stats.norm.pdf(grid, 0.5, 0.035)
    posterior = Pmf(prior * stats.binom.pmf(K, N, grid), grid)
    posterior.normalize()
    return posterior.mean(), posterior.std(), posterior.median(), *posterior.credible_interval(0.95)


def summarise_beta_with_kofn() -> tuple[float, ...]:
    posterior = kofn.Beta(2, 3).update(K, N)
    return posterior.mean(), posterior.std(), posterior.median(), *posterior.interval()


def summarise_beta_with_scipy() -> tuple[float, ...]:
    shapes, beta = (2 + K, 3 + N - K), stats.beta
    return (
        beta.mean(*shapes),
        beta.std(*shapes),
        beta.median(*shapes),
        *beta.interval(0.95, *shapes),
    )


def make_benchmarks() -> Iterator[Benchmark]:
    compute_error = make_summary_error(WIDE_COIN_PRIOR, [K], [N])
    yield Benchmark(
        WORKLOAD,
        "`quad` + `brentq`",
        summarise_with_kofn,
        summarise_with_quad,
        compute_error,
        required_ratio=2,
        target_ratio=5,
    )
    yield Benchmark(
        WORKLOAD,
        "empiricaldist, 1,001 points",
        summarise_with_kofn,
        summarise_with_empiricaldist,
        compute_error,
    )
    jobs, compute_error = (
        (summarise_beta_with_kofn, summarise_beta_with_scipy),
        make_summary_error("beta(2, 3)", [K], [N]),
    )
    yield Benchmark(
        "One posterior, Beta prior",
        "`scipy.stats.beta`",
        *jobs,
        compute_error,
        required_ratio=0.3,
        target_ratio=1,
    )
