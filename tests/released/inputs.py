"""The prior texts, table and explorer queries that `record.py` evaluates for a new release."""

from urllib.parse import urlencode

_PRIORS = [
    "uniform",
    "uniform(0.6, 0.63)",
    "jeffreys",
    "beta(15.3, 76.54)",
    "beta(mean=0.3, n=20)",
    "beta(mean=0.3, sd=0.1)",
    "beta(mode=0.8, n=20)",
    "beta(mode=0.8, quantiles={0.05: 0.6})",
    "beta(quantiles={0.5: 0.3, 0.9: 0.5})",
    "truncnormal(0.48, 0.1467)",
    "normal(0.2, 0.3)",
    "logitnormal(-0.39, 1.105)",
    "triangular(0.03, 0.48, 0.83)",
    "point(1/3)",
    "discrete([0.2, 0.5, 0.9])",
    "discrete([0.3, 0.4, 0.5, 0.6, 0.7, 0.8], [1, 1, 2, 2, 1, 1])",
    "histogram([0, 0.42, 0.54, 0.85], [1, 4, 2])",
    "0.8*beta(11, 32) + 0.2*uniform",
    "0.5*point(0.5) + 0.5*uniform",
    "3*triangular(0, 0.2, 1) + 1*logitnormal(1, 0.5)",
    "truncate(beta(2, 2), hi=0.5)",
    "truncate(0.1*normal(0.5, 1) + 0.9*normal(0.5, 0.035))",
    "truncate(0.5*(0.5*point(0.5) + 0.5*uniform) + 0.5*jeffreys, 0.2, 0.9)",
    "grid(beta(2, 3), 11)",
    "grid(beta(2, 2), 99, 0.01, 0.99)",
    "grid(uniform, [0.1, 0.5, 0.7])",
]
PRIOR_TEXTS = [
    *_PRIORS,
    *(f"posterior({text}, 3, 7)" for text in _PRIORS),
    "BETA( 5e-1 , 1e3 )",
    "posterior(logitnormal(0, 1), 5.5, 14)",
    "posterior(truncnormal(0.5, 0.2), 3, 1e9)",
]

TABLE = {
    "lot": ["Müller 7", "品種", "007", "=SUM(A1:A2)", "+N", "-5 °C", "@lab", 'a, "b"', "1e3"],
    "k": [45, 3, 7, 19, 0, 11, 250, 1, 600],
    "n": [50, 9, 7, 40, 12, 13, 1000, 2, 1100],
}

_COIN_FIELDS = {"k": 10, "n": 10, "prior": "mixture", "interval": "hdi", "grid": "0.01:0.99:0.01"}
_TEXT_FIELDS = {"k": 5, "n": 6, "prior": "text", "text": "0.3*jeffreys + 0.7*triangular(0, 0.2, 1)"}
QUERIES = [
    "",
    "k=7&n=10&a=10&b=10",
    "k=0&n=0&a=2&b=5&level=0.5",
    "k=3&n=1e9&side=below&threshold=5e-9",
    "k=1%2C200&n=1e4&a=0.5&b=0.5&level=99%25&side=at_most&threshold=12%25",
    "k=12&n=20&prior=table&side=above",
    "k=3&n=8&prior=table&p2=&p7=0.1&w7=8&w1=0&side=at_least&method=grid&grid=3",
    "k=4&n=30&prior=mixture&centre=0.2&narrow=0.05&weight=30%25",
    "k=20&n=60&prior=text&side=below",
    urlencode(_COIN_FIELDS),
    urlencode(_COIN_FIELDS | {"method": "grid"}),
    urlencode(_COIN_FIELDS | {"wide": 0.1, "pin": urlencode(_COIN_FIELDS)}),
    urlencode({"prior": "text", "text": "beta(mode=0.8,\r\nn=20)", "pin": urlencode(_TEXT_FIELDS)}),
]
