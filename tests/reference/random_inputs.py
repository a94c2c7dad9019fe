"""Random prior text and samples, for every family and from ordinary to extreme.

`rng` is a `random.Random`. `tier` is "ordinary" (moderate priors, up to 1e4 trials), "large"
(extreme priors, from 1e5 trials) or "hard" (extreme priors, which the data often contradict).
"""

import math

SIMPLE_SMOOTH_FAMILIES = ("beta", "uniform", "normal", "logitnormal", "triangular")
FAMILIES = (
    *SIMPLE_SMOOTH_FAMILIES,
    "discrete",
    "histogram",
    "truncate",
    "mixture",
    "spike and slab",
    "truncated normal sum",
)
TIERS = ("ordinary", "large", "hard")


def draw_log_uniform(rng, lower, upper):
    """Draw a number whose logarithm is uniform, rounded to four significant digits."""
    return float(f"{math.exp(rng.uniform(math.log(lower), math.log(upper))):.4g}")


def draw_rates(rng, tier, count):
    """Draw distinct sorted rates. Outside the ordinary tier, they may all be near 0 or near 1."""
    rates = set()
    region = "middle" if tier == "ordinary" else rng.choice(["middle", "middle", "low", "high"])
    while len(rates) < count:
        small = draw_log_uniform(rng, 1e-9, 0.1)
        rates.add({"middle": rng.randint(0, 100) / 100, "low": small, "high": 1 - small}[region])
    return sorted(rates)


def draw_weights(rng, tier, count):
    """Draw unnormalised weights. In the hard tier, one may be tiny or 0."""
    weights = [draw_log_uniform(rng, 0.05, 5) for _ in range(count)]
    if tier == "hard" and rng.random() < 0.3:
        weights[rng.randrange(count)] = rng.choice([0, 1e-8, 1e-30, 1e-200]) if count > 1 else 1
    return weights


def draw_component_text(rng, tier):
    """Draw the text of a normalised smooth prior, for use in a mixture."""
    text = draw_prior_text(rng, rng.choice(SIMPLE_SMOOTH_FAMILIES), tier)
    return f"trunc{text}" if text.startswith("normal") else text


def draw_prior_text(rng, family, tier):
    """Draw the text of a prior from one of `FAMILIES`."""
    is_extreme = tier != "ordinary"
    count = rng.randint(2, 5)
    match family:
        case "beta":
            limits = rng.choice([(0.005, 3), (0.5, 1e4), (1e3, 1e11)]) if is_extreme else (0.3, 300)
            return f"beta({draw_log_uniform(rng, *limits)}, {draw_log_uniform(rng, *limits)})"
        case "uniform":
            lower, upper = draw_rates(rng, tier, 2)
            return f"uniform({lower}, {upper})"
        case "normal":
            mean = rng.choice([draw_rates(rng, tier, 1)[0], round(rng.uniform(-0.3, 1.3), 2)])
            return f"normal({mean}, {draw_log_uniform(rng, 1e-7 if is_extreme else 0.02, 2)})"
        case "logitnormal":
            mean = round(rng.gauss(0, 8 if is_extreme else 1.5), 2)
            sd_limits = (1e-6, 10) if is_extreme else (0.1, 2)
            return f"logitnormal({mean}, {draw_log_uniform(rng, *sd_limits)})"
        case "triangular":
            lower, mode, upper = draw_rates(rng, tier, 3)
            return f"triangular({lower}, {rng.choice([lower, mode, mode, mode, upper])}, {upper})"
        case "discrete":
            points = draw_rates(rng, tier, count + 1)
            return f"discrete({points}, {draw_weights(rng, tier, count + 1)})"
        case "histogram":
            edges = draw_rates(rng, tier, count + 1)
            return f"histogram({edges}, {draw_weights(rng, tier, count)})"
        case "truncate":
            inner = draw_prior_text(rng, rng.choice(["beta", "normal", "logitnormal"]), tier)
            lower, upper = draw_rates(rng, tier, 2)
            return f"truncate({inner}, {lower}, {upper})"
        case "mixture":
            weights = draw_weights(rng, tier, count)
            return " + ".join(f"{weight}*{draw_component_text(rng, tier)}" for weight in weights)
        case "spike and slab":
            (point,) = draw_rates(rng, tier, 1)
            point_weight, slab_weight = draw_weights(rng, tier, 2)
            return f"{point_weight}*point({point}) + {slab_weight}*{draw_component_text(rng, tier)}"
        case "truncated normal sum":
            weights = draw_weights(rng, tier, 2)
            terms = (f"{weight}*{draw_prior_text(rng, 'normal', tier)}" for weight in weights)
            return f"truncate({' + '.join(terms)})"
    raise ValueError(f"Unknown family {family!r}.")


def draw_counts(rng, tier, plausible_rate, max_trials=1e12):
    """Draw successes and trials, near `plausible_rate` or, mostly in the hard tier, any rate."""
    limits = {"ordinary": (1, 1e4), "large": (1e5, max_trials), "hard": (1, max_trials)}[tier]
    n = 0 if rng.random() < 0.05 else int(draw_log_uniform(rng, *limits))
    rate = plausible_rate
    if rng.random() < (0.6 if tier == "hard" else 0.2):
        (rate,) = draw_rates(rng, tier, 1)
    k = round(rng.gauss(n * rate, math.sqrt(n * rate * (1 - rate))))
    if rng.random() < 0.15:
        k = rng.choice([0, 1, n - 1, n])
    return min(max(k, 0), n), n
