"""The Lessons panel. It is shown beside an example or exercise, and leaves once the user has other data."""

from functools import partial

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QFontMetrics,
    QKeyEvent,
    QPainter,
    QPainterPath,
    QPen,
    QPixmap,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QListWidget, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from neuroloom.gui.document.changes import Change
from neuroloom.gui.files.projects import ExampleProject, examples, exercises, is_solved_exercise, lessons
from neuroloom.gui.widgets.commands import Command
from neuroloom.gui.widgets.controls import frame, hbox, label, vbox
from neuroloom.gui.widgets.panel import AppContext, Panel
from neuroloom.gui.widgets.tables import ModelIndex
from neuroloom.gui.widgets.theme import DARK, theme

THUMBNAIL = QSize(112, 70)
"""The smallest size shown. The files have more pixels, for sharp screens and presentation mode."""
GAP, CORNER, EXERCISE_LIST_WIDTH = 5, 6, 170
CAPTION_FLAGS = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignHCenter
State = QStyle.StateFlag


class LessonDelegate(QStyledItemDelegate):
    """Paints a lesson's card. Its thumbnail is only loaded when it comes into view."""

    def __init__(self, parent: "LessonGrid") -> None:
        super().__init__(parent)
        self._grid = parent

    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        return self._grid.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        lesson, colours = lessons()[index.row()] if index.row() < len(lessons()) else None, theme.colours
        is_open = lesson is not None and lesson == self._grid.open_example
        is_highlighted = is_open or option.state & (State.State_MouseOver | State.State_HasFocus)
        card = QRectF(option.rect).adjusted(GAP, GAP + 2, -GAP, 0)
        box = QRectF(card.x(), card.y(), card.width(), card.width() * THUMBNAIL.height() / THUMBNAIL.width())
        outline = QPainterPath()
        outline.addRoundedRect(box, CORNER, CORNER)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setClipPath(outline)
        if lesson is None:
            painter.fillRect(box, QColor(colours.accent_soft))
            inset = box.height() / 5
            icon = theme.icon("format-list-checks", colours.accent)
            icon.paint(painter, box.adjusted(inset, inset, -inset, -inset).toRect())
        else:
            width = round(box.width() * painter.device().devicePixelRatioF())
            picture = QPixmap(str(lesson.thumbnail(dark=colours is DARK)))
            picture = picture.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
            painter.drawPixmap(box, picture, QRectF(picture.rect()))
        painter.setClipping(False)
        pen = QPen(QColor(colours.accent), 2) if is_highlighted else QPen(QColor(colours.border), 1)
        painter.strokePath(outline, pen)
        painter.setFont(theme.font(12))
        painter.setPen(QColor(colours.accent if is_open else colours.text))
        caption = f"{lesson.number}. {lesson.subject}" if lesson else index.data()
        painter.drawText(card.adjusted(-GAP, box.height() + 2, GAP, 0), CAPTION_FLAGS, caption)
        painter.restore()


