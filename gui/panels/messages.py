"""One line under the toolbar: what just happened, what is wrong, or what to do next."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QLabel, QPushButton, QSizePolicy

from neuroloom.gui.changes import Change, Notice
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, OneLine, button, column, frame, restyle, row

MOST_OFFERS = 3
ICONS = {
    "hint": "lightbulb-on-outline",
    "done": "check-circle-outline",
    "warning": "alert-outline",
    "error": "alert-circle",
}


class MessageBar(Panel):
    follows = Change.EDIT

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._notice: Notice | None = None
        self.shown = Notice("")
        self._icon, self.text = QLabel(), OneLine(hugs=True)
        self.buttons: list[QPushButton] = [button("", partial(self._accept, n)) for n in range(MOST_OFFERS)]
        for widget in self.buttons:
            # A click leaves the focus where it was, as the button is about to go.
            widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._bar = frame(row(self._icon, self.text, *self.buttons, STRETCH, spacing=8))
        self._bar.setContentsMargins(12, 0, 10, 1)
        self.setLayout(column(self._bar))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.document.noticed.connect(self._hear_notice)
        context.runner.changed.connect(self._show)

    def _accept(self, position: int) -> None:
        self.shown.offers[position][1]()

    def _hear_notice(self, notice: Notice | None) -> None:
        state, data = self.document.state, self.document.project.data
        has_finished = notice and notice.text == state.explain_stop(self.document.project.settings)
        if notice and has_finished and not notice.offers and data is not None and not data.is_truth_table:
            notice = replace(notice, offers=tuple(map(self.context.commands.offer, ("results", "export"))))
            for problem in [one for one in self.document.marked_problems if one.fixes][:1]:
                notice = Notice(
                    f"{notice.text} {problem.message}", "warning", self.document.offers_for(problem.message)
                )
        self._notice = notice
        # A notice is taken back just before a change is announced, when guidance would still be stale.
        self._show() if notice else QTimer.singleShot(0, self, self._show)

    def refresh(self, change: Change) -> None:
        self.setFixedHeight(round(33 * theme.scale))
        self._show()

    def _show(self) -> None:
        self.shown = notice = self._notice or self._guidance()
        colours = theme.colours
        colour = {"done": colours.good, "warning": colours.warning, "error": colours.error}.get(notice.level)
        self._icon.setPixmap(
            theme.icon(ICONS[notice.level], colour or colours.accent).pixmap(round(18 * theme.scale))
        )
        self.text.show_text(notice.text)
        restyle(self._bar, "level", notice.level)
        for position, widget in enumerate(self.buttons):
            widget.setVisible(position < len(notice.offers))
            if position < len(notice.offers):
                widget.setText(notice.offers[position][0].replace("&", "&&"))

    def _guidance(self) -> Notice:
        document, runner = self.document, self.context.runner
        project, offer = document.project, self.context.commands.offer
        if runner.is_preparing:
            return Notice(
                "Preparing the training engine. This happens once, and takes a few seconds.", "hint"
            )
        if project.data is None:
            return self._drawing_guidance()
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
        if "Try:" in project.description and not document.state.has_begun:
            return Notice("Read the text above the canvas, and try what it suggests.", "hint")
        if document.state.has_begun:
            return Notice(
                "Press Train to go on, or Reset to start again.", "hint", (offer("results"), offer("export"))
            )
        return Notice(
            f"Press Train to watch this network learn {project.data.table.name}.",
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
