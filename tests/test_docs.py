import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def blocks(page):
    found = BLOCK.findall(page.read_text())
    return [(kind, code) for left_out, kind, code in found if kind in ("sh", "python") and not left_out]


@pytest.mark.parametrize("name", ["findings", "reference"])
def test_a_generated_page_is_that_of_the_source(name):
    command = [sys.executable, "-m", f"scripts.{name}_page"]
    written = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    assert (ROOT / f"docs/{name}.md").read_text() == written, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"{page.relative_to(ROOT)})" not in readme] == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    subprocess.run([sys.executable, "-m", "shardwright", "demo"], cwd=folder, check=True)
    return folder / "demo"


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_commands_and_code_run(page, demo, tmp_path):
    """A page is one program: its Python blocks share their names, and all share a folder with `demo/`."""
    shutil.copytree(demo, tmp_path / "demo")
    steps = [
        f"    subprocess.run(['bash', '-euo', 'pipefail', '-c', {code!r}], check=True)"
        if kind == "sh"
        else f"    exec(compile({code!r}, {page.name!r}, 'exec'), globals())"
        for kind, code in blocks(page)
    ]
    (tmp_path / "page.py").write_text("\n".join(["import subprocess", "if __name__ == '__main__':", *steps]))
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=os.environ | ENVIRONMENT, check=True)
