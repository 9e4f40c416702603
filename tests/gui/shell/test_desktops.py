"""What macOS and Windows need, as far as it can be tried on any system."""

import os
import re
import subprocess
import sys

import pytest
from PySide6.QtGui import QAction

from neuroloom.gui.files.projects import examples
from neuroloom.gui.widgets import commands


@pytest.fixture
def mac(monkeypatch, request):
    monkeypatch.setattr(commands, "ON_MAC", True)
    return request.getfixturevalue("user")


def test_a_native_menu_holds_no_key_that_is_for_the_canvas_alone(mac):
    commands = mac.window.commands
    assert not [
        one.id for one in commands.by_id.values() if one.scope and commands.action(one.id).shortcuts()
    ]
    mac.open_example("iris")
    mac.window.toolbar.pace.setFocus()
    mac.keys("Ctrl+A")
    assert not mac.document.selection
    mac.canvas.setFocus()
    mac.keys("Ctrl+A")
    assert len(mac.document.selection.neurons) == len(mac.network)


def test_a_mac_needs_no_function_key_and_keeps_settings_in_its_menu(mac):
    commands = mac.window.commands
    for name in ("train", "step", "reset", "randomise", "follow_edits", "present"):
        assert not re.search(r"F\d", commands.shortcut_text(name))
    assert "Ctrl+F5" not in [key.toString() for key in commands.action("follow_edits").shortcuts()]
    moved = {name for name in commands.by_id if commands.action(name).menuRole() != QAction.MenuRole.NoRole}
    assert moved == {"quit", "about"}


def launched(tmp_path, prelude):
    code = f"""
import os, sys
from neuroloom.gui.shell import startup as application; from neuroloom.gui.shell import launch
{prelude}
launch.launch(None)
"""
    places = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path))
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | places, capture_output=True, timeout=120
    )


def test_a_file_that_the_desktop_hands_over_is_opened(tmp_path):
    lesson = examples()[-1].path
    prelude = f"""
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

def hand_over(window):
    window.document.status_changed.connect(lambda: (print(window.document.name, flush=True), os._exit(0)))
    QApplication.postEvent(QApplication.instance(), QFileOpenEvent({str(lesson)!r}))

application.GarbageCollector = hand_over
"""
    assert launched(tmp_path, prelude).stdout.decode().strip() == lesson.stem


@pytest.mark.skipif(sys.platform == "win32", reason="The data folder cannot be moved there.")
def test_without_a_console_a_fault_at_the_start_reaches_the_log(tmp_path):
    launched(tmp_path, "sys.stderr = sys.stdout = None; application.MainWindow = None")
    [log] = tmp_path.rglob("faults.log")
    assert "TypeError" in log.read_text()
