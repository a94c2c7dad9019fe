import asyncio
import csv
import mimetypes
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kofn.web.app import create_app
from kofn.web.fields import DEFAULT_FIELDS


@pytest.mark.parametrize(
    ("fields", "field", "code"),
    [
        ({"k": "11"}, "k", "successes-exceed-trials"),
        ({"n": "2e12"}, "n", "out-of-range"),
        ({"b": "0"}, "b", "out-of-range"),
        ({"prior": "cauchy"}, "prior", "invalid-choice"),
        ({"prior": "table", "p2": "40"}, "p2", "out-of-range"),
        ({"prior": "table", "w3": "-1"}, "w3", "out-of-range"),
        ({"prior": "table"} | {f"p{row}": "" for row in range(1, 7)}, "prior", "invalid-prior"),
        ({"prior": "mixture", "wide": ""}, "wide", "missing-option"),
        ({"prior": "text", "text": "betta(1, 2)"}, "text", "unknown-family"),
        ({"prior": "text", "text": "point(0)"}, "text", "impossible-data"),
        ({"prior": "text", "text": "Grid(uniform, points=1/1e-6)"}, "text", "size-limit"),
        ({"prior": "text", "text": "grid(uniform,6e3)+grid(uniform,6e3)"}, "text", "size-limit"),
        ({"prior": "text", "text": "grid(" * 40 + "uniform" + ",9)" * 40}, "text", "size-limit"),
        ({"method": "grid", "grid": "0:1:1e-6"}, "grid", "size-limit"),
        ({"k": " "}, "k", "missing-option"),
        ({"prior": "text", "text": ""}, "text", "missing-option"),
        ({"method": "grid", "grid": ""}, "grid", "missing-option"),
        ({"level": "1"}, "level", "out-of-range"),
        ({"side": "below", "threshold": "2"}, "threshold", "out-of-range"),
        ({"pin": "k=12"}, "pin", "successes-exceed-trials"),
    ],
)
def test_invalid_value_is_attributed_to_its_field(client, fields, field, code):
    response = client.get("view", params=fields)
    assert response.status_code == 422
    assert response.json()["fields"][0] == field
    assert [diagnostic["code"] for diagnostic in response.json()["diagnostics"]] == [code]


def test_notes_carry_their_codes(client):
    view = client.get("view", params={"k": "0", "n": "30", "a": "90", "b": "10"}).json()
    assert 'data-code="prior-conflict"' in view["parts"]["notes"]


def test_hidden_fields_are_not_parsed(client):
    response = client.get("view", params={"text": "?", "grid": "?", "threshold": "?", "p1": "?"})
    assert "about 0.667" in response.json()["description"]


