"""The message bar under the toolbar, and the busy overlay that covers it during long work."""

from dataclasses import replace
from functools import partial

import shiboken6
from PySide6.QtCore import QCoreApplication, QEvent, QObject, QPoint, QRect, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QLabel, QMainWindow, QProgressBar, QPushButton, QSizePolicy, QWidget

from neuroloom.engine.project.datasets import TYPED_TABLE_NAME
from neuroloom.engine.project.problems import describe_circuit_score, is_circuit
from neuroloom.gui.document.changes import Change, StatusMessage
from neuroloom.gui.document.document import Document
from neuroloom.gui.widgets.controls import (
    STRETCH,
    button,
    frame,
    hbox,
    label,
    plain_tooltip,
    set_style_property,
    vbox,
)
from neuroloom.gui.widgets.panel import AppContext, Panel
from neuroloom.gui.widgets.theme import theme

MAX_ACTIONS = 3
MAX_SCORED_ROWS = 50_000
"""Up to here a circuit is scored after every edit."""
MAX_LISTED, MAX_LINES = 3, 12
"""Items that show unasked, and lines that the bar may grow to."""
ICONS = {
    "hint": "lightbulb-on-outline",
    "done": "check-circle-outline",
    "warning": "alert-outline",
    "error": "alert-circle",
}


