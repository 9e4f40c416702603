"""Installs the wheel and the git URL outside the clone, and uses each: no file may have been left out."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

CLONE = Path(__file__).resolve().parent.parent
SHIPPED = ("main.py", "cli", "docs/*.md", "engine", "gui", "resources")
OPEN_WINDOW = """
from PySide6.QtCore import QTimer
from neuroloom.gui.shell.startup import run_application
from neuroloom.gui.shell.qt_application import Application
application = Application()
def report():
    print(*(widget.windowTitle() for widget in application.topLevelWidgets() if widget.isVisible()))
    application.closeAllWindows()
QTimer.singleShot(0, report)
run_application(application, None)
"""


def output_of(*command: object, folder: Path) -> str:
    private = {"XDG_CONFIG_HOME": str(folder), "XDG_DATA_HOME": str(folder), "QT_QPA_PLATFORM": "offscreen"}
    words = list(map(str, command))
    return subprocess.check_output(words, cwd=folder, env=os.environ | private, text=True, timeout=300)


def check(source: str, folder: Path) -> None:
    venv.create(folder)
    python = folder / "bin" / "python"
    site = Path(
        output_of(python, "-c", "import site; print(site.getsitepackages()[0])", folder=folder).strip()
    )
    output_of(
        sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", source, folder=folder
    )
    # The dependencies are borrowed by path, which leaves this environment's link to the clone behind.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    tracked = output_of("git", "-C", CLONE, "ls-files", *SHIPPED, folder=folder).splitlines()
    if missing := [name for name in tracked if not (site / "neuroloom" / name).exists()]:
        sys.exit(f"{source} lacks {missing}. List them in pyproject.toml.")
    iris = site / "neuroloom" / "resources" / "datasets" / "iris.csv"
    report = output_of(
        folder / "bin" / "neuroloom", "train", iris, "--target", "species", "--json", folder=folder
    )
    title = output_of(python, "-c", OPEN_WINDOW, folder=folder)
    if json.loads(report)["test"]["accuracy"] < 0.8 or "Iris" not in title:
        sys.exit(f"{source} does not work: {report} {title}")
    print(f"Installed from {source}: it trains, and opens its example.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        output_of("git", "clone", "-q", CLONE, "source", folder=scratch)
        output_of(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "./source", folder=scratch)
        check(str(next(scratch.glob("*.whl"))), scratch / "from-wheel")
        check(f"git+{CLONE.as_uri()}", scratch / "from-git")
