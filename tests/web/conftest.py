import httpx2
import pytest

from benchmarks.explorer import find_browser, launch_browser, run_explorer
from tests.web.browsing import DESKTOP, wait_until_idle


@pytest.fixture(scope="session")
def base_url():
    with run_explorer() as (_, base_url):
        yield base_url


@pytest.fixture(scope="session")
def client(base_url):
    with httpx2.Client(base_url=base_url, trust_env=False, timeout=30) as client:
        yield client


# Not session-scoped, since Playwright's event loop would conflict with other tests.
@pytest.fixture(scope="package")
def browser_session():
    if not find_browser():
        pytest.skip("the explorer's page tests need chromium or chrome on PATH")
    violations = []

    def record_external_request(request):
        if request.url.startswith("http") and not request.url.startswith("http://127.0.0.1:"):
            violations.append(request.url)

    with launch_browser() as chromium, chromium.new_page(viewport=DESKTOP) as tab:
        tab.on("pageerror", violations.append)
        tab.on(
            "console",
            lambda message: "Security Policy" in message.text and violations.append(message.text),
        )
        tab.on("request", record_external_request)
        yield tab, violations


@pytest.fixture
def tab(browser_session):
    """The browser tab, for a test that opens its own URL. Script and CSP errors fail the test."""
    tab, violations = browser_session
    violations.clear()
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
    if tab.viewport_size != DESKTOP:
        tab.set_viewport_size(DESKTOP)
    assert not violations


@pytest.fixture
def page(tab, base_url):
    tab.goto(base_url)
    wait_until_idle(tab)
    return tab
