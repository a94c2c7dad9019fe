"""Regenerate the manual's images by running its examples: `python -m tests.docs.redraw`."""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.explorer import launch_browser
from tests.docs import pages

_MAX_IMAGE_SIZE = (1400, 1400)  # pixels; enough resolution for the rendered page width
_VIEWPORT = {"width": 790, "height": 770}  # fits a report's summary and figure
_PALETTE_SIZE = 64  # preserves antialiasing at a quarter of the file size


def regenerate_images(page: Path) -> list[str]:
    """Save each image that `page` both generates and references, and return example failures."""
    image_names = pages.find_image_names(page)
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = Path(temporary_directory)
        failures = pages.run_examples(page, output_directory)
        for report_path in output_directory.glob("*.html"):
            screenshot_path = report_path.with_suffix(".png")
            if screenshot_path.name in image_names and not screenshot_path.exists():
                _save_screenshot(report_path, screenshot_path)
        for image_path in output_directory.glob("*.png"):
            if image_path.name in image_names:
                _compress_image(image_path, pages.IMAGE_DIRECTORY / image_path.name)
    return failures


def _save_screenshot(report_path: Path, output_path: Path) -> None:
    with launch_browser() as chromium:
        browser_page = chromium.new_page(viewport=_VIEWPORT, device_scale_factor=2)
        browser_page.goto(report_path.as_uri())
        browser_page.screenshot(path=output_path)


def _compress_image(input_path: Path, output_path: Path) -> None:
    with Image.open(input_path) as original:
        image = original.convert("RGB")
    image.thumbnail(_MAX_IMAGE_SIZE, Image.Resampling.LANCZOS)
    quantized = image.quantize(
        _PALETTE_SIZE, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE
    )
    quantized.save(output_path, optimize=True)


if __name__ == "__main__":
    failures = [failure for page in pages.PAGES for failure in regenerate_images(page)]
    sys.exit("\n".join(failures) or None)
