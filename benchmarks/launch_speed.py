"""From starting Python to a painted window that takes events, beside an empty pyqtgraph plot window.

xvfb-run -s "-screen 0 1366x768x24" python benchmarks/launch_speed.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from neuroloom.engine.compute.runtime import compile_kernels

ROUNDS = 11
# Both sides end by themselves in the same way, as soon as their event loop is idle after the first paint.
REPORT = """
import os
from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication

class Watcher(QObject):
    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            QApplication.instance().removeEventFilter(self)
            QTimer.singleShot(0, lambda: (print("painted", flush=True), os._exit(0)))
        return False

def watched_exec(application):
    application.installEventFilter(Watcher(application))
    return usual_exec()

usual_exec, QApplication.exec = QApplication.exec, watched_exec
"""
SIDES = {
    "Neuroloom": "from neuroloom.main import main; main()",
    "Empty plot": "import pyqtgraph as pg; app = pg.mkQApp(); w = pg.PlotWidget(); w.show(); app.exec()",
}


def launch(code, folder):
    """With a fresh layout, and with byte code cached as in an installed program."""
    places = "XDG_CONFIG_HOME", "XDG_DATA_HOME", "PYTHONPYCACHEPREFIX"
    variables = os.environ | dict.fromkeys(places, folder)
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    command, start = [sys.executable, "-c", REPORT + code], time.perf_counter()
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline().strip() == b"painted"
        return time.perf_counter() - start


def main():
    compile_kernels()
    with tempfile.TemporaryDirectory() as folder:
        rounds = [[launch(code, folder) for code in SIDES.values()] for _ in range(ROUNDS + 1)][1:]
    ours, empty = map(statistics.median, zip(*rounds, strict=True))
    print(f"Neuroloom {ours:.2f} s, empty plot {empty:.2f} s: {ours / empty:.2f}×")


if __name__ == "__main__":
    main()
