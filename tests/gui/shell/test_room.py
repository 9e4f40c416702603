"""Room to look: a panel that fills the window, presentation mode, and a message line that grows."""

import numpy as np
from PySide6.QtCore import QPoint, QRect
from PySide6.QtWidgets import QApplication

from neuroloom.engine.network.builders import build_layered
from neuroloom.engine.project.project import Project
from neuroloom.gui.canvas.painting import layout_weight_labels, scene_bounds


def test_every_part_fills_the_window_with_one_click_and_comes_back(user):
    user.open_example("iris")
    window = user.window
    parts = [user.canvas, *window.panel_areas]

    def places():
        QApplication.processEvents()
        return [QRect(part.mapTo(window, QPoint()), part.size()) for part in parts if part.isVisible()]

    usual = places()
    for part in parts:
        user.press("Fill the window", part)
        [filled] = places()
        assert part.isVisible() and filled.size() == window.maximiser.size()
        user.keys("Esc") if part is user.canvas else user.press("Back", part)
        assert places() == usual and not user.document.selection


def test_asking_for_another_panel_brings_the_rest_back(user):
    user.open_example("iris")
    user.keys("Ctrl+Shift+M")
    assert not user.window.panel_areas[0].isVisible()
    user.window.commands.run("results")
    assert user.window.panel_areas[0].isVisible() and user.canvas.isVisible()


def test_presentation_mode_makes_the_network_larger_and_keeps_weights_and_names(user):
    user.document.open(Project(build_layered(list("abcd"), [3], ["probability of rain"])))
    canvas = user.canvas
    QApplication.processEvents()
    zoom = canvas.zoom
    user.keys("F9")
    user.qtbot.waitUntil(lambda: canvas.zoom > 1.15 * zoom)
    assert canvas.visible_rect().contains(scene_bounds(canvas.scene, canvas.canvas_style()))
    assert len(layout_weight_labels(canvas.scene, canvas.canvas_style(), np.arange(15))) == 15
    user.keys("Ctrl+L")
    assert user.window.palette_panel.layer_sizes.hasFocus() and user.window.palette_panel.isVisible()


def test_several_warnings_are_listed_whole(user):
    warnings = [f"Warning {n}: {'a long sentence ' * 7 * n}ends here." for n in range(1, 6)]
    user.document.notify("\n".join(warnings), "warning")
    user.press("2 more")
    QApplication.processEvents()
    text = user.window.message_bar.text
    assert [line.lstrip("• ") for line in text.text().splitlines()] == warnings
    user.qtbot.waitUntil(lambda: text.height() >= text.heightForWidth(text.width()))