class MessageBar(Panel):
    """Shows the latest posted message with its buttons, or else a hint at what to do next."""

    observed_changes = Change.EDIT | Change.WEIGHTS

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._posted: StatusMessage | None = None
        self.message = StatusMessage("")
        self._icon, self.text = QLabel(), label(wrap=True)
        self._lists_all, self._more = False, button("", self._list_all)
        self._compiling_bar = QProgressBar(maximum=0, textVisible=False)
        self._compiling_bar.setFixedWidth(120)
        self.buttons: list[QPushButton] = [
            button("", partial(self._run_action, n)) for n in range(MAX_ACTIONS)
        ]
        for widget in (*self.buttons, self._more):
            # A click leaves the focus where it was, as the button is about to go.
            widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._bar = frame(
            hbox(self._icon, self.text, self._compiling_bar, self._more, *self.buttons, STRETCH, spacing=8)
        )
        self._bar.setContentsMargins(12, 0, 10, 1)
        self.setLayout(vbox(self._bar))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._show_timer = QTimer(self, singleShot=True, interval=0)
        self._show_timer.timeout.connect(self._show)
        self.document.message_posted.connect(self._on_message_posted)
        context.runner.state_changed.connect(self._show)

    def _run_action(self, position: int) -> None:
        self.message.actions[position][1]()

    def _on_message_posted(self, message: StatusMessage | None) -> None:
        state, data = self.document.training_state, self.document.project.data
        has_finished = (
            message
            and state.stop
            and message.text.startswith(state.describe_stop(self.document.project.settings))
        )
        if message and has_finished and not message.actions and data is not None and not data.is_goal:
            message = replace(
                message, actions=tuple(map(self.context.commands.message_action, ("results", "export")))
            )
            for problem in [problem for problem in self.document.marked_problems if problem.fixes][:1]:
                message = StatusMessage(
                    f"{message.text}\n{problem.message}",
                    "warning",
                    self.document.fix_actions(problem.message),
                )
        self._posted, self._lists_all = message, False
        # A message is taken back just before a change is announced, when guidance would still be stale.
        if message:
            self._show()
        else:
            self._show_timer.start()

    def refresh(self, change: Change) -> None:
        if change != Change.WEIGHTS or not self.context.runner.is_training:
            self._show()

    def _list_all(self) -> None:
        self._lists_all = True
        self._show()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._fit()

    def _fit(self) -> None:
        """Gives the text the width that it needs, and grows the bar until none of it is cut off."""
        metrics = self.text.fontMetrics()
        others = [
            widget
            for widget in (self._icon, self._compiling_bar, self._more, *self.buttons)
            if not widget.isHidden()
        ]
        available = max(200, self.width() - 30 - sum(widget.sizeHint().width() + 8 for widget in others))
        width = min(available, metrics.size(0, self.text.text()).width() + 4)
        height = min(self.text.heightForWidth(width), MAX_LINES * metrics.lineSpacing())
        self.text.setFixedWidth(width)
        self.setFixedHeight(max(round(33 * theme.scale), height + 8))

    def _show(self) -> None:
        self.message = message = self._posted or self._guidance()
        colours = theme.colours
        colour = {"done": colours.good, "warning": colours.warning, "error": colours.error}.get(message.level)
        self._icon.setPixmap(
            theme.icon(ICONS[message.level], colour or colours.accent).pixmap(round(18 * theme.scale))
        )
        items = [line for line in message.text.splitlines() if line.strip()]
        listed = items if self._lists_all or len(items) <= MAX_LISTED + 1 else items[:MAX_LISTED]
        self.text.setText("\n".join(f"•  {item}" if len(items) > 1 else item for item in listed))
        self.text.setToolTip(plain_tooltip(message.text))
        self._more.setText(f"{len(items) - len(listed)} more")
        self._more.setVisible(listed is not items)
        self._compiling_bar.setVisible(self.context.runner.is_compiling)
        set_style_property(self._bar, "level", message.level)
        for position, widget in enumerate(self.buttons):
            widget.setVisible(position < len(message.actions))
            if position < len(message.actions):
                widget.setText(message.actions[position][0].replace("&", "&&"))
        self._fit()

    def _guidance(self) -> StatusMessage:
        """Returns the hint or warning that suits the state of the project."""
        document, runner = self.document, self.context.runner
        project, action = document.project, self.context.commands.message_action
        if runner.is_compiling:
            return StatusMessage(
                "Preparing the training engine. This happens once, and takes a few seconds.", "hint"
            )
        if project.data is None:
            return self._drawing_guidance()
        if project.exercise and not project.network.edge_count:
            return StatusMessage(
                "Read the task above the canvas. Drag from one neuron to another to wire them.", "hint"
            )
        if project.data.is_goal and not len(project.network):
            text = "Build a circuit for this goal, draw one, or let a network learn it."
            return StatusMessage(text, "hint", (action("build_circuit"), action("learn_network")))
        for problem in document.marked_problems:
            is_next_step = not problem.neurons and not project.data.targets
            return StatusMessage(
                problem.message, "hint" if is_next_step else "warning", document.fix_actions(problem.message)
            )
        if runner.is_training:
            return StatusMessage("Training. You can go on editing: the weights that remain are kept.", "hint")
        if runner.retrains_on_edit:
            return StatusMessage("Live, or Train as you draw, is on: every edit retrains at once.", "hint")
        if project.data.is_goal:
            return StatusMessage(
                "Click an input to switch it. The truth table marks the rows that miss the goal.", "hint"
            )
        is_quick = project.data.table.rows <= MAX_SCORED_ROWS
        if is_quick and document.bound_model is not None and is_circuit(project.network):
            text, is_right = describe_circuit_score(project)
            return StatusMessage(text, "done" if is_right else "hint")
        if "Try:" in project.description and not document.training_state.has_started:
            return StatusMessage("Read the text above the canvas, and try what it suggests.", "hint")
        if document.training_state.has_started or project.start_weights is not None:
            return StatusMessage(
                "Press Train to go on, or Reset to start again.",
                "hint",
                (action("results"), action("export")),
            )
        name = project.data.table.name
        return StatusMessage(
            f"Press Train to watch this network learn {'these rows' if name == TYPED_TABLE_NAME else name}.",
            "hint",
            (action("open_table"),),
        )

    def _drawing_guidance(self) -> StatusMessage:
        network = self.document.project.network
        actions = tuple(map(self.context.commands.message_action, ("open_table", "generate")))
        if not network.inputs or not network.outputs:
            return StatusMessage(
                "Drag inputs, neurons and an output onto the canvas, or start from data.",
                "hint",
                actions,
            )
        actions = (actions[0], self.context.commands.message_action("type_table"), actions[1])
        if not all(network.graph.pred[i] for i in network.outputs):
            return StatusMessage("Drag from one neuron to another to connect them.", "hint", actions)
        for problem in self.document.marked_problems:
            if problem.neurons:
                return StatusMessage(problem.message, "warning", self.document.fix_actions(problem.message))
        if self.document.is_boolean:
            return StatusMessage(
                "Click an input to switch it. To train, type a formula under Goal, or open a table.",
                "hint",
                actions,
            )
        return StatusMessage(
            "This model has no data with it. Open a table to train it further.", "hint", actions
        )


