"""The lessons as thumbnails. It stays at hand beside an example, and leaves once the user has other data."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPainterPath, QPen, QPixmap, QResizeEvent
from PySide6.QtWidgets import QListWidget, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from neuroloom.gui.actions import Command
from neuroloom.gui.changes import Change
from neuroloom.gui.files.examples import Example, examples, lessons
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.tables import Index
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import column

THUMBNAIL = QSize(112, 70)
"""As shown, at the least. The files have more pixels, for sharp screens and presentation mode."""
GAP, CORNER = 5, 6
CAPTION_FLAGS = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignHCenter
State = QStyle.StateFlag


class Card(QStyledItemDelegate):
    """Reads a picture only when it comes into view."""

    def __init__(self, parent: "Shelf") -> None:
        super().__init__(parent)
        self._shelf = parent

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._shelf.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        lesson, colours = lessons()[index.row()], theme.colours
        is_open = lesson == self._shelf.opened
        marked = is_open or option.state & (State.State_MouseOver | State.State_HasFocus)
        card = QRectF(option.rect).adjusted(GAP, GAP + 2, -GAP, 0)
        box = QRectF(card.x(), card.y(), card.width(), card.width() * THUMBNAIL.height() / THUMBNAIL.width())
        outline = QPainterPath()
        outline.addRoundedRect(box, CORNER, CORNER)
        ratio = painter.device().devicePixelRatioF()
        picture = QPixmap(str(lesson.thumbnail)).scaledToWidth(
            round(box.width() * ratio), Qt.TransformationMode.SmoothTransformation
        )
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setClipPath(outline)
        painter.drawPixmap(box, picture, QRectF(picture.rect()))
        painter.setClipping(False)
        painter.strokePath(
            outline, QPen(QColor(colours.accent if marked else colours.border), 2 if marked else 1)
        )
        painter.setFont(theme.font(12))
        painter.setPen(QColor(colours.accent if is_open else colours.text))
        caption = card.adjusted(-GAP, box.height() + 2, GAP, 0)
        painter.drawText(caption, CAPTION_FLAGS, f"{lesson.number}. {lesson.subject}")
        painter.restore()


class Shelf(QListWidget):
    """Cards in rows that fill its width."""

    def __init__(self) -> None:
        super().__init__()
        self.opened: Example | None = None
        self.setAccessibleName("Lessons")
        self.setItemDelegate(Card(self))
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.addItems([lesson.title for lesson in lessons()])

    def fit_cards(self) -> None:
        room = self.viewport().width() - 2
        width = room // max(1, int(room // (THUMBNAIL.width() * theme.scale + 2 * GAP)))
        picture = (width - 2 * GAP) * THUMBNAIL.height() // THUMBNAIL.width()
        self.setGridSize(QSize(width, picture + 2 * self.fontMetrics().height() + GAP))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.fit_cards()
        super().resizeEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.clicked.emit(self.currentIndex())
        else:
            super().keyPressEvent(event)


class GalleryPanel(Panel):
    follows = Change.OPENED

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.shelf = Shelf()
        self.shelf.clicked.connect(
            lambda index: context.commands.run(f"example_{lessons()[index.row()].name}")
        )
        self.setLayout(column(self.shelf))
        self._shown_beside: str | None = None
        """The name of the data that it stays beside; None while it is not wanted."""
        self.document.changed.connect(self._follow_opening)

    def title(self) -> str:
        return "Lessons"

    def applies(self) -> bool:
        return self._shown_beside == self._data_name()

    def commands(self) -> list[Command]:
        tip = "A short course on neural networks, with things to try"
        return [Command("gallery", "Lessons", "Help", self._open, 10, icon="school-outline", tip=tip)]

    def refresh(self, change: Change) -> None:
        self.shelf.opened = opened = self._example()
        self.shelf.fit_cards()
        self.shelf.setCurrentRow(lessons().index(opened) if opened in lessons() else 0)
        self.shelf.viewport().update()

    def _example(self) -> Example | None:
        """The one that is open, if any."""
        document = self.document
        return next((one for one in examples() if document.path is None and one.title == document.name), None)

    def _data_name(self) -> str:
        data = self.document.project.data
        return data.table.name if data else ""

    def _follow_opening(self, change: Change) -> None:
        if change & Change.OPENED:
            self._shown_beside = self._data_name() if self._example() else None

    def _open(self) -> None:
        self._shown_beside = self._data_name()
        self.wanted.emit()
