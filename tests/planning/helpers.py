"""Priors and reference decisions that the planning tests share."""

import kofn

PRIORS = [
    "uniform",
    "beta(0.5, 3)",
    "0.8*beta(11, 32) + 0.2*uniform",
    "0.5*point(0.3) + 0.5*uniform",
    "0.2*point(0) + 0.1*point(1) + 0.7*jeffreys",
    "0.4*point(0.3) + 0.3*point(0.4) + 0.3*point(0.7)",
    "triangular(0.1, 0.2, 0.9)",
]


def build_report_text(report):
    return " ".join(report.build_sentences(report.units))


def is_success_by_compare(design, baseline_k, k):
    """Return whether `compare` accepts the arm after these successes in a two-arm `design`."""
    baseline = design.baseline_prior.update(baseline_k, design.baseline_n)
    comparison = kofn.compare([baseline, design.prior.update(k, design.n)])
    contrast = comparison.lift() if design.relative else comparison.difference()
    return contrast.prob(above=design.above, below=design.below) >= design.certainty - 1e-12
