"""The displayed result matches the fields, or is marked stale. Means are (k + 1) / (n + 2)."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.web.browsing import (
    DESKTOP,
    PHONE,
    block_responses,
    click_button,
    locate_statistic,
    type_into_field,
    wait_until_idle,
)


def get_url_fields(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def expect_stale_marker(page, reason):
    status = page.locator("#status")
    expect(status).to_contain_text("Out of date")
    expect(status).to_contain_text(reason)
    expect(status).to_be_in_viewport(ratio=1)
    expect(status).to_have_css("opacity", "1")
    expect(page.locator("#headline")).to_have_css("opacity", "0.3")
    expect(page.get_by_label("Copy Python")).to_be_disabled()


def test_invalid_partial_input_is_not_committed(page):
    type_into_field(page, "k", "3")
    expect(locate_statistic(page, "mean")).to_have_text("0.333")
    page.keyboard.type("0")
    expect_stale_marker(page, "Successes k: 30 successes can't come from 10")
    page.keyboard.press("Tab")
    expect(locate_statistic(page, "mean")).to_have_text("0.667")
    assert get_url_fields(page) == {"k": "7", "n": "10"}
    expect(page.locator("#pin-button")).to_be_disabled()
    expect(page.locator("[download][href]")).to_have_count(0)
    type_into_field(page, "n", "98")
    expect(locate_statistic(page, "mean")).to_have_text("0.310")
    expect(page.locator("#status")).to_be_hidden()
    assert get_url_fields(page) == {"k": "30", "n": "98"}


def test_late_response_to_partial_input_is_dropped(page):
    release = block_responses(page)
    with page.expect_request("**/view?k=3&*"):
        type_into_field(page, "k", "3", wait_after_each_key=False)
    page.keyboard.type("0")
    page.click("#pin-button")
    release()
    expect_stale_marker(page, "can't come from")
    wait_until_idle(page)
    expect(locate_statistic(page, "mean")).to_have_text("0.667")
    assert get_url_fields(page) == {"k": "7", "n": "10"}


def test_slow_response_marks_page_stale_and_pin_uses_fields(page):
    release = block_responses(page)
    type_into_field(page, "n", "98", wait_after_each_key=False)
    expect_stale_marker(page, "Updating")
    assert page.get_by_label("Download the figure as PNG").get_attribute("href").endswith("n=98")
    page.click("#pin-button")
    page.get_by_role("button", name="+1 success").click()
    release()
    expect(locate_statistic(page, "mean", "pinned")).to_have_text("0.080")
    expect(locate_statistic(page, "mean")).to_have_text("0.089")


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_error_stays_visible_when_field_is_scrolled_away(page, size):
    click_button(page, "Restaurant")
    page.set_viewport_size(size)
    page.fill("#threshold", "2")
    page.evaluate("document.querySelector('form').scrollTo(0, 0); scrollTo(0, 1e4)")
    expect(page.locator("#threshold")).not_to_be_in_viewport()
    expect_stale_marker(page, "from 0 to 1")


def test_n_slider_does_not_change_typed_k(page):
    type_into_field(page, "k", "30")
    page.get_by_label("Trials n, slider").press("ArrowRight")
    expect(page.locator("#n-error")).to_contain_text("30 successes can't come from 11")
    type_into_field(page, "k", "11")
    page.get_by_label("Trials n, slider").press("ArrowLeft")
    expect(page.locator("#k")).to_have_value("11")


def test_error_appears_beside_last_edited_field(page):
    type_into_field(page, "n", "5")
    expect(page.locator("#n-error")).to_contain_text("can't come from 5")
    expect(page.locator("#k-error")).to_be_empty()
    type_into_field(page, "n", "7")
    page.get_by_role("radio", name="Text").check()
    page.fill("#text", "point(0)")
    expect(page.locator("#text-error")).to_contain_text("impossible")
    page.fill("#text", "point(1)")
    page.fill("#k", "6")
    expect(page.locator("#k-error")).to_contain_text("impossible")


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_controls_do_not_move_when_results_change(page, size):
    page.set_viewport_size(size)
    click_button(page, "Coin")

    def get_control_positions():
        return page.locator("form :is(button, input), #pin-button").evaluate_all(
            "nodes => nodes.map(el => el.offsetParent && el.getBoundingClientRect().top + scrollY)"
        )

    before = get_control_positions()
    click_button(page, "Pin to compare")
    for k in ("x", "5"):
        type_into_field(page, "k", k)
        assert get_control_positions() == before
    expect(locate_statistic(page, "mean")).to_have_text("0.500")
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def test_back_button_restores_fields_after_preset(page):
    page.get_by_role("radio", name="Table").check()
    page.fill("#p7", "0.1")
    page.fill("#w7", "eight")
    click_button(page, "Coin")
    page.go_back()
    expect(page.locator("#p7")).to_have_value("0.1")
    expect(page.locator("#w7")).to_have_value("eight")
    page.go_forward()
    expect(locate_statistic(page, "mean")).to_have_text("0.818")


def test_invalid_url_shows_error_and_no_result(tab, base_url):
    tab.goto(f"{base_url}?k=11")
    expect(tab.locator("#status")).to_contain_text("can't come from")
    type_into_field(tab, "k", "30")
    expect(tab.locator("#headline")).to_be_empty()
    assert get_url_fields(tab)["k"] == "11"
