"""How long the explorer takes from a moved slider to a redrawn figure, measured in the browser."""

import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_PRESETS = {"Beta prior": "Seeds", "table prior": "Restaurant", "coin prior, HDI": "Coin"}
_MOVE_COUNT = 30

_TIME_MOVE_SCRIPT = """async (k) => {
  const slider = document.getElementById("k-slider"), figure = document.getElementById("figure");
  const loaded = new Promise((resolve) => figure.addEventListener("load", resolve, { once: true }));
  const start = performance.now();
  slider.value = k;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  await loaded;
  // A task queued from an animation frame runs once that frame is painted.
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""


def measure_redraw_times() -> dict[str, float]:
    """Return each preset's median milliseconds from moving k to the painted figure, in full HD."""
    times = {}
    with run_explorer() as (_, url), launch_browser() as chromium:
        page = chromium.new_page(viewport={"width": 1920, "height": 1080})
        page.goto(url)
        for name, preset in _PRESETS.items():
            page.get_by_role("button", name=preset).click()
            page.wait_for_selector("main[aria-busy=false]")
            move_times = [
                page.evaluate(_TIME_MOVE_SCRIPT, move % 11) for move in range(_MOVE_COUNT)
            ]
            times[name] = statistics.median(move_times)
    return times


@contextmanager
def run_explorer(*arguments: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Start `kofn explore`, and yield its process and the URL that it printed."""
    command = [sys.executable, "-m", "kofn", "explore", "--no-browser", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not (url := re.search(r"http://\S+", process.stdout.readline())):
                raise RuntimeError("The explorer didn't start. Its standard error says why.")
            yield process, url[0]
        finally:
            process.kill()


def find_browser() -> str | None:
    """Return the path of Chromium or Chrome, if either is on PATH."""
    return next(filter(None, map(shutil.which, _BROWSERS)), None)


@contextmanager
def launch_browser() -> Iterator[Browser]:
    """Launch the system's browser, headless."""
    if not (path := find_browser()):
        raise RuntimeError("This needs Chromium or Chrome on PATH. Install one of them.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_OFFLINE_FLAGS) as chromium,
    ):
        yield chromium


if __name__ == "__main__":
    for case, milliseconds in measure_redraw_times().items():
        print(f"{case:<16} {milliseconds:4.0f} ms")
