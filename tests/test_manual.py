"""The manual's commands and code run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from neuroloom.gui.shell.help import MANUAL_PAGES
from support.commands import neuroloom

ROOT = Path(__file__).parents[1]
DOCUMENTS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "python":
            yield code
        else:
            lines = code.replace("\\\n", " ").splitlines()
            yield from (
                shlex.split(line, comments=True)[1:] for line in lines if line.startswith("neuroloom ")
            )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "page", [page for page in DOCUMENTS if any(examples(page))], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "resources" / "datasets", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "__main__"}
    for example in examples(page):
        if isinstance(example, str):
            exec(example, names)
            continue
        words, saved_as = (example[:-2], example[-1]) if example[-2:-1] == [">"] else (example, None)
        result = neuroloom(*words)
        assert result.code == 0, f"{example}: {result.err}"
        if saved_as:
            Path(saved_as).write_text(result.out, "utf-8")


@pytest.mark.parametrize("page", DOCUMENTS, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert heading in [one.lower().replace(" ", "-") for one in headings]


def test_every_page_is_in_the_window_and_the_readme():
    readme = DOCUMENTS[0].read_text("utf-8")
    assert sorted(MANUAL_PAGES) == sorted(page.stem for page in DOCUMENTS[1:])
    assert [name for name in MANUAL_PAGES if f"docs/{name}.md" not in readme] == []


def test_ci_runs_the_readmes_test_line():
    [line] = [line for line in DOCUMENTS[0].read_text("utf-8").splitlines() if ".venv/bin/pytest" in line]
    assert line in (ROOT / ".ci" / "run").read_text("utf-8")
