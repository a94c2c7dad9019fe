"""The page in a real browser. Expected numbers are closed forms or the classroom problems'."""

import re
from urllib.parse import unquote

from playwright.sync_api import expect

from benchmarks.explorer import run_explorer
from tests.web.browsing import PHONE, click_button, locate_statistic, wait_until_idle


def test_presets_give_the_classroom_answers(page):
    click_button(page, "Seeds")
    expect(locate_statistic(page, "mean")).to_have_text("0.567")
    expect(page.locator("#bayes-table")).to_have_count(0)
    click_button(page, "Restaurant")
    expect(locate_statistic(page, "P(p > 0.5)")).to_have_text("0.639")
    expect(page.locator("#bayes-table tbody tr").nth(2)).to_contain_text("0.30979")
    expect(page.locator("#notes")).to_be_hidden()
    click_button(page, "Coin")
    expect(locate_statistic(page, "95% HDI")).to_have_text("0.460 to 0.588 and 0.755 to 1")
    expect(page.locator("#notes")).to_contain_text("0.0094")
    page.get_by_role("radio", name="Grid").check()
    expect(locate_statistic(page, "mean")).to_have_text("0.811")


def test_sliders_and_buttons_work_by_keyboard(page):
    page.get_by_label("Successes k, slider").press("End")
    expect(locate_statistic(page, "mean")).to_have_text("0.917")  # 11/12
    page.get_by_role("button", name="+1 failure").press("Enter")
    page.get_by_role("button", name="+1 success").press("Space")
    expect(locate_statistic(page, "mean")).to_have_text("0.857")  # 12/14
    page.get_by_label("Trials n, slider").press("ArrowLeft")
    page.get_by_label("Trials n, slider").press("ArrowLeft")
    expect(page.locator("#k")).to_have_value("10")
    page.get_by_label("Trials n, slider").press("End")
    expect(locate_statistic(page, "mean")).to_have_text("1.10e-5")
    page.fill("#n", "1e12")
    expect(locate_statistic(page, "mean")).to_have_text("1.10e-11")


def test_table_prior_adds_row_when_last_is_filled(tab, base_url):
    tab.goto(f"{base_url}?prior=table&k=0&n=0")
    expect(tab.get_by_label("Rate 8", exact=True)).to_be_hidden()
    tab.get_by_label("Rate 7", exact=True).fill("0.1")
    tab.get_by_label("Weight 7", exact=True).fill("8")
    expect(locate_statistic(tab, "mean")).to_have_text("0.325")  # half at 0.1, half with mean 0.55
    expect(tab.get_by_label("Rate 8", exact=True)).to_be_visible()


def test_rapid_slider_moves_coalesce_into_two_requests(page):
    view_urls = []
    page.on("request", lambda request: "/view" in request.url and view_urls.append(request.url))
    page.get_by_label("Successes k, slider").evaluate("""slider => {
        for (const k of [0, 1, 2, 3, 4]) {
            slider.value = k;
            slider.dispatchEvent(new Event("input", { bubbles: true }));
        }
    }""")
    expect(locate_statistic(page, "mean")).to_have_text("0.417")  # 5/12
    assert len(view_urls) == 2


def test_invalid_prior_keeps_figure_and_is_escaped(page):
    page.get_by_role("radio", name="Text").check()
    wait_until_idle(page)
    before = page.get_attribute("#figure", "src")
    page.fill("#text", "<b>beta</b>")
    expect(page.locator("#text-error")).to_contain_text("'<b>beta</b>'")
    expect(page.locator("#text")).to_have_attribute("aria-invalid", "true")
    page.fill("#text", "uniform + " * 20_000)
    expect(page.locator("#text-error")).to_contain_text("2,000")
    assert page.get_attribute("#figure", "src") == before
    page.fill("#text", "beta(3, 7)")
    expect(page.locator("#text-error")).to_be_empty()
    expect(locate_statistic(page, "mean")).to_have_text("0.500")


def test_reload_restores_fields_and_pin(page):
    click_button(page, "Coin")
    click_button(page, "Pin to compare")
    page.fill("#wide", "0.1")
    wait_until_idle(page)
    page.reload()
    expect(locate_statistic(page, "mean")).to_have_text("0.559")
    expect(locate_statistic(page, "mean", "pinned")).to_have_text("0.818")
    # After 10 of 10 the conflict is twice the evidence: 0.00938527 / 0.00295809.
    expect(locate_statistic(page, "Bayes factor", "pinned")).to_have_text(
        re.compile(r"3.17\d* for pinned")
    )
    expect(page.locator("#wide")).to_have_value("0.1")
    with page.expect_download() as download:
        page.get_by_label("Download the figure as SVG").click()
    assert "pinned: " in download.value.path().read_text(encoding="utf-8")
    click_button(page, "Unpin")
    assert "pinned" not in unquote(page.get_attribute("#figure", "src"))
    assert "pin" not in page.url


def test_phone_layout_keeps_figure_visible_and_labels_controls(page):
    page.set_viewport_size(PHONE)
    click_button(page, "Restaurant")
    page.get_by_label("Threshold, slider").press("ArrowRight")
    expect(page.get_by_label("Threshold, slider")).to_be_in_viewport(ratio=1)
    expect(page.locator("#figure")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("input:not([type=hidden]), textarea").evaluate_all(
        "inputs => inputs.every(input => input.ariaLabel || input.labels.length)"
    )


def test_page_uses_command_arguments_and_reports_stopped_server(tab):
    with run_explorer("20/60", "--prior", "0.5*point(0.5) + 0.5*uniform") as (_, base_url):
        tab.goto(base_url)
        expect(tab.locator("#bayes-table")).to_contain_text("0.18153")
    click_button(tab, "+1 success")
    expect(tab.locator("#status")).to_contain_text("isn't answering")
