"""Parsing prior text: spellings, errors, limits and fuzzing."""

import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from kofn import InputError
from kofn.core.messages import Option
from tests.support import get_diagnostic, raises_code

FUZZ_SETTINGS = settings(derandomize=True, deadline=None, max_examples=400, database=None)


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("  Beta ( 2 ,\n3 ) ", "beta(2, 3)"),
        ("beta(b=3, a=2)", "beta(2, 3)"),
        ("BETA(MEAN=0.25, N=8)", "beta(2, 6)"),
        ("uniform()", "uniform"),
        ("uniform(hi=.5)", "uniform(0, 0.5)"),
        ("Logit-Normal(−1, 2)", "logitnormal(-1, 2)"),
        ("normal(mu=0.5, sigma=0.1)", "truncnormal(0.5, 0.1)"),
        ("3*point(1/4) + uniform*1", "0.75*point(0.25) + 0.25*uniform"),
        ("jeffreys + uniform", "0.5*jeffreys + 0.5*uniform"),
        (
            "discrete((0.8, 0.2, 0.2))",
            "discrete([0.2, 0.8], [0.6666666666666666, 0.3333333333333333])",
        ),
        ("truncate(uniform, lo=0.2)", "uniform(0.2, 1)"),
        ("posterior(posterior(uniform, 1, 2), 0.5, 1.5)", "beta(2.5, 3)"),
        ("0.5*normal(0.3, 0.01) + 0.5*beta(2, 2)", "0.5*truncnormal(0.3, 0.01) + 0.5*beta(2, 2)"),
        (
            "1*normal(0.4, 0.3) + 1*normal(0.6, 0.3)",
            "0.5*truncnormal(0.4, 0.3) + 0.5*truncnormal(0.6, 0.3)",
        ),
    ],
)
def test_alternative_spellings_give_canonical_text(text, expected_text):
    assert str(kofn.prior(text)) == expected_text


def test_ambiguous_normal_sum_raises_with_both_readings():
    with raises_code("ambiguous-normal-sum") as caught:
        kofn.prior("0.1*normal(0.5,1) + 0.9*normal(0.5,0.035)")
    readings = get_diagnostic(caught.value, "ambiguous-normal-sum").values
    means = [kofn.prior(reading).update(10, 10).mean() for reading in readings]
    assert means == pytest.approx([0.818, 0.871], abs=5e-4)
    assert all(reading in str(caught.value) for reading in readings)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "beta(1, 1",
        "point(p=0.1, p=0.2)",
        "beta(2**9, 1)",
        "beta(true, 1)",
        "0.5",
        "uniform - jeffreys",
        "uniform.__class__",
        "(lambda: uniform)()",
        "discrete([p for p in uniform])",
        pytest.param("point(" + "-" * 10**5 + "1)", id="signs"),
        pytest.param("point(" + "9" * 10**4 + ")", id="digits"),
        pytest.param("1*" * 2000 + "uniform", id="product"),
        pytest.param("uniform" + "*1" * 2000, id="scaled"),
    ],
)
def test_text_outside_the_grammar_raises(text):
    with raises_code("invalid-prior-text"):
        kofn.prior(text)


@pytest.mark.parametrize(
    ("text", "code", "values"),
    [
        ("beta(1)", "invalid-prior-text", ["a"]),
        ("beta(1, 2, 3)", "invalid-prior-text", ["beta(a, b)"]),
        ("triangular(0, 1)", "invalid-prior-text", ["triangular(lo, mode, hi)"]),
        ("beta(1/0, 1)", "invalid-prior-text", [1, 0]),
        ("beta(mean=30%, n=2)", "invalid-prior-text", ["%"]),
        ("__import__('os').getcwd()", "invalid-prior-text", ["'"]),
        ("beta(1e999, 1)", "invalid-type", []),
        ("beta(1j, 1)", "invalid-type", []),
        ("-1*uniform + 2*jeffreys", "out-of-range", [-1]),
        ("uniform(2, 3)", "out-of-range", [2]),
        ("posterior(point(0), 1, 1)", "impossible-data", [1, 1]),
        pytest.param("truncate(" * 60 + "uniform" + ")" * 60, "size-limit", [60, 50], id="deep"),
        pytest.param("+".join(["uniform"] * 1001), "size-limit", [1001, 1000], id="wide"),
        pytest.param("1*uniform+" * 10**6, "size-limit", [10**6, 5000], id="very wide"),
    ],
)
def test_invalid_text_raises_with_the_offending_values(text, code, values):
    with raises_code(code, values=values):
        kofn.prior(text)


