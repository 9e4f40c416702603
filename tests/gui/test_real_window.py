"""The real program on a real X server. Offscreen there is no drag and drop, and focus faults hide."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint

from neuroloom.engine import registry
from neuroloom.gui.files.projects import examples

MAIN = Path(__file__).parents[2] / "main.py"
pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("Xvfb", "xdotool"))), reason="needs Xvfb and xdotool"
)


@pytest.fixture
def desktop(tmp_path):
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "1366x768x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        private = {"XDG_CONFIG_HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path), "QT_QPA_PLATFORM": "xcb"}
        yield os.environ | private | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


def test_drag_from_the_palette_train_save_and_quit(desktop, user, tmp_path):
    path, project = tmp_path / "real.nloom", examples()[0].load()
    project.settings = project.settings.with_changes(epochs=10**6, patience=0)
    registry.save(project, path)
    # An offscreen window of the same size says where things are.
    user.drop_file(path)
    tile = user.window.palette_panel.buttons["neuron"]
    start, end = tile.mapTo(user.window, tile.rect().center()), user.canvas.mapTo(user.window, QPoint(50, 40))

    def xdotool(words):
        subprocess.run(
            ["xdotool", *words.split()], env=desktop, check=True, timeout=60, stdout=subprocess.DEVNULL
        )

    def focus_the_window():
        deadline = time.monotonic() + 60
        words = ["xdotool", "search", "--onlyvisible", "--name", "real.*Neuroloom", "windowfocus"]
        while subprocess.run(words, env=desktop, capture_output=True, timeout=60).returncode:
            assert program.poll() is None, program.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.2)

    def save_until(condition):
        deadline = time.monotonic() + 60
        while not condition(registry.load(path)):
            assert time.monotonic() < deadline
            xdotool("key ctrl+s sleep 0.3")

    with subprocess.Popen(
        [sys.executable, MAIN, path], env=desktop, stderr=subprocess.PIPE, text=True
    ) as program:
        try:
            focus_the_window()
            xdotool("sleep 0.5 key F5")
            save_until(lambda saved: saved.training.epoch > 0)
            moves = [start + (end - start) * (step / 5) for step in range(6)]
            xdotool(f"mousemove {start.x()} {start.y()} mousedown 1")
            xdotool(
                " ".join(f"mousemove {one.x()} {one.y()} sleep 0.2" for one in moves) + " mouseup 1 sleep 0.3"
            )
            save_until(lambda saved: len(saved.network) == len(project.network) + 1)
            xdotool("key F5 sleep 0.3 key ctrl+s sleep 0.3 key ctrl+q")
            assert program.wait(60) == 0
        finally:
            program.kill()
        assert "Traceback" not in program.stderr.read()
    assert not list(tmp_path.glob("neuroloom/recovery/*"))
