"""Data without a file: pick a pattern or type a formula, then its size, noise and seed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QToolButton

from neuroloom.engine.data.dataset import TaskType
from neuroloom.engine.data.formulas import parse_formula
from neuroloom.engine.data.synthetic import (
    TOY_DATASETS,
    FormulaParams,
    ToyParams,
    format_ranges,
    make_toy_table,
    parse_ranges,
    sample_formula,
)
from neuroloom.engine.data.table import Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.project import setup
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.setup import is_replaceable
from neuroloom.gui.document.changes import Change
from neuroloom.gui.files.table_loader import set_project_data
from neuroloom.gui.plots.images import ramp_colours
from neuroloom.gui.widgets.commands import Command
from neuroloom.gui.widgets.controls import STRETCH, NumberField, hbox, label, vbox
from neuroloom.gui.widgets.panel import AppContext, OnDemandPanel
from neuroloom.gui.widgets.theme import theme

PICTURE_PIXELS = 52
PROJECT_NAME = "Generated data"
FIELDS = {
    "size": ("Points", None),
    "noise": ("Noise", 0.1),
    "seed": ("Seed", None),
    "classes": ("Classes", None),
}
"""Each is a field of `ToyParams`: its title, and the step of the arrow keys (None for a count)."""


def _picture(name: str) -> QIcon:
    pattern = TOY_DATASETS[name]
    size = 900 if pattern.target_function and pattern.inputs == 2 else 160
    *inputs, target = (
        c.values for c in make_toy_table(name, size, classes=min(3, pattern.max_classes)).columns
    )
    if pattern.sample_points:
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


class SyntheticDataPanel(OnDemandPanel):
    observed_changes = Change.DATA

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._recipe = ToyParams("circle")
        self.pattern_buttons = {name: self._tile(name) for name in TOY_DATASETS}
        self.fields: dict[str, NumberField] = {}
        controls = hbox()
        for name, (title, step) in FIELDS.items():
            self.fields[name] = field = NumberField(title, step=step or 1, integer=step is None)
            field.setMaximumWidth(72)
            field.value_entered.connect(partial(self._set, name, step is None))
            controls.addLayout(hbox(label(title, "muted"), field))
            controls.addSpacing(8)
        controls.addStretch(1)
        controls.addWidget(context.commands.button("paint"))
        self.formula = QLineEdit(placeholderText="y = sin(3*x),  max(x1, x2)  or  x1 < x2, then Enter")
        self.ranges = QLineEdit(placeholderText="x=-1:1")
        for name, line in (("Formula", self.formula), ("Ranges", self.ranges)):
            line.setAccessibleName(name)
            line.returnPressed.connect(self._use_formula)
        typed = hbox(label("Formula", "muted"), self.formula, label("for", "muted"), self.ranges)
        typed.setStretchFactor(self.formula, 2)
        typed.setStretchFactor(self.ranges, 1)
        tiles = hbox(*self.pattern_buttons.values(), spacing=4)
        self.setLayout(vbox(tiles, typed, controls, STRETCH, margin=8, spacing=6))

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

    def is_applicable(self) -> bool:
        return self.was_requested or self._present() is not None or self._sample() is not None

    def commands(self) -> list[Command]:
        tip = "Circles, spirals, noisy lines and more, without a file"
        return [
            Command(
                "generate", "Generate data…", "Data", self.request_show, 20, icon="scatter-plot", tip=tip
            ),
            Command(
                "formula_data", "Data from a formula…", "Data", self._ask_for_formula, 20, icon="function"
            ),
        ]

    def _ask_for_formula(self) -> None:
        self.request_show()
        self.formula.setFocus()
        self.formula.selectAll()

    def refresh(self, change: Change) -> None:
        present = self._present()
        self._recipe = present or self._recipe
        if made := self._sample():
            self._recipe = ToyParams("circle", made.rows, made.noise, made.seed)
            self.formula.setText(made.formula)
            self.ranges.setText(format_ranges(made.ranges))
        for name, tile in self.pattern_buttons.items():
            tile.setChecked(present is not None and present.name == name)
            if change & Change.THEME:
                tile.setIcon(_picture(name))
        for name, field in self.fields.items():
            field.set_value(getattr(self._recipe, name))
        self.fields["classes"].setEnabled(TOY_DATASETS[self._recipe.name].max_classes > 2)

    def _present(self) -> ToyParams | None:
        data = self.document.project.data
        return None if data is None else ToyParams.from_table(data.table)

    def _sample(self) -> FormulaParams | None:
        data = self.document.project.data
        return None if data is None else FormulaParams.from_table(data.table)

    def _pick(self, name: str) -> None:
        self._use(self._recipe._replace(name=name, classes=min(3, TOY_DATASETS[name].max_classes)))

    def _set(self, name: str, is_count: bool, value: float) -> None:
        changes: dict[str, Any] = {name: int(value) if is_count else value}
        recipe = self._recipe._replace(**changes)
        if self._sample() or (self.formula.text().strip() and not self._present()):
            self._use_formula(recipe)
        else:
            self._use(recipe)

    def _use(self, recipe: ToyParams) -> None:
        present = self._present()
        self._take(
            lambda: make_toy_table(*recipe), is_new_pattern=present is None or present.name != recipe.name
        )

    def _use_formula(self, recipe: ToyParams | None = None) -> None:
        made, formula = self._sample(), self.formula.text().strip()
        # The noise that suits the patterns would spoil a formula that nobody asked to be noisy.
        recipe = recipe or (self._recipe if made else self._recipe._replace(noise=0.0))
        is_new = made is None or made.formula != formula

        def make() -> Table:
            ranges = parse_ranges(self.ranges.text())
            if made and is_new:
                # Ranges that are left over from the last formula would become columns of their own.
                inputs = parse_formula(formula).inputs
                ranges = {
                    name: ends for name, ends in ranges.items() if name in inputs or name not in made.ranges
                }
            return sample_formula(formula, ranges, recipe.size, recipe.noise, recipe.seed)

        self._take(make, is_new)

    def _take(self, make: Callable[[], Table], is_new_pattern: bool) -> None:
        document, was_generated = self.document, bool(self._present() or self._sample())
        try:
            table = make()
        except InputError as error:
            document.show_error(error)
            return
        if is_new_pattern and is_replaceable(document.project):
            if document.path is None and not document.is_modified:
                document.open(Project(drawn=False), name=PROJECT_NAME)
            elif document.project.weights_matter:
                with document.edit("Randomise") as project:
                    setup.reinitialise_weights(project)
        name = "" if was_generated else PROJECT_NAME
        # The outputs may still stand for an earlier y of another kind.
        target = table.columns[-1]
        task: TaskType = (
            "regression" if target.is_numeric and len(np.unique(target.values)) > 2 else "classification"
        )

        def show(error: InputError | None = None) -> None:
            if error:
                document.show_error(error)
            self.request_show()
            self.refresh(Change.DATA)

        set_project_data(
            document,
            "Generate data",
            table,
            [target.name],
            task=task,
            name=name,
            message=table.notes[0],
            on_done=show,
            on_error=show,
        )
