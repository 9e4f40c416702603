"""A field for each column that the model reads, or a pad for those that make a picture."""

from collections.abc import Callable, Mapping

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from neuroloom.engine.data.encoding import ColumnArrays, Source
from neuroloom.engine.data.table import MISSING_CODE, Column
from neuroloom.engine.insight.pixels import PixelGrid
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.predictions import parse_cell
from neuroloom.gui.panels.pixels.pad import DrawingPad
from neuroloom.gui.widgets import STRETCH, ComboBox, ElidedLabel, button, frame, hbox, scroll_area, vbox

FIELDS_ACROSS = 3


def _format_value(source: Source, value: float) -> str:
    return Column(source.name, source.type, np.empty(0)).format_value(value)


class PredictionForm(QWidget):
    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, QLineEdit | ComboBox] = {}
        self.pad = DrawingPad()
        self._filled: dict[str, float] = {}
        """The exact cells of the row that was filled in, until each is typed over or drawn on."""
        self._shape: object = None
        self._area = scroll_area(vbox())
        self._drawing = frame(
            vbox(self.pad, hbox(STRETCH, button("Clear", self.pad.clear), STRETCH), spacing=3)
        )
        self.pad.edited.connect(lambda: self._edit(*self.pad.values()))
        self.setLayout(hbox(self._drawing, self._area))

    def set_model(
        self, model: Model, square: PixelGrid | None, defaults: Callable[[], Mapping[str, float]]
    ) -> None:
        """`defaults` gives the class that each new drop-down starts at."""
        self._sources, pixels = model.sources, set(square.columns if square else ())
        typed = [source for name, source in model.sources.items() if name not in pixels]
        self._drawing.setVisible(square is not None)
        self._area.setVisible(bool(typed))
        if square is not None:
            self.pad.set_pixel_grid(square)
        shape = [(source.name, source.type, source.classes) for source in typed]
        if shape != self._shape:
            self._shape, self._filled = shape, {}
            self._build_fields(typed)
            for name, value in defaults().items():
                if isinstance(field := self.fields.get(name), ComboBox):
                    field.set_value(int(value))
        for source in typed:
            if isinstance(field := self.fields[source.name], QLineEdit):
                field.setPlaceholderText(_format_value(source, float(f"{source.fill:.10g}")))

    def set_row(self, cells: ColumnArrays, number: int) -> None:
        """With the one row of `cells`, which has this place in the table."""
        self._filled = {name: values[0].item() for name, values in cells.items()}
        for name, field in self.fields.items():
            if isinstance(field, ComboBox):
                field.set_value(self._filled[name])
            else:
                field.setText(_format_value(self._sources[name], self._filled[name]))
                field.setCursorPosition(0)
        if not self._drawing.isHidden():
            self.pad.set_row(number)

    def cells(self) -> ColumnArrays:
        """Raises for a field that cannot be read."""
        values = self.pad.values() | self._filled
        for name, field in self.fields.items():
            if isinstance(field, ComboBox):
                values[name] = field.value
            elif name not in self._filled:
                values[name] = parse_cell(self._sources[name], field.text())
        return {name: np.array([values[name]]) for name in self._sources}

    def _edit(self, *names: str) -> None:
        for name in names:
            self._filled.pop(name, None)
        self.edited.emit()

    def _build_fields(self, sources: list[Source]) -> None:
        grid = QGridLayout()
        grid.setSpacing(4)
        self.fields = {source.name: self._field(source) for source in sources}
        line = place = 0
        for source in sources:
            title, span = ElidedLabel("small"), 2 if source.type == "date" else 1
            title.set_text(source.name)
            if place + span > FIELDS_ACROSS:
                line, place = line + 1, 0
            grid.addLayout(vbox(title, self.fields[source.name], spacing=0), line, place, 1, span)
            place += span
        for position in range(FIELDS_ACROSS):
            grid.setColumnStretch(position, 1)
        self._area.setWidget(frame(vbox(grid, STRETCH), "page"))

    def _field(self, source: Source) -> QLineEdit | ComboBox:
        if source.type == "category":
            choice = ComboBox(
                source.name, [*enumerate(source.classes), (MISSING_CODE, "(unknown)")], min_chars=3
            )
            choice.value_chosen.connect(lambda: self._edit(source.name))
            return choice
        field = QLineEdit()
        field.setAccessibleName(source.name)
        field.setToolTip("Left blank, it counts as the usual value shown in grey.")
        field.textEdited.connect(lambda: self._edit(source.name))
        return field
