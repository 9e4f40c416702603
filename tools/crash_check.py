"""Kills the real program at random moments while it edits and saves: `python tools/crash_check.py [KILLS]`.

After each kill the saved file must open, and it or the autosave must lack at most ten seconds of edits.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import platformdirs
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from neuroloom.engine import registry
from neuroloom.engine.formats import project_file
from neuroloom.gui.document.document import Document
from neuroloom.gui.files.autosave import INDEX_FILE, Autosave, AutosaveIndex
from neuroloom.gui.files.projects import examples
from neuroloom.gui.shell.startup import run_application
from neuroloom.gui.shell.window import MainWindow

MOST_SECONDS_LOST = 10


def edit_for_ever(path: Path, saves: bool) -> None:
    """Each edit writes the time into the project, and reports it."""
    application = QApplication([])
    platformdirs.user_data_path = platformdirs.user_config_path = lambda *_, **__: path.parent

    def edit() -> None:
        window = next(one for one in application.topLevelWidgets() if isinstance(one, MainWindow))
        with window.document.edit("Edit") as project:
            project.description = repr(time.time())
        window.runner.start()
        print(project.description, flush=True)
        if saves:
            for _ in range(5):
                window.files.save()

    timer = QTimer(interval=0 if saves else 100)
    timer.timeout.connect(edit)
    timer.start()
    run_application(application, path)


def kill_once(folder: Path, saves: bool, seconds: float) -> tuple[float, bool]:
    """The seconds of edits that were lost, and whether a save was cut off."""
    path = folder / "work.nloom"
    registry.save(examples()[0].load(), path)
    child = subprocess.Popen(
        [sys.executable, __file__, "--child", str(path), str(int(saves))], stdout=subprocess.PIPE
    )
    first = float(child.stdout.readline())
    time.sleep(seconds)
    assert child.poll() is None, "the program died by itself"
    child.kill()
    last = float([first, *child.communicate()[0].split()][-1])
    kept = [registry.load(path)]
    for left in Autosave(Document(), folder / "recovery", lambda retry: True).orphaned_folders():
        index = msgspec.json.decode((left / INDEX_FILE).read_bytes(), type=AutosaveIndex)
        kept.append(project_file.load_manifest_and_table(left / index.project, left / index.table))
    was_saving = any(folder.glob(".neuroloom-*"))
    return last - max(float(project.description or first) for project in kept), was_saving


def main(kills: int) -> None:
    application, chance, results = QApplication([]), random.Random(0), []
    for number in range(kills):
        saves = number % 2 == 0
        with tempfile.TemporaryDirectory() as folder:
            results.append(kill_once(Path(folder), saves, chance.uniform(0, 1 if saves else 13)))
    lost, cut_off = max(seconds for seconds, _ in results), sum(was_saving for _, was_saving in results)
    print(f"{kills} kills, {cut_off} during a save: every file opened; at most {lost:.1f} s lost.")
    application.exit()
    sys.exit(lost > MOST_SECONDS_LOST)


if __name__ == "__main__":
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    if sys.argv[1:2] == ["--child"]:
        edit_for_ever(Path(sys.argv[2]), sys.argv[3] == "1")
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 100)