Type = QEvent.Type
USER_EVENTS = {
    *(Type.MouseButtonPress, Type.MouseButtonDblClick, Type.MouseMove, Type.Wheel, Type.NativeGesture),
    *(Type.KeyPress, Type.Shortcut, Type.ContextMenu, Type.ToolTip, Type.DragEnter, Type.Drop, Type.Close),
}
PROGRESS_STEPS = 1000


class BusyOverlay(QFrame):
    """Covers the message bar during a modal job, and keeps the user's input and the timers waiting.

    The views go on painting, unless the job is exclusive: then they keep the picture that they have.
    """

    def __init__(self, window: QMainWindow, covered: QWidget, document: Document) -> None:
        super().__init__(window)
        self._window, self._covered, self._document = window, covered, document
        self._title, self._bar = label(), QProgressBar(textVisible=False)
        self._bar.setFixedWidth(220)
        self._paused_timers: list[QTimer] = []
        self.cancel_button = button("Cancel", self._cancel)
        self.cancel_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setProperty("level", "hint")
        self.setLayout(hbox(self._title, self._bar, self.cancel_button, STRETCH, spacing=12))
        self.setContentsMargins(12, 0, 10, 1)
        self.hide()
        document.busy_changed.connect(self._follow_job)
        document.modal_worker.progress_changed.connect(self._show_progress)

    def _follow_job(self) -> None:
        job = self._document.modal_job
        if job is None and self.isHidden():
            return
        application = QCoreApplication.instance()
        layout, views = self._window.layout(), self._window.centralWidget()
        assert application is not None and layout is not None and views is not None
        (application.installEventFilter if job else application.removeEventFilter)(self)
        self._window.menuBar().setEnabled(not job)
        is_frozen = job is not None and job.is_exclusive
        views.setUpdatesEnabled(not is_frozen)
        layout.setEnabled(not is_frozen)
        layout.update()
        self.setVisible(job is not None)
        if job is None:
            for timer in filter(shiboken6.isValid, self._paused_timers):
                timer.start()
            self._paused_timers.clear()
        else:
            self._title.setText(f"{job.title}…")
            self._bar.setMaximum(0)
            self.cancel_button.setVisible(not job.is_exclusive)
            self._cover()

    def _cover(self) -> None:
        self.setGeometry(QRect(self._covered.mapTo(self._window, QPoint()), self._covered.size()))
        self.raise_()

    def _show_progress(self, fraction: float) -> None:
        self._bar.setMaximum(PROGRESS_STEPS)
        self._bar.setValue(round(PROGRESS_STEPS * fraction))

    def _cancel(self) -> None:
        if self.cancel_button.isVisible():
            self._title.setText("Cancelling…")
            self._document.modal_worker.cancel()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == Type.Timer and isinstance(watched, QTimer):
            if watched.parent() is self._document.modal_worker or watched not in self._window.findChildren(
                QTimer
            ):
                return False
            watched.stop()
            self._paused_timers.append(watched)
            return True
        if kind == Type.Paint:  # One that was asked for just before the freeze.
            return isinstance(watched, QWidget) and not watched.updatesEnabled()
        if kind in (Type.Resize, Type.Move) and watched is self._covered:
            self._cover()
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            self._cancel()
        if kind not in USER_EVENTS or watched is self.cancel_button or watched.isWindowType():
            return False
        event.ignore()
        return True
