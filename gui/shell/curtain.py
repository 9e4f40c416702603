"""What the window shows while it waits for long work: the progress, and a way to cancel."""

from PySide6.QtCore import QCoreApplication, QEvent, QObject, QPoint, QRect, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QMainWindow, QProgressBar, QWidget

from neuroloom.gui.state.waiting import ModalWorker
from neuroloom.gui.widgets import STRETCH, button, hbox, label

Type = QEvent.Type
USER_EVENTS = {
    *(Type.MouseButtonPress, Type.MouseButtonDblClick, Type.MouseMove, Type.Wheel, Type.NativeGesture),
    *(Type.KeyPress, Type.Shortcut, Type.ContextMenu, Type.ToolTip, Type.DragEnter, Type.Drop, Type.Close),
}
STEPS = 1000


class BusyOverlay(QFrame):
    """It lies over the message line. Meanwhile no view is painted, timed, resized or worked by the user."""

    def __init__(self, window: QMainWindow, over: QWidget, worker: ModalWorker) -> None:
        super().__init__(window)
        self._window, self._over, self._waiting = window, over, worker
        self._title, self._bar = label(), QProgressBar(textVisible=False)
        self._bar.setFixedWidth(220)
        self.cancel_button = button("Cancel", worker.cancel)
        self.cancel_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setProperty("level", "hint")
        self.setLayout(hbox(self._title, self._bar, self.cancel_button, STRETCH, spacing=12))
        self.setContentsMargins(12, 0, 10, 1)
        self.hide()
        worker.started.connect(self._lower)
        worker.progress_changed.connect(self._show_share)
        worker.finished.connect(self._lift)

    def _lower(self, title: str, can_cancel: bool) -> None:
        self.cancel_button.setVisible(can_cancel)
        self._title.setText(f"{title}…")
        self.setGeometry(QRect(self._over.mapTo(self._window, QPoint()), self._over.size()))
        self._freeze(True)
        self.raise_()

    def _lift(self) -> None:
        self._freeze(False)

    def _freeze(self, frozen: bool) -> None:
        application, layout, views = (
            QCoreApplication.instance(),
            self._window.layout(),
            self._window.centralWidget(),
        )
        assert application is not None and layout is not None and views is not None
        (application.installEventFilter if frozen else application.removeEventFilter)(self)
        views.setUpdatesEnabled(not frozen)
        self._window.menuBar().setEnabled(not frozen)
        layout.setEnabled(not frozen)
        self.setVisible(frozen)

    def _show_share(self, share: float | None) -> None:
        self._bar.setMaximum(0 if share is None else STEPS)
        self._bar.setValue(round(STEPS * (share or 0)))
        if self._waiting.is_cancelled and self.cancel_button.isVisible():
            self._title.setText("Cancelling…")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == Type.Timer:
            return isinstance(watched, QTimer)  # It fires again, and is heard afterwards.
        if kind == Type.Paint:  # One that was asked for just before.
            return isinstance(watched, QWidget) and not watched.updatesEnabled()
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            self._waiting.cancel()
        if kind not in USER_EVENTS or watched is self.cancel_button or watched.isWindowType():
            return False
        event.ignore()
        return True
