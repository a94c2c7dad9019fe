"""Comparing arms, shrinking many groups, and planning two arms."""

from collections.abc import Iterator

import numpy as np
from scipy import integrate, optimize, special, stats

import kofn
from benchmarks.harness import Benchmark


def make_comparison_benchmark(
    arm_count: int, required_ratio: float, target_ratio: float, *, whole_table: bool = False
) -> Benchmark:
    from bayesian_testing.experiments import BinaryDataTest

    rng = np.random.default_rng(arm_count)
    n = rng.integers(2000, 3000, arm_count)
    k = rng.binomial(n, 0.1)

    def run_kofn() -> np.ndarray:
        flat_prior = kofn.Uniform()
        result = kofn.compare([flat_prior.update(*pair) for pair in zip(k, n, strict=True)])
        if whole_table:
            result.table()
        return np.array([list(result.prob_best.values()), list(result.expected_loss.values())])

    def run_peer() -> np.ndarray:
        test = BinaryDataTest()
        for arm in range(arm_count):
            test.add_variant_data_agg(str(arm), int(n[arm]), int(k[arm]), a_prior=1, b_prior=1)
        return np.transpose(
            [(row["prob_being_best"], row["expected_loss"]) for row in test.evaluate()]
        )

    rates, posteriors = np.linspace(0.04, 0.18, 20_001)[:, None], stats.beta(k + 1, n - k + 1)
    cdfs = posteriors.cdf(rates)
    expected_prob_best = integrate.simpson(
        posteriors.pdf(rates) / cdfs * cdfs.prod(axis=1)[:, None], rates[:, 0], axis=0
    )
    return Benchmark(
        f"{'The whole comparison table' if whole_table else 'P(best) and loss'}, {arm_count} arms",
        "bayesian-testing",
        run_kofn,
        run_peer,
        lambda result: np.abs(result[0] - expected_prob_best).max(),
        required_ratio,
        target_ratio,
    )


def make_shrinkage_benchmark() -> Benchmark:
    rng = np.random.default_rng(3)
    n = np.ceil(rng.lognormal(np.log(200), 1.5, 100_000)).astype(np.int64)
    k = rng.binomial(n, rng.beta(6, 30, len(n)))

    def run_peer() -> tuple[np.ndarray, ...]:
        def compute_negative_log_likelihood(log_shapes: np.ndarray) -> float:
            a, b = np.exp(log_shapes)
            return -(special.betaln(k + a, n - k + b) - special.betaln(a, b)).mean()

        a, b = np.exp(
            optimize.minimize(compute_negative_log_likelihood, np.zeros(2), method="L-BFGS-B").x
        )
        posterior = stats.beta(k + a, n - k + b)
        return posterior.mean(), posterior.std(), posterior.median(), *posterior.interval(0.95)

    return Benchmark(
        "`shrink`, 100,000 groups",
        "scipy best fit + `beta.ppf`",
        lambda: kofn.shrink(kofn.Counts(k, n)),
        run_peer,
        required_ratio=3,
        target_ratio=10,
    )


def make_design_benchmark() -> Benchmark:
    n, flat_prior = 100, kofn.Uniform()
    pairs = np.random.default_rng(6).integers(0, n + 1, (200, 2))

    def compare_every_pair() -> list[bool]:
        arms = ([flat_prior.update(k, n) for k in pair] for pair in pairs)
        return [kofn.compare(arm_pair).difference().sf(0) >= 0.95 for arm_pair in arms]

    return Benchmark(
        f"Two-arm characteristics, {n} against {n}",
        f"`compare` for every pair of counts, timed on {len(pairs)}",
        lambda: kofn.TwoArmDesign(n).characteristics(0.25, 0.4),
        compare_every_pair,
        required_ratio=200,
        target_ratio=1000,
        peer_fraction=len(pairs) / (n + 1) ** 2,
    )


def make_benchmarks() -> Iterator[Benchmark]:
    yield make_comparison_benchmark(2, required_ratio=3, target_ratio=10)
    yield make_comparison_benchmark(10, required_ratio=6, target_ratio=25)
    for arm_count, required_ratio in ((2, 0.5), (10, 1), (100, 1)):
        yield make_comparison_benchmark(arm_count, required_ratio, target_ratio=2, whole_table=True)
    yield make_shrinkage_benchmark()
    yield make_design_benchmark()
