"""Data without a file: pick a pattern, then its size, noise and seed."""

from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QSizePolicy, QToolButton

from neuroloom.engine.data.generated import PATTERNS, Recipe, generate
from neuroloom.engine.errors import InputError
from neuroloom.engine.project import Project
from neuroloom.engine.training import setup
from neuroloom.gui.actions import Command
from neuroloom.gui.changes import Change
from neuroloom.gui.files.use_data import is_replaceable, use_data
from neuroloom.gui.panel import Context
from neuroloom.gui.panels.on_request import OnRequestPanel
from neuroloom.gui.plots.shading import ramp_colours
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, NumberField, column, label, row

PICTURE_PIXELS = 52
PROJECT_NAME = "Generated data"
FIELDS = {
    "size": ("Points", None),
    "noise": ("Noise", 0.1),
    "seed": ("Seed", None),
    "classes": ("Classes", None),
}
"""Each is a field of `Recipe`: its title, and the step of the arrow keys (None for a count)."""


def _picture(name: str) -> QIcon:
    pattern = PATTERNS[name]
    size = 900 if pattern.height and pattern.inputs == 2 else 160
    *inputs, target = (c.values for c in generate(name, size, classes=min(3, pattern.most_classes)).columns)
    if pattern.place:
        inks = [QColor(theme.class_colour(code)) for code in target.tolist()]
    elif len(inputs) == 1:
        inputs, inks = (
            [*inputs, np.interp(target, (target.min(), target.max()), (-3, 3))],
            [QColor(theme.colours.accent)] * size,
        )
    else:
        inks = [QColor(*ink) for ink in ramp_colours(target, target.min(), target.max()).tolist()]
    side = 3 * PICTURE_PIXELS
    picture = QPixmap(side, side)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        for x, y, ink in zip(*inputs, inks, strict=True):
            painter.setBrush(ink)
            painter.drawEllipse(QPointF(0.5 + x / 6.8, 0.5 - y / 6.8) * side, side / 32, side / 32)
    return QIcon(picture)


class GeneratorPanel(OnRequestPanel):
    follows = Change.DATA

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._recipe = Recipe("circle")
        self.tiles = {name: self._tile(name) for name in PATTERNS}
        self.fields: dict[str, NumberField] = {}
        controls = row()
        for name, (title, step) in FIELDS.items():
            self.fields[name] = field = NumberField(title, step=step or 1, whole=step is None)
            field.setMaximumWidth(72)
            field.entered.connect(partial(self._set, name, step is None))
            controls.addLayout(row(label(title, "muted"), field))
            controls.addSpacing(8)
        controls.addStretch(1)
        controls.addWidget(context.commands.button("paint"))
        self.setLayout(column(row(*self.tiles.values(), spacing=4), controls, STRETCH, margin=10, spacing=10))

    def _tile(self, name: str) -> QToolButton:
        tile = QToolButton()
        tile.setText(name.upper() if name == "xor" else name.capitalize())
        tile.setCheckable(True)
        tile.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        tile.setIconSize(QSize(PICTURE_PIXELS, PICTURE_PIXELS))
        tile.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        tile.clicked.connect(lambda: self._pick(name))
        return tile

    def title(self) -> str:
        return "Generate"

    def applies(self) -> bool:
        return self.was_asked_for or self._present() is not None

    def commands(self) -> list[Command]:
        tip = "Circles, spirals, noisy lines and more, without a file"
        return [Command("generate", "Generate data…", "Data", self.ask_for, 20, icon="scatter-plot", tip=tip)]

    def refresh(self, change: Change) -> None:
        present = self._present()
        self._recipe = present or self._recipe
        for name, tile in self.tiles.items():
            tile.setChecked(present is not None and present.name == name)
            if change & Change.THEME:
                tile.setIcon(_picture(name))
        for name, field in self.fields.items():
            field.show_value(getattr(self._recipe, name))
        self.fields["classes"].setEnabled(PATTERNS[self._recipe.name].most_classes > 2)

    def _present(self) -> Recipe | None:
        data = self.document.project.data
        return None if data is None else Recipe.of(data.table)

    def _pick(self, name: str) -> None:
        self._use(self._recipe._replace(name=name, classes=min(3, PATTERNS[name].most_classes)))

    def _set(self, name: str, is_count: bool, value: float) -> None:
        changes: dict[str, Any] = {name: int(value) if is_count else value}
        self._use(self._recipe._replace(**changes))

    def _use(self, recipe: Recipe) -> None:
        document, present = self.document, self._present()
        try:
            table = generate(*recipe)
        except InputError as error:
            document.notify(str(error), "error")
            return
        is_new_pattern = present is None or present.name != recipe.name
        if is_new_pattern and is_replaceable(document.project):
            if document.path is None and not document.is_modified:
                document.open(Project(drawn=False), name=PROJECT_NAME)
            elif document.project.weights_matter:
                with document.edit("Randomise") as project:
                    setup.redraw(project)
        name = PROJECT_NAME if present is None else ""
        use_data(document, "Generate data", table, [table.columns[-1].name], name=name, said=table.notes[0])
        self.ask_for()
        self.refresh(Change.DATA)
