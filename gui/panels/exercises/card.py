"""Beside an exercise's task: what is met so far, a row that fails, and the way to hand in."""

from functools import partial

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout

from neuroloom.engine.logic.exercises.checklist import Answer, Checklist, Item, check_answer
from neuroloom.gui.export.hand_in import name_field
from neuroloom.gui.files import examples
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.logic.latest import Latest
from neuroloom.gui.state.changes import Change
from neuroloom.gui.widgets import STRETCH, button, column, label, restyle, row

MOST_ITEMS = 5
MARGIN, SPACING = 7, 3


class ExerciseCard(Panel):
    follows = Change.MODEL | Change.LOOKS
    resized = Signal()
    hint_wanted = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.checklist: Checklist | None = None
        self._tallest, self._has_passed, self._latest = 0, False, Latest(self)
        self._latest.produced.connect(self._show)
        self.lines = [(label(), label(wrap=True)) for _ in range(MOST_ITEMS)]
        grid = QGridLayout()
        grid.setSpacing(SPACING)
        grid.setColumnStretch(1, 1)
        for place, (mark, text) in enumerate(self.lines):
            text.setAlignment(Qt.AlignmentFlag.AlignTop)
            grid.addWidget(mark, place, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(text, place, 1)
        self.name = name_field(self.document)
        self.name.setMinimumWidth(60)
        self.hint, self.point = button("Hint", self.hint_wanted.emit), button("Show me", self._point_at_fault)
        self.point.setToolTip("Show the row that fails, or select the neurons that break a rule")
        self.hand_in = button("Hand in…", partial(context.commands.run, "hand_in"))
        below = row(self.hint, self.point, self.name, self.hand_in, spacing=4)
        self.setLayout(column(grid, STRETCH, below, margin=MARGIN, spacing=SPACING))

    def applies(self) -> bool:
        return self.document.project.exercise is not None

    def needed_height(self, width: int) -> int:
        """It never shrinks while the exercise is open, or the canvas would jump under the pointer."""
        metrics, room = self.fontMetrics(), QRect(0, 0, max(width - 2 * MARGIN - self._mark_width, 50), 0)
        texts = map(str, self.checklist.items if self.checklist else ())
        heights = [metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, text).height() for text in texts]
        self._tallest = max(self._tallest, sum(heights) + SPACING * len(heights))
        return self._tallest + self.hand_in.sizeHint().height() + 2 * MARGIN + 2 * SPACING

    @property
    def _mark_width(self) -> int:
        return self.fontMetrics().height() + SPACING

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._tallest = 0
            self.resized.emit()

    def refresh(self, change: Change) -> None:
        project = self.document.project
        assert project.exercise is not None and project.data is not None
        if self.name.text() != project.student:
            self.name.setText(project.student)
        reason = self.context.commands.table["hand_in"].why_not()
        self.hand_in.setEnabled(not reason)
        self.hand_in.setToolTip(reason)
        job = partial(check_answer, project.exercise, project.data, Answer.of(project, self.document.model))
        if change & Change.OPENED:
            self.checklist, self._tallest, self._has_passed = None, 0, False
            self._latest.cancel()
        self._latest.soon(job)

    def _show(self, checklist: Checklist) -> None:
        if not self.applies():
            return
        had_failed, self.checklist = self.checklist is not None and not self.checklist.passed, checklist
        for place, (mark, text) in enumerate(self.lines):
            for part in (mark, text):
                part.setVisible(place < len(checklist.items))
        for item, (mark, text) in zip(checklist.items, self.lines, strict=False):
            mark.setText("✓" if item.is_met else "✗")
            restyle(mark, "role", "good" if item.is_met else "error")
            text.setText(str(item))
        self.point.setEnabled(self._fault() is not None)
        restyle(self.hand_in, "role", "primary" if checklist.passed else "")
        self.resized.emit()
        if checklist.passed:
            self._celebrate(is_news=had_failed)

    def _celebrate(self, *, is_news: bool) -> None:
        shipped = examples.exercise_in(self.document.project)
        if shipped is not None:
            examples.tick(self.context.preferences, shipped)
        # A score that hovers round the mark during training is news only once.
        if is_news and not (self._has_passed and self.context.runner.is_training):
            self._has_passed = True
            later = examples.exercises()[shipped.number :] if shipped else []
            offers = [("Next exercise", partial(self.context.commands.run, one.command)) for one in later[:1]]
            self.document.notify("Solved: every rule is met.", "done", *offers)

    def _fault(self) -> Item | None:
        items = self.checklist.items if self.checklist else ()
        return next(
            (item for item in items if not item.is_met and (item.neurons or item.row is not None)), None
        )

    def _point_at_fault(self) -> None:
        if (item := self._fault()) is None:
            return
        project = self.document.project
        assert project.data is not None
        if item.row is None:
            self.document.select(item.neurons)
        elif project.data.is_truth_table:
            bound = {
                i: project.data.table.find(f.terms[0].column) for i, f in project.encoding.inputs.items()
            }
            self.document.set_probe({i: float(c.values[item.row]) for i, c in bound.items() if c is not None})
        else:
            self.context.insight.select_row(item.row)
