"""Many rows through `estimate`."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, stats

import kofn
from benchmarks.accuracy import make_hdi_error, make_summary_error
from benchmarks.harness import WIDE_COIN_PRIOR, Benchmark

SUMMARY_COLUMNS = ("mean", "sd", "median", "lower", "upper")
ORACLE_ROW_COUNT = 12  # rows that the oracle checks
PEER_HDI_ROW_COUNT = 300  # the peer works row by row, and is too slow for all


def make_repeating_counts(row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return k and n, with n lognormal with median 50, so that many pairs repeat."""
    rng = np.random.default_rng(1)
    n = np.ceil(rng.lognormal(np.log(50), 1, row_count)).astype(np.int64)
    return rng.binomial(n, rng.beta(2, 5, row_count)), n


def make_distinct_counts(row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return distinct pairs of k and n, with n from 100 to ten million."""
    rng = np.random.default_rng(2)
    n = (10 ** rng.uniform(2, 7, 2 * row_count)).astype(np.int64)
    k = rng.binomial(n, rng.random(len(n)))
    unique_indices = np.sort(np.unique(k * 10**8 + n, return_index=True)[1])[:row_count]
    return k[unique_indices], n[unique_indices]


def summarise_with_kofn(
    k: np.ndarray, n: np.ndarray, prior: str, *, hdi: bool = False
) -> list[np.ndarray]:
    table = kofn.estimate(kofn.Counts(k, n), prior=prior, hdi=hdi)
    return [table[name] for name in (SUMMARY_COLUMNS[3:] if hdi else SUMMARY_COLUMNS)]


def summarise_with_scipy(k: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, ...]:
    posterior = stats.beta(k + 2, n - k + 2)
    return posterior.mean(), posterior.std(), posterior.median(), *posterior.interval(0.95)


def find_hdis_with_scipy(k: np.ndarray, n: np.ndarray) -> np.ndarray:
    def find_shortest_interval(a: int, b: int) -> np.ndarray:
        def compute_interval(tail: float) -> np.ndarray:
            return stats.beta.ppf([tail, tail + 0.95], a, b)

        solver_options = {"bounds": (0, 0.05), "method": "bounded", "options": {"xatol": 1e-10}}
        return compute_interval(
            optimize.minimize_scalar(
                lambda tail: np.ptp(compute_interval(tail)), **solver_options
            ).x
        )

    return np.transpose(list(map(find_shortest_interval, k + 2, n - k + 2, strict=True)))


def summarise_with_grid(k: np.ndarray, n: np.ndarray) -> np.ndarray:
    grid = (np.arange(1000) + 0.5) / 1000
    prior = 0.1 * stats.norm.pdf(grid, 0.5, 1) + 0.9 * stats.norm.pdf(grid, 0.5, 0.035)
    logs, counts = np.log([grid, 1 - grid, prior]), np.transpose([k, n - k, np.ones(len(k))])
    chunk_summaries = []
    for chunk in np.array_split(counts, len(k) // 200):
        weights = chunk @ logs
        weights = np.exp(weights - weights.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        mean, cdf = weights @ grid, weights.cumsum(axis=1)
        quantiles = (grid[(cdf >= q).argmax(axis=1)] for q in (0.5, 0.025, 0.975))
        chunk_summaries.append([mean, np.sqrt(np.abs(weights @ grid**2 - mean**2)), *quantiles])
    return np.concatenate(chunk_summaries, axis=1)


def make_beta_benchmark(
    name: str, k: np.ndarray, n: np.ndarray, required_ratio: float, target_ratio: float
) -> Benchmark:
    return Benchmark(
        f"1M rows, Beta prior, {name}",
        "`scipy.stats.beta`",
        lambda: summarise_with_kofn(k, n, "beta(2,2)"),
        lambda: summarise_with_scipy(k, n),
        make_summary_error("beta(2,2)", k[:ORACLE_ROW_COUNT], n[:ORACLE_ROW_COUNT]),
        required_ratio,
        target_ratio,
    )


def make_benchmarks() -> Iterator[Benchmark]:
    yield make_beta_benchmark(
        "median n 50", *make_repeating_counts(10**6), required_ratio=30, target_ratio=100
    )
    k, n = make_distinct_counts(10**6)
    yield make_beta_benchmark("all distinct", k, n, required_ratio=30, target_ratio=100)
    yield Benchmark(
        "The same, HDI",
        f"`minimize_scalar`, timed on {PEER_HDI_ROW_COUNT} rows",
        lambda: summarise_with_kofn(k, n, "beta(2,2)", hdi=True),
        lambda: find_hdis_with_scipy(k[:PEER_HDI_ROW_COUNT], n[:PEER_HDI_ROW_COUNT]),
        make_hdi_error("beta(2,2)", k[:3], n[:3]),
        required_ratio=400,
        peer_fraction=PEER_HDI_ROW_COUNT / len(k),
    )
    coin_counts = make_distinct_counts(10**5)
    yield Benchmark(
        "100,000 distinct rows, coin prior",
        "1,000-point log grid",
        lambda: summarise_with_kofn(*coin_counts, WIDE_COIN_PRIOR),
        lambda: summarise_with_grid(*coin_counts),
        make_summary_error(
            WIDE_COIN_PRIOR, coin_counts[0][:ORACLE_ROW_COUNT], coin_counts[1][:ORACLE_ROW_COUNT]
        ),
        required_ratio=3,
        target_ratio=10,
    )
