"""Compare kofn with the oracle on randomly drawn cases. `make test-oracle` runs this."""

import argparse
import itertools
import random
import sys
from contextlib import suppress
from multiprocessing import Pool

import kofn
from tests.reference import oracle, tolerances
from tests.reference.random_inputs import FAMILIES, TIERS, draw_counts, draw_prior_text

VAGUE_PRIORS = ["uniform", "jeffreys", "beta(0.01, 0.01)", "0.5*beta(2,9) + 0.5*uniform"]


def make_posteriors(text, k, n):
    """Return a label, kofn's posterior and the oracle's posterior."""
    exact = oracle.Posterior(text, k, n)
    return f"{text!r} {k}/{n}", kofn.prior(text).update(k, n), exact


def draw_posteriors(rng, max_trials=1e12):
    """Return `make_posteriors` for a random prior and a sample that is possible under it."""
    while True:
        tier = rng.choice(TIERS)
        text = draw_prior_text(rng, rng.choice(FAMILIES), tier)
        prior = kofn.prior(text)
        k, n = draw_counts(rng, tier, prior.ppf(rng.random()), max_trials)
        with suppress(oracle.ImpossibleDataError):
            return make_posteriors(text, k, n)


def make_case(exact, threshold):
    """Return the summaries of the oracle's posterior as floats, like a line of posteriors.jsonl."""
    summary = oracle.summarise_posterior(exact, threshold)
    quantiles = {level: float(value) for level, value in summary.pop("quantiles").items()}
    return {name: float(value) for name, value in summary.items()} | {"quantiles": quantiles}


def check_posterior(seed):
    """Draw a posterior, and return its label and the ratios of its errors to their tolerances."""
    rng = random.Random(seed)
    label, posterior, exact = draw_posteriors(rng)
    threshold = float(exact.mean + exact.sd * rng.choice([-1.1, 0.3, 2, 6, 20]))
    threshold = min(max(threshold, 0.0), 1.0)
    if posterior.pmf(threshold):  # kofn snaps it to the point mass, and the oracle doesn't
        threshold = posterior.mode()
    case = make_case(exact, threshold)
    if rng.random() < 0.3:
        with suppress(ValueError):  # there are point masses, or the region is not unique
            case["hdi95"] = [tuple(map(float, interval)) for interval in exact.hdi()]
    return label, tolerances.compute_posterior_errors(posterior, case)


def check_comparison(seed):
    """Draw two arms, and return their label and the ratios of the errors to their tolerances."""
    rng = random.Random(seed)
    label_a, a, exact_a = draw_posteriors(rng, max_trials=1e9)
    label_b, b, exact_b = draw_posteriors(rng, max_trials=1e9)
    # Independent arms rarely overlap or tie, and those are the harder cases.
    if rng.random() < 0.5:
        text = rng.choice(VAGUE_PRIORS)
        k, n = draw_counts(rng, rng.choice(TIERS), a.ppf(rng.random()), max_trials=1e9)
        label_b, b, exact_b = make_posteriors(text, k, n)
    if rng.random() < 0.15:
        text = draw_prior_text(rng, "spike and slab", "ordinary")
        mode = kofn.prior(text).mode()
        label_a, a, exact_a = make_posteriors(text, *draw_counts(rng, "ordinary", mode))
        label_b, b, exact_b = make_posteriors(text, *draw_counts(rng, "ordinary", mode))
    prob_greater, loss = map(float, oracle.compare_posteriors(exact_a, exact_b))
    atom_pairs = itertools.product(exact_a.joint.atoms, exact_b.joint.atoms)
    tied_mass = sum(mass_a * mass_b for (p_a, mass_a), (p_b, mass_b) in atom_pairs if p_a == p_b)
    prob_tie = float(tied_mass / exact_a.total_mass / exact_b.total_mass)
    case = {"prob_b_greater": prob_greater, "expected_loss_b": loss, "prob_tie": prob_tie}
    errors = tolerances.compute_comparison_errors(kofn.compare([a, b]), case)
    return f"{label_a} against {label_b}", errors


def run_job(job):
    """Return the seed, label and error ratios of a (check, seed) job. An exception is a failure."""
    check, seed = job
    try:
        return seed, *check(seed)
    except (kofn.InputError, kofn.AccuracyError) as error:
        return seed, repr(error), {"exception": float("inf")}


def format_ratios(ratios):
    return ", ".join(f"{name} {ratio:.2g}" for name, ratio in ratios.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posteriors", type=int, default=600)
    parser.add_argument("--comparisons", type=int, default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    options = parser.parse_args()
    jobs = [(check_posterior, options.seed + index) for index in range(options.posteriors)]
    jobs += [(check_comparison, options.seed + index) for index in range(options.comparisons)]
    max_ratios, failure_count = {}, 0
    with Pool() as pool:
        for seed, label, ratios in pool.imap_unordered(run_job, jobs, chunksize=4):
            for name, ratio in ratios.items():
                max_ratios[name] = max(ratio, max_ratios.get(name, 0))
            if failures := tolerances.find_tolerance_failures(ratios):
                failure_count += 1
                print(f"seed {seed}: {label}: {format_ratios(failures)}")
    print(f"Worst error over its tolerance: {format_ratios(max_ratios)}")
    print(f"{len(jobs) - failure_count} passed, {failure_count} failed, from seed {options.seed}")
    return bool(failure_count)


if __name__ == "__main__":
    sys.exit(main())
