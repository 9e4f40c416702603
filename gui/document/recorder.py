"""Keeps the timeline of the document's run, and takes the document back along it."""

import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QObject

from neuroloom.engine.inspection import timeline
from neuroloom.engine.inspection.timeline import Checkpoint, Timeline
from neuroloom.engine.project.problems import project_loss
from neuroloom.engine.project.training_state import TrainingState
from neuroloom.engine.project.undo import TRAINING_TITLE
from neuroloom.engine.training import fit
from neuroloom.engine.training.trainer import JobCache, TrainingJob
from neuroloom.gui.document.document import Document

REMEMBERED_FOR_UNDO = 6


@dataclass(frozen=True)
class Recording:
    past: Timeline
    """Ends in the document's present state."""
    full: Timeline
    """The same, or after going back, the run with its future."""


class TimelineRecorder(QObject):
    """It holds on to snapshots that training makes anyway, and computes nothing until asked."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._state: TrainingState | None = None
        self._record: Recording | None = None
        self._basis: tuple[object, ...] = ()
        # Undo brings back the very state objects, so they tell which record to go on with.
        self._known: weakref.WeakKeyDictionary[TrainingState, weakref.ref[Recording]] = (
            weakref.WeakKeyDictionary()
        )
        self._recent: deque[Recording] = deque(maxlen=REMEMBERED_FOR_UNDO)
        document.changed.connect(self.recording)

    @classmethod
    def for_document(cls, document: Document) -> "TimelineRecorder":
        return document.findChild(cls) or cls(document)

    def recording(self) -> Recording:
        document, state = self._document, self._document.training_state
        if self._record is None or state is not self._state:
            moment = Checkpoint(replace(state, parameters=document.parameters), document.project.settings)
            if self._record is not None and state is not document.project.training:
                record = _ending(self._record.past.appended(moment))
            else:
                record = self._at_rest(moment)
                self._remember(state, record)
            self._state, self._record = state, record
        assert self._record is not None
        return self._record

    def _at_rest(self, moment: Checkpoint) -> Recording:
        document, project = self._document, self._document.project
        before, self._basis = (
            self._basis,
            (project, document.plan, project.data, fit.training_encoding(project)),
        )
        known = self._known.get(project.training)
        if known is not None and (record := known()):
            return record
        if known is not None or self._record is None or before[0] is not project:
            return _ending(timeline.infer_timeline(project, document.plan, moment))
        if before != self._basis:
            return _ending(timeline.start_timeline(moment))
        was_trained = [step.title for step in document.undo_stack.done[-1:]] == [TRAINING_TITLE]
        return _ending(
            self._record.past.appended(
                replace(moment, is_boundary=bool(moment.state.stop) or not was_trained)
            )
        )

    def _remember(self, state: TrainingState, record: Recording) -> None:
        self._known[state] = weakref.ref(record)
        if not any(one is record for one in self._recent):
            self._recent.append(record)

    def rewind_to(self, moment: Checkpoint, merge_key: object = None, *, with_settings: bool = False) -> None:
        """One undoable step to a moment of the present record."""
        whole = self.recording().full
        with self._document.edit("Go back in training", merge_key) as project:
            if with_settings:
                project.settings = moment.settings
            timeline.restore_checkpoint(project, self._document.plan, moment)
            state = replace(project.training, parameters=moment.state.parameters)
            if self._recent[-1].past is not whole:
                self._recent.pop()  # Or one drag would push out all that undo may want.
            self._remember(
                project.training, Recording(whole.appended(Checkpoint(state, project.settings, True)), whole)
            )


def _ending(past: Timeline) -> Recording:
    return Recording(past, past)


def job_factory(document: Document, jobs: JobCache) -> Callable[[], TrainingJob]:
    """Makes the document's present job when called, on any thread. The project must be able to train."""
    project, loss = document.project, project_loss(document.project)
    assert loss is not None
    model = document.training_model
    return partial(jobs.get_job, model, project.dataset, loss, project.settings)
