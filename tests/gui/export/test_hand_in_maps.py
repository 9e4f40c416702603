"""The Karnaugh maps on the page to hand in."""

import shutil
import subprocess

import pytest

from neuroloom.gui.export.printouts import save_hand_in
from neuroloom.gui.files.projects import exercises

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="Reading a PDF back needs Poppler.")


def handed_in(user, path):
    """The page's text, and how many pictures it holds."""
    save_hand_in(user.document, path)
    text, images = (
        subprocess.run(command, capture_output=True, check=True).stdout.decode()
        for command in (["pdftotext", path, "-"], ["pdfimages", "-list", path])
    )
    return " ".join(text.split()), len(images.splitlines()[2:])


def test_a_small_circuit_is_handed_in_with_its_map_and_simplest_sum(user, tmp_path):
    user.keys("Ctrl+N", "Ctrl+G")
    user.type("F(a,b,c) = sum m(3,5,6,7)")
    user.qtbot.waitUntil(lambda: user.document.project.formula.endswith("7)"))
    user.press("Build circuit")
    user.qtbot.waitUntil(lambda: "proved smallest" in user.message and len(user.network) > 0, timeout=30_000)
    text, pictures = handed_in(user, tmp_path / "page.pdf")
    assert "Karnaugh map" in text and pictures == 2
    assert "F=(a∧b)∨(a∧c)∨(b∧c)" in text.replace(" ", "")


def test_an_exercise_is_not_solved_by_the_map_on_its_page(user, tmp_path):
    user.window.commands.run(exercises()[1].command_id)
    text, _ = handed_in(user, tmp_path / "page.pdf")
    assert "Karnaugh map" in text and "∨" not in text.partition("Karnaugh map")[2]