class SingleClickList(QListWidget):
    """A list in which one click, Enter or Space opens an item."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.clicked.emit(self.currentIndex())
        else:
            super().keyPressEvent(event)


class LessonGrid(SingleClickList):
    """A card for each lesson, in rows that fill the width. The last card opens the list of exercises."""

    def __init__(self) -> None:
        super().__init__("Lessons")
        self.open_example: ExampleProject | None = None
        self.setItemDelegate(LessonDelegate(self))
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.addItems([*(lesson.title for lesson in lessons()), "Exercises"])

    def fit_cards(self) -> None:
        """Sizes the cards so that a whole number of them fills each row."""
        available = self.viewport().width() - 2
        width = available // max(1, int(available // (THUMBNAIL.width() * theme.scale + 2 * GAP)))
        picture = (width - 2 * GAP) * THUMBNAIL.height() // THUMBNAIL.width()
        caption = 2 * QFontMetrics(theme.font(12)).lineSpacing()
        self.setGridSize(QSize(width, GAP + 2 + picture + 3 + caption))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.fit_cards()
        super().resizeEvent(event)


class LessonsPanel(Panel):
    """The grid of lessons, beside the list of exercises with a tick for each that is solved."""

    observed_changes = Change.OPENED

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.lesson_grid, self.exercise_list = LessonGrid(), SingleClickList("Exercises")
        self.progress = label(role="heading")
        self.exercise_list.addItems([f"{example.number}. {example.subject}" for example in exercises()])
        self.exercise_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.progress.setContentsMargins(6, 5, 6, 2)
        self.lesson_grid.clicked.connect(partial(self._open_item, lessons()))
        self.exercise_list.clicked.connect(partial(self._open_item, exercises()))
        exercise_layout = vbox(self.progress, self.exercise_list, spacing=0)
        self._exercise_frame = frame(hbox(frame(role="rule"), exercise_layout, spacing=0), "card")
        self._exercise_frame.hide()  # Until its card is clicked, so that the first screen stays calm.
        self.setLayout(hbox(self.lesson_grid, self._exercise_frame, spacing=0))
        self._requested_for: str | None = None
        """The name of the table that was open when the panel was requested. None if it was not."""
        self.document.changed.connect(self._on_project_opened)
        self.document.message_posted.connect(self._update_solved)  # Solving an exercise is announced.

    def title(self) -> str:
        return "Lessons"

    def is_applicable(self) -> bool:
        return self._requested_for == self._data_name()

    def commands(self) -> list[Command]:
        tip = "A short course on neural networks, with things to try and exercises to solve"
        return [
            Command(
                "gallery", "Lessons and exercises", "Help", self._open, 10, icon="school-outline", tip=tip
            )
        ]

    def refresh(self, change: Change) -> None:
        self.lesson_grid.open_example = opened = self._open_example()
        self.lesson_grid.fit_cards()
        self.lesson_grid.setCurrentRow(lessons().index(opened) if opened in lessons() else 0)
        self.lesson_grid.viewport().update()
        self._exercise_frame.setFixedWidth(round(EXERCISE_LIST_WIDTH * theme.scale))
        self.exercise_list.setIconSize(QSize(15, 15) * theme.scale)
        self.exercise_list.setCurrentRow(exercises().index(opened) if opened in exercises() else -1)
        self._update_solved()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._update_solved()

    def _update_solved(self) -> None:
        if not self.isVisible():
            return
        solved = [is_solved_exercise(self.context.preferences, example) for example in exercises()]
        solved_icon = theme.icon("check-circle", theme.colours.good)
        unsolved_icon = theme.icon("circle-outline", theme.colours.faint)
        for row, is_solved in enumerate(solved):
            self.exercise_list.item(row).setIcon(solved_icon if is_solved else unsolved_icon)
            self.exercise_list.item(row).setToolTip("Solved" if is_solved else "")
        self.progress.setText(f"Exercises: {sum(solved)} of {len(solved)}" if any(solved) else "Exercises")

    def _open_example(self) -> ExampleProject | None:
        """Returns the example or exercise that is open, if any."""
        name = self.document.name if self.document.path is None else None
        return next((example for example in (*examples(), *exercises()) if example.title == name), None)

    def _data_name(self) -> str:
        data = self.document.project.data
        return data.table.name if data else ""

    def _on_project_opened(self, change: Change) -> None:
        if change & Change.OPENED:
            self._exercise_frame.setVisible(self.document.project.exercise is not None)
            self._requested_for = self._data_name() if self._open_example() else None

    def _open(self) -> None:
        self._requested_for = self._data_name()
        self.show_requested.emit()

    def _open_item(self, projects: list[ExampleProject], index: ModelIndex) -> None:
        if index.row() < len(projects):
            self.context.commands.run(projects[index.row()].command_id)
        else:
            self._exercise_frame.show()
