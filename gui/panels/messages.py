"""The line under the toolbar: what just happened, what is wrong, or what to do next."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QProgressBar, QPushButton, QSizePolicy

from neuroloom.engine.project.problems import circuit_verdict, is_circuit
from neuroloom.engine.project.setup import TYPED_NAME
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.state.changes import Change, Notice
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, button, column, frame, label, plain_tip, restyle, row

MOST_OFFERS = 3
MOST_JUDGED_ROWS = 50_000
MOST_LISTED, MOST_LINES = 3, 12
"""Items that show unasked, and lines that the bar may grow to."""
ICONS = {
    "hint": "lightbulb-on-outline",
    "done": "check-circle-outline",
    "warning": "alert-outline",
    "error": "alert-circle",
}


class MessageBar(Panel):
    follows = Change.EDIT | Change.WEIGHTS

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._notice: Notice | None = None
        self.shown = Notice("")
        self._icon, self.text = QLabel(), label(wrap=True)
        self._lists_all, self._more = False, button("", self._list_all)
        self._busy = QProgressBar(maximum=0, textVisible=False)
        self._busy.setFixedWidth(120)
        self.buttons: list[QPushButton] = [button("", partial(self._accept, n)) for n in range(MOST_OFFERS)]
        for widget in (*self.buttons, self._more):
            # A click leaves the focus where it was, as the button is about to go.
            widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._bar = frame(
            row(self._icon, self.text, self._busy, self._more, *self.buttons, STRETCH, spacing=8)
        )
        self._bar.setContentsMargins(12, 0, 10, 1)
        self.setLayout(column(self._bar))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._show)
        self.document.noticed.connect(self._hear_notice)
        context.runner.changed.connect(self._show)

    def _accept(self, position: int) -> None:
        self.shown.offers[position][1]()

    def _hear_notice(self, notice: Notice | None) -> None:
        state, data = self.document.state, self.document.project.data
        has_finished = (
            notice
            and state.stop
            and notice.text.startswith(state.explain_stop(self.document.project.settings))
        )
        if notice and has_finished and not notice.offers and data is not None and not data.is_truth_table:
            notice = replace(notice, offers=tuple(map(self.context.commands.offer, ("results", "export"))))
            for problem in [one for one in self.document.marked_problems if one.fixes][:1]:
                notice = Notice(
                    f"{notice.text}\n{problem.message}", "warning", self.document.offers_for(problem.message)
                )
        self._notice, self._lists_all = notice, False
        # A notice is taken back just before a change is announced, when guidance would still be stale.
        if notice:
            self._show()
        else:
            self._soon.start()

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
        """The text takes the width that it needs, and the bar grows until none of it is cut off."""
        metrics = self.text.fontMetrics()
        others = [one for one in (self._icon, self._busy, self._more, *self.buttons) if not one.isHidden()]
        room = max(200, self.width() - 30 - sum(one.sizeHint().width() + 8 for one in others))
        width = min(room, metrics.size(0, self.text.text()).width() + 4)
        height = min(self.text.heightForWidth(width), MOST_LINES * metrics.lineSpacing())
        self.text.setFixedWidth(width)
        self.setFixedHeight(max(round(33 * theme.scale), height + 8))

    def _show(self) -> None:
        self.shown = notice = self._notice or self._guidance()
        colours = theme.colours
        colour = {"done": colours.good, "warning": colours.warning, "error": colours.error}.get(notice.level)
        self._icon.setPixmap(
            theme.icon(ICONS[notice.level], colour or colours.accent).pixmap(round(18 * theme.scale))
        )
        items = [line for line in notice.text.splitlines() if line.strip()]
        listed = items if self._lists_all or len(items) <= MOST_LISTED + 1 else items[:MOST_LISTED]
        self.text.setText("\n".join(f"•  {item}" if len(items) > 1 else item for item in listed))
        self.text.setToolTip(plain_tip(notice.text))
        self._more.setText(f"{len(items) - len(listed)} more")
        self._more.setVisible(listed is not items)
        self._busy.setVisible(self.context.runner.is_preparing)
        restyle(self._bar, "level", notice.level)
        for position, widget in enumerate(self.buttons):
            widget.setVisible(position < len(notice.offers))
            if position < len(notice.offers):
                widget.setText(notice.offers[position][0].replace("&", "&&"))
        self._fit()

    def _guidance(self) -> Notice:
        document, runner = self.document, self.context.runner
        project, offer = document.project, self.context.commands.offer
        if runner.is_preparing:
            return Notice(
                "Preparing the training engine. This happens once, and takes a few seconds.", "hint"
            )
        if project.data is None:
            return self._drawing_guidance()
        if project.exercise and not project.network.edge_count:
            return Notice(
                "Read the task above the canvas. Drag from one neuron to another to wire them.", "hint"
            )
        if project.data.is_truth_table and not len(project.network):
            text = "Build a circuit for this goal, draw one, or let a network learn it."
            return Notice(text, "hint", (offer("build_circuit"), offer("learn_network")))
        for problem in document.marked_problems:
            is_next_step = not problem.neurons and not project.data.targets
            return Notice(
                problem.message, "hint" if is_next_step else "warning", document.offers_for(problem.message)
            )
        if runner.is_training:
            return Notice("Training. You can go on editing: the weights that remain are kept.", "hint")
        if runner.follows_edits:
            return Notice("Live, or Train as you draw, is on: every edit retrains at once.", "hint")
        if project.data.is_truth_table:
            return Notice(
                "Click an input to switch it. The truth table marks the rows that miss the goal.", "hint"
            )
        is_quick = project.data.table.rows <= MOST_JUDGED_ROWS
        if is_quick and document.fitted_model is not None and is_circuit(project.network):
            text, is_right = circuit_verdict(project)
            return Notice(text, "done" if is_right else "hint")
        if "Try:" in project.description and not document.state.has_begun:
            return Notice("Read the text above the canvas, and try what it suggests.", "hint")
        if document.state.has_begun or project.start_weights is not None:
            return Notice(
                "Press Train to go on, or Reset to start again.", "hint", (offer("results"), offer("export"))
            )
        name = project.data.table.name
        return Notice(
            f"Press Train to watch this network learn {'these rows' if name == TYPED_NAME else name}.",
            "hint",
            (offer("open_table"),),
        )

    def _drawing_guidance(self) -> Notice:
        network = self.document.project.network
        offers = tuple(map(self.context.commands.offer, ("open_table", "generate")))
        if not network.inputs or not network.outputs:
            return Notice(
                "Drag inputs, neurons and an output onto the canvas, or start from data.",
                "hint",
                offers,
            )
        offers = (offers[0], self.context.commands.offer("type_table"), offers[1])
        if not all(network.graph.pred[i] for i in network.outputs):
            return Notice("Drag from one neuron to another to connect them.", "hint", offers)
        for problem in self.document.marked_problems:
            if problem.neurons:
                return Notice(problem.message, "warning", self.document.offers_for(problem.message))
        if self.document.is_boolean:
            return Notice(
                "Click an input to switch it. To train, type a formula under Goal, or open a table.",
                "hint",
                offers,
            )
        return Notice("This model has no data with it. Open a table to train it further.", "hint", offers)