@pytest.mark.parametrize(
    ("text", "values"),
    [("betta(1, 1)", ["betta", "beta"]), ("jeffrey", ["jeffrey", "jeffreys"]), ("xyz", ["xyz"])],
)
def test_unknown_family_raises_with_the_closest_name(text, values):
    with raises_code("unknown-family", values=values):
        kofn.prior(text)


def test_error_does_not_spell_an_argument_as_a_command_option():
    with raises_code("out-of-range", values=[-1]) as caught:
        kofn.prior("beta(mean=0.3, n=-1)")
    message = get_diagnostic(caught.value, "out-of-range").message
    assert message.render(Option.to_flag) == message


def test_overlong_text_raises():
    with raises_code("size-limit", values=[50_000_001, 50_000_000]):
        kofn.prior(" " * 50_000_001)


def test_large_priors_round_trip():
    mixture = kofn.Mixture([kofn.Beta(1 + i, 2) for i in range(1000)])
    discrete = kofn.Discrete([i / 20_000 for i in range(20_000)], range(20_000))
    assert kofn.prior(str(mixture)).mean() == pytest.approx(mixture.mean(), rel=1e-12, abs=0)
    assert (kofn.prior(str(discrete)).weights == discrete.weights).all()


def test_deeply_nested_text_round_trips():
    text = "grid(" * 45 + "uniform" + ", 3)" * 45
    assert str(kofn.prior(text)) == text


LIST_POINTS = np.arange(1, 100) / 100
LONG_LIST = ", ".join(map(str, LIST_POINTS))  # long enough to bypass Python's parser


def test_long_lists_are_parsed():
    discrete = kofn.prior(f"discrete([{LONG_LIST}], [{LONG_LIST},])")
    assert (discrete.points.tolist(), discrete.mean()) == (LIST_POINTS.tolist(), approx(199 / 300))
    assert kofn.prior(f"discrete([{LONG_LIST}, 1/1])").mean() == approx(0.505)
    grid = kofn.prior(f"grid(beta(2, 3), [{LONG_LIST}])")
    densities = stats.beta.pdf(LIST_POINTS, 2, 3)
    assert grid.weights == approx(densities / math.fsum(densities))


@pytest.mark.parametrize(
    ("template", "code"),
    [
        ("discrete([{},, 1])", "invalid-prior-text"),
        ("discrete([{}, 1e999])", "invalid-type"),
        ("point([{}])", "invalid-type"),
        ("[{}]*uniform", "invalid-prior-text"),
    ],
)
def test_malformed_or_misplaced_long_list_raises(template, code):
    with raises_code(code):
        kofn.prior(template.format(LONG_LIST))


NUMBERS = st.one_of(
    st.sampled_from(
        ["0", "1", "0.5", "-1", "1e-300", "5e-324", "1e308", "1e-15", "1e12", "[]", "{}"]
    ),
    st.floats(0, 1).map(repr),
    st.floats(1e-6, 1e6).map(repr),
)
LISTS = st.lists(NUMBERS, min_size=1, max_size=3).map(lambda items: f"[{', '.join(items)}]")
FAMILIES = [
    "uniform",
    "beta",
    "normal",
    "logitnormal",
    "triangular",
    "point",
    "discrete",
    "histogram",
]
CALLS = st.builds(
    lambda name, arguments: f"{name}({', '.join(arguments)})",
    st.sampled_from(FAMILIES),
    st.one_of(
        st.lists(NUMBERS, max_size=3),
        st.lists(NUMBERS, min_size=2, max_size=2),
        st.lists(LISTS, max_size=2),
    ),
)
PRIORS = st.recursive(
    CALLS | st.builds("beta(quantiles={{{}: {}, {}: {}}})".format, *[NUMBERS] * 4),
    lambda inner: st.one_of(
        st.builds("{}*{} + {}*{}".format, NUMBERS, inner, NUMBERS, inner),
        st.builds(
            "{}({}, {}, {})".format,
            st.sampled_from(["truncate", "posterior"]),
            inner,
            NUMBERS,
            NUMBERS,
        ),
        st.builds("grid({}, {})".format, inner, LISTS | st.just("7")),
    ),
    max_leaves=3,
)


@FUZZ_SETTINGS
@given(st.text() | st.text("betaunifomrp()[]{},:.*+-/=019e ") | PRIORS)
def test_any_text_gives_a_valid_prior_or_an_input_error(text):
    with suppress(InputError):
        distribution = kofn.prior(text)
        assert 0 <= distribution.mean() <= 1
        assert 0 <= distribution.median() <= 1
        assert math.isfinite(distribution.std())
