"""A field for each column that the model reads, and its answer for what is typed there."""

from collections.abc import Callable, Mapping

import numpy as np
from PySide6.QtWidgets import QGridLayout, QLineEdit, QScrollArea, QWidget

from neuroloom.engine.data.encoding import Cells, Source
from neuroloom.engine.data.table import MISSING_CODE, Column
from neuroloom.engine.errors import InputError
from neuroloom.engine.model import Model
from neuroloom.engine.predictions import Ranges, extrapolations, typed_cell
from neuroloom.engine.words import short_number
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, Choice, OneLine, column, frame, label, restyle, row, scrolling

FIELDS_ACROSS = 4
CLASSES_SHOWN = 3


class PredictForm(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, QLineEdit | Choice] = {}
        self.ranges: Ranges = {}
        self._shape: object = None
        self._area: QScrollArea = scrolling(column())
        self.answer, self.details = label(role="figure", wrap=True), label(role="muted", wrap=True)
        self._side = scrolling(column(self.answer, self.details, STRETCH, spacing=2))
        self.setLayout(row(self._area, frame(role="rule"), self._side, spacing=10))

    def show_model(self, model: Model, usual: Callable[[], Mapping[str, float]]) -> None:
        """`usual` gives the class that each new drop-down starts at."""
        self._model = model
        self._side.setFixedWidth(round(190 * theme.scale))
        shape = [(source.name, source.type, source.classes) for source in model.sources.values()]
        if shape != self._shape:
            self._shape = shape
            self._build_fields()
            for name, value in usual().items():
                if isinstance(field := self.fields[name], Choice):
                    field.show_value(int(value))
        for name, field in self.fields.items():
            if isinstance(field, QLineEdit):
                source = model.sources[name]
                field.setPlaceholderText(
                    Column(name, source.type, np.empty(0)).spell(float(f"{source.fill:.10g}"))
                )
        self._answer()

    def _build_fields(self) -> None:
        grid = QGridLayout()
        grid.setSpacing(6)
        self.fields = {name: self._field(source) for name, source in self._model.sources.items()}
        for position, (name, field) in enumerate(self.fields.items()):
            title = OneLine("small")
            title.show_text(name)
            grid.addLayout(column(title, field, spacing=0), *divmod(position, FIELDS_ACROSS))
        for position in range(FIELDS_ACROSS):
            grid.setColumnStretch(position, 1)
        self._area.setWidget(frame(column(grid, STRETCH), "page"))

    def _field(self, source: Source) -> QLineEdit | Choice:
        if source.type == "category":
            choice = Choice(source.name, [*enumerate(source.classes), (MISSING_CODE, "(unknown)")], letters=3)
            choice.chosen.connect(self._answer)
            return choice
        field = QLineEdit()
        field.setAccessibleName(source.name)
        field.setToolTip("Left blank, it counts as the usual value shown in grey.")
        field.textEdited.connect(self._answer)
        return field

    def _cells(self) -> Cells:
        return {
            name: np.array(
                [
                    field.value
                    if isinstance(field, Choice)
                    else typed_cell(self._model.sources[name], field.text())
                ]
            )
            for name, field in self.fields.items()
        }

    def _answer(self) -> None:
        answers: list[str] = []
        details: list[str] = []
        doubts: list[str] = []
        try:
            cells = self._cells()
            predicted = self._model.predict(cells)
            if not np.isfinite(np.hstack(predicted)).all():
                raise InputError("These numbers are too large to give an answer.")
        except InputError as error:
            details = [str(error)]
        else:
            doubts = list(extrapolations(self._model, self.ranges, cells))
            for head, [values] in zip(self._model.heads, predicted, strict=True):
                name, classes = head.target.name, head.target.classes
                answers.append(
                    f"{name}: {classes[values.argmax()] if classes else short_number(values[0], 5)}"
                )
                likeliest = np.argsort(-values, kind="stable")[:CLASSES_SHOWN] if classes else ()
                details += [f"p({classes[code]}) = {values[code]:.1%}" for code in likeliest]
        self.answer.setText("\n".join(answers))
        self.answer.setVisible(bool(answers))
        self.details.setText("\n".join(doubts + details))
        restyle(self.details, "role", "warning" if doubts else "muted" if answers else "error")
