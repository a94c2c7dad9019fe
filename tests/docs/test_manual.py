import inspect
import re

import nbclient
import nbformat
import pytest

import kofn
from tests.docs import pages
from tests.docs.pages import IMAGES, PAGES, ROOT

SCREENSHOTS = {"explorer.png"}
LARGEST_IMAGE = 150_000
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", pages.prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_examples_print_what_the_page_says_and_draw_its_figures(page, tmp_path):
    faults = pages.run(page, tmp_path)
    assert not faults, "\n".join(faults)
    if page.name != "README.md":  # which borrows its figures
        assert pages.figures(page) - SCREENSHOTS <= {path.name for path in tmp_path.iterdir()}


def test_wrong_output_and_hidden_errors_are_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\n>>> 1 + 1\n3\n```\n"
        "```console\n$ kofn 7/10\n...mean 0.5...\n$ kofn 11/10\n...\n$ kofn \\\n 1/2\n...\n```\n"
        "```sh\n$ kofn 11/10\n```\n"
    )
    assert len(pages.run(page, tmp_path)) == 3


def test_the_command_for_each_reader_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    commands = re.findall(r"\| `(kofn [^`]+)` \|", pages.prose(ROOT / "README.md"))
    assert commands
    for command in commands:
        assert not pages.printed_by(command).startswith("kofn: "), command


def test_the_readme_leads_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(pages.links(ROOT / "README.md"))


@pytest.mark.parametrize("name", ["architecture.md", "numerics.md"])
def test_the_files_and_folders_that_are_named_exist(name):
    tree = [path.as_posix() for top in ("src", "tests") for path in (ROOT / top).rglob("*.py")]
    named = re.findall(r"`([\w/]+(?:\.py|/))`", text_of(name))
    assert named
    assert [it for it in named if not any(f"/{it}" in path for path in tree)] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_images_resolve(page):
    for link in pages.links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_every_image_is_shown_and_small():
    shown = set().union(*map(pages.figures, PAGES))
    for image in IMAGES.iterdir():
        assert image.name in shown
        assert image.name in SCREENSHOTS or image.stat().st_size < LARGEST_IMAGE, image.name


@pytest.mark.parametrize("name", kofn.__all__)
def test_the_python_reference_covers_each_name_and_its_members(name):
    code = " ".join(re.findall(r"`([^`\n]+)`", pages.prose(ROOT / "docs" / "python.md")))
    code += text_of("architecture.md")  # which names the members that kofn's own parts share
    public = getattr(kofn, name)
    members = vars(public) if inspect.isclass(public) else ()
    wanted = {name, *(member for member in members if not member.startswith("_"))}
    assert wanted <= set(re.findall(r"\w+", code))


@pytest.mark.parametrize(
    "command",
    ["update", "prior", "likelihood", "binomial", "estimate", "shrink", "compare", "plan"],
)
def test_the_command_reference_covers_each_option(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    option = re.compile(r"--[a-z][a-z-]*")
    offered = set(option.findall(pages.printed_by(f"kofn {command} --help")))
    assert "--out" in offered
    assert offered <= set(option.findall(text_of("commands.md") + text_of("files.md")))


def test_the_notebook_is_stripped_runs_and_shows_each_figure_once(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in cells:
        kinds = [kind for output in cell.outputs for kind in output.get("data", ())]
        draws = bool(re.search(r"(plot|overlay)\(", cell.source))
        assert kinds.count("image/png") == draws, cell.source
        assert draws or "text/html" in kinds, cell.source
