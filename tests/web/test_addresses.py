"""The browser restores the fields and results of an address that release 0.1.0 generated."""

import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from tests.web.browsing import wait_until_idle

ADDRESSES_PATH = Path(__file__).parents[1] / "released" / "0.1.0" / "addresses.json"
RECORDS = json.loads(ADDRESSES_PATH.read_text(encoding="utf-8"))


@pytest.mark.parametrize("record", RECORDS[5:8], ids=["pin", "number_formats", "table_prior"])
def test_page_restores_released_address(tab, base_url, record):
    tab.goto(f"{base_url}?{record['query']}")
    wait_until_idle(tab)
    means = tab.locator('#headline td[data-name="mean"]').all_inner_texts()
    expected_means = [result["mean"] for result in record["results"]]
    assert list(map(float, means)) == pytest.approx(expected_means, abs=5e-4)
    fields = tab.evaluate("Object.fromEntries(new FormData(document.forms[0]))")
    assert dict(parse_qsl(record["query"], keep_blank_values=True)).items() <= fields.items()
