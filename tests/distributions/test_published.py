"""Results from books and other packages, against their recomputed values."""

import numpy as np
import pytest

import kofn
from tests.reference.tolerances import load_cases

CASES = {case["id"]: case for case in load_cases("published")}
SOLVERS = {}


def register_solver(*case_ids):
    """Register a function that maps a case's inputs to its recomputed values, in their order."""
    return lambda solver: SOLVERS.update(dict.fromkeys(case_ids, solver))


def make_beta_mixture(rows):
    """Create a mixture from rows of (weight, a, b)."""
    return kofn.Mixture([kofn.Beta(a, b) for _, a, b in rows], [row[0] for row in rows])


@register_solver("albert-sleep-discrete")
def compute_discrete_weights(prior, k, n):
    return [kofn.Discrete(**prior).update(k, n).distribution.weights]


@register_solver("albert-sleep-elicit")
def compute_elicited_shapes(quantiles):
    beta = kofn.Beta.from_quantiles({float(q): p for q, p in quantiles.items()})
    return beta.a, beta.b


@register_solver("albert-sleep-beta")
def compute_beta_posterior(prior, k, n):
    posterior = kofn.Beta(*prior).update(k, n)
    return posterior.prob(above=0.5), posterior.interval(0.9)


@register_solver("albert-sleep-predict")
def compute_discrete_predictive(prior, m):
    return [kofn.Discrete(**prior).predict(m).table()["probability"]]


@register_solver("learnbayes-mixture", "rbest-postmix")
def compute_mixture_weights(prior, k, n):
    return [make_beta_mixture(prior).update(k, n).distribution.weights]


@register_solver("learnbayes-fair-coin")
def compute_point_null(null, alt, p_null, k, n):
    hypotheses = kofn.Point(null), kofn.Beta(*alt)
    mixture = kofn.Mixture(hypotheses, [p_null, 1 - p_null])
    return kofn.bayes_factor(k, n, *hypotheses), mixture.update(k, n).pmf(null)


@register_solver("bda3-placenta-table")
def compute_posterior_quantiles(k, n, prior_mean_and_size):
    posteriors = [kofn.Beta.from_mean(*pair).update(k, n) for pair in prior_mean_and_size]
    return np.transpose([posterior.ppf([0.5, 0.025, 0.975]) for posterior in posteriors])


@register_solver("bda3-placenta-nonconjugate")
def compute_nonconjugate_posterior(k, n, prior):
    prior = kofn.prior(prior)
    return prior.mean(), prior.std(), prior.update(k, n).ppf([0.5, 0.025, 0.975])


@register_solver("bayesrules-michelle")
def compute_beta_moments(prior, k, n):
    posterior = kofn.Beta(*prior).update(k, n)
    return (
        posterior.prior.mode(),
        posterior.prior.std(),
        posterior.mean(),
        posterior.var(),
        posterior.std(),
    )


@register_solver("rbest-mixture-moments")
def compute_mixture_moments(dist):
    return [(make_beta_mixture(dist).mean(), make_beta_mixture(dist).std())]


@register_solver("rbest-mixture-quantiles")
def compute_mixture_quantiles(dist, q):
    return [make_beta_mixture(dist).ppf(q)]


@register_solver("rbest-ess")
def compute_effective_n(prior):
    return [make_beta_mixture(prior).effective_n()]


@register_solver("rbest-pmixdiff")
def compute_difference_probabilities(x, y):
    difference = kofn.compare([kofn.Beta(*y), kofn.Beta(*x)]).difference()
    return difference.sf(0), difference.prob(above=0, below=0.3)


@register_solver("rbest-qmixdiff")
def compute_difference_interval(x, y):
    return [kofn.compare([make_beta_mixture(y), make_beta_mixture(x)]).difference().interval()]


@register_solver("lee-liu-predictive")
def compute_predictive_probability(prior, k, n, n_max, p0, threshold):
    design = kofn.Design(n_max, above=p0, certainty=threshold, prior=kofn.Beta(*prior))
    return design.prior.update(k, n).prob(above=p0), design.interim(k, n)


@register_solver("phase1b-betadiff")
def compute_beta_difference(y, x):
    difference = kofn.compare([kofn.Beta(*x), kofn.Beta(*y)]).difference()
    return difference.cdf(0.4), difference.ppf(0.2)


@register_solver("phase1b-stopping-bounds")
def compute_stopping_bounds(prior, looks, p0, threshold, **stopping_options):
    design = kofn.Design(
        looks[-1],
        above=p0,
        certainty=threshold,
        prior=kofn.Beta(*prior),
        looks=looks,
        **stopping_options,
    )
    counts = [design.boundaries()[name].tolist() for name in ("futility", "success")]
    return *counts, *(list(map(design.interim, column, looks, strict=True)) for column in counts)


@register_solver("jasp-spike-slab")
def compute_spike_and_slab(prior, k, n):
    posterior = kofn.prior(prior).update(k, n)
    spike, slab = posterior.prior.components
    table = posterior.table()
    return np.log(table["likelihood"]), table["posterior"], kofn.bayes_factor(k, n, slab, spike)


@register_solver("kruschke-hdi")
def compute_hdi_ends(priors, k, n):
    return np.transpose([kofn.Beta(*shapes).update(k, n).hdi().intervals[0] for shapes in priors])


@register_solver("robinson-shrinkage")
def compute_shrunken_means(prior, k, n):
    return [kofn.estimate(kofn.Counts(k, n), prior=kofn.Beta(*prior))["mean"]]


@pytest.mark.parametrize("case_id", CASES)
def test_result_matches_published_case(case_id):
    inputs = {key: value for key, value in CASES[case_id]["inputs"].items() if key != "format"}
    for actual, expected in zip(
        SOLVERS[case_id](**inputs), CASES[case_id]["recomputed"].values(), strict=True
    ):
        assert np.asarray(actual) == pytest.approx(expected, rel=1e-9, abs=0)