@pytest.mark.parametrize(("image_format", "signature"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_figure_downloads_in_each_format(client, image_format, signature):
    assert client.get(f"figure.{image_format}").content.startswith(signature)


def test_shape_accepts_thousands_separator(client):
    assert "beta(1207, 4)" in client.get("view", params={"a": "1,200"}).json()["parts"]["details"]


def test_discrete_prior_is_not_labelled_as_grid(client):
    view = client.get("view", params={"prior": "table", "method": "grid", "grid": "3"}).json()
    assert "grid of 3" not in view["figure"]


def test_long_bayes_table_shows_probable_rows_and_downloads_all(client):
    fields = {"k": "7000", "n": "10000", "method": "grid", "grid": "2001"}
    details = client.get("view", params=fields).json()["parts"]["details"]
    rates = [float(cell) for cell in re.findall(r"<tr><td[^>]*>([\d.]+)</td>", details)]
    assert 0.67 < min(rates) < 0.69 < 0.71 < max(rates) < 0.73  # the sd is 0.0046
    assert "Save as" not in details
    rows = list(csv.DictReader(client.get("bayes-table.csv", params=fields).text.splitlines()))
    assert len(rows) == 2001
    assert sum(float(row["posterior"]) for row in rows) == pytest.approx(1)


def test_script_media_type_ignores_system_table(monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    asgi_client = httpx2.AsyncClient(transport=httpx2.ASGITransport(create_app({})))
    request = asgi_client.get("http://127.0.0.1/static/explorer.js")
    with ThreadPoolExecutor() as pool:  # the browser's event loop may be running in this thread
        response = pool.submit(asyncio.run, request).result()
    assert response.headers["content-type"].startswith("text/javascript")


def test_invalid_requests_are_rejected(client):
    assert client.get("", headers={"Host": "kofn.example"}).status_code == 400
    assert client.get("view", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert client.get("", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200
    assert client.get("view", params={"text": "x" * 40_000}).status_code == 414
    assert client.request("GET", "view", content=b"body").status_code == 413
    assert client.get("static/%2e%2e/app.py").status_code == 404
    assert client.get("figure.exe").status_code == 404
    assert client.get("").headers["Content-Security-Policy"].startswith("default-src 'none'")


RATES = st.sampled_from(["0", "1e-300", "1e-9", "3%", "0.5", "0.999999999999", "1"])
SIZES = st.sampled_from(["1e-300", "1e-9", "0.01", "0.5", "1", "30", "1e9", "1e300"])
FAMILIES = st.one_of(
    st.builds("beta({}, {})".format, SIZES, SIZES),
    st.builds("logitnormal(-{}, {})".format, SIZES, SIZES),
    st.builds("truncnormal({}, {})".format, RATES, SIZES),
    st.builds("uniform({}, {})".format, RATES, RATES),
    st.builds("point({})".format, RATES),
)
COUNTS = st.lists(st.sampled_from([0, 1, 7, 1000, 10**12 - 1, 10**12]), min_size=2, max_size=2)
CASES = st.builds(
    lambda counts, rest: dict(zip("kn", sorted(counts), strict=True)) | rest,
    COUNTS,
    st.fixed_dictionaries(
        {"prior": st.sampled_from(["beta", "table", "mixture", "text"])},
        optional=dict.fromkeys(["a", "b", "narrow", "wide", "w1"], SIZES)
        | dict.fromkeys(["p1", "p7", "centre", "weight", "threshold"], RATES)
        | {
            "text": st.lists(FAMILIES, min_size=1, max_size=3).map(" + ".join),
            "level": st.sampled_from(["1e-9", "50%", "0.999999999999"]),
            "interval": st.just("hdi"),
            "side": st.sampled_from(["above", "at_most"]),
            "method": st.just("grid"),
            "grid": st.sampled_from(["2", "1,000", "0:1e-9:1e-10"]),
        },
    ),
)
INVALID_FIELDS = st.dictionaries(st.sampled_from(list(DEFAULT_FIELDS)), st.text(), max_size=2)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(CASES, st.none() | CASES, INVALID_FIELDS)
def test_any_fields_give_figure_or_diagnostic(client, case, pinned, invalid_fields):
    fields = case | {"pin": urlencode(pinned or {})} | invalid_fields
    response = client.get("view", params=fields)
    if response.status_code == 200:
        assert response.json()["figure"].startswith("<svg")
    else:
        assert response.status_code == 422
        assert set(response.json()["fields"]) <= set(DEFAULT_FIELDS)
        assert response.json()["diagnostics"][0]["message"]


MODERATE_SHAPES = st.sampled_from(["1e-9", "0.01", "0.5", "1", "30", "1e9"])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(COUNTS, MODERATE_SHAPES, MODERATE_SHAPES, st.sampled_from(["equal", "hdi"]))
def test_valid_beta_fields_give_conjugate_mean(client, counts, a, b, interval):
    k, n = sorted(counts)
    response = client.get("view", params={"k": k, "n": n, "a": a, "b": b, "interval": interval})
    assert response.status_code == 200
    mean = re.search(r'<td data-name="mean">([^<]*)', response.json()["parts"]["headline"])[1]
    assert float(mean) == pytest.approx((k + float(a)) / (n + float(a) + float(b)), rel=0.05)
