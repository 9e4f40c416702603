"""The open project, its undo stack and its change signals. Views follow it, and never call each other."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, Signal

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import Signals, forward
from neuroloom.engine.compute.plan import Plan, make_plan, read_parameters
from neuroloom.engine.errors import InputError
from neuroloom.engine.model import Model, make_model
from neuroloom.engine.network.graph import Patch
from neuroloom.engine.network.parts import Link
from neuroloom.engine.project import Project
from neuroloom.engine.training import session
from neuroloom.engine.training.problems import Fix, Problem, data_problems, find_problems
from neuroloom.engine.training.state import TrainingState
from neuroloom.gui.changes import Change, Level, Notice, Offer, Selection, classify
from neuroloom.gui.undo import TRAINING, Step, UndoStack, recorded


class Document(QObject):
    changed = Signal(object)
    """Carries a `Change`."""
    status_changed = Signal()
    """The name, the saved state or the undo stack."""
    noticed = Signal(object)
    """Carries a `Notice`, or None to take the last one back."""
    file_offered = Signal(object)
    """Carries the path of a table or a PLA that the user opened or dropped, for its panel to load."""
    interrupting = Signal(bool)
    """The runner must hand in its stretch of training now. True if it should also pause."""
    interrupted = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._held: Change | None = None
        """While an edit closes a stretch of training: what is to be announced together with the edit."""
        self._announcing, self._owes_probe = 0, False
        self._reset(Project(), None, "")

    def _reset(self, project: Project, path: Path | None, name: str) -> None:
        self.project, self.path, self.name = project, path, name or (path.stem if path else "Untitled")
        self.undo_stack = UndoStack()
        self.selection = Selection()
        self.probe: dict[int, float] = {}
        """The values that the user has put on input neurons; 0 where absent."""
        self._saved_position: object = self.undo_stack.position
        self._live: TrainingState | None = None
        self._forget(Change.EVERYTHING)

    def open(self, project: Project, path: Path | None = None, name: str = "", *, saved: bool = True) -> None:
        """`path` is where Save writes; an example or an import has none."""
        self.interrupting.emit(True)
        self._reset(project, path, name)
        if not saved:
            self._saved_position = None
        self.noticed.emit(None)
        self._announce(Change.EVERYTHING)

    @property
    def is_modified(self) -> bool:
        return self._live is not None or self._saved_position is not self.undo_stack.position

    @property
    def began_saved(self) -> bool:
        """Undoing every step would lead back to what is on disk."""
        return self._saved_position is self.undo_stack.floor

    def mark_saved(self, path: Path) -> None:
        self.path, self.name, self._saved_position = path, path.stem, self.undo_stack.position
        self.status_changed.emit()

    def branch_off(self, name: str) -> None:
        """The latest edit has made another project of this one, which Save must not write over the old."""
        self.undo_stack.done[-1].home = self.path, self.name
        self.path, self.name = None, name
        self.status_changed.emit()

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.project.network)

    @cached_property
    def problems(self) -> list[Problem]:
        return find_problems(self.project)

    @property
    def obstacle(self) -> str:
        """Why training cannot start, or nothing."""
        return next((problem.message for problem in self.problems if problem.blocks), "")

    @cached_property
    def marked_problems(self) -> list[Problem]:
        """Those worth showing unasked. A circuit of step neurons is not wrong for being hard to train."""
        nodes = self.project.network.graph.nodes.values()
        if not self.is_boolean or any(
            node["activation"] != "step" and node["kind"] != "input" for node in nodes
        ):
            return self.problems
        unbound = {problem.message for problem in data_problems(self.project)}
        return [one for one in self.problems if one.message in unbound or not (one.blocks or one.fixes)]

    @cached_property
    def _resting_parameters(self) -> Floats:
        return read_parameters(self.project.network, self.plan)

    @cached_property
    def _bound_model(self) -> Model | None:
        encoding = self.project.encoding if self._live is None else session.training_encoding(self.project)
        try:
            return make_model(self.project.network, encoding, self.plan)
        except InputError:
            return None

    @property
    def state(self) -> TrainingState:
        return self._live or self.project.training

    @property
    def has_random_weights(self) -> bool:
        return not (self.project.weights_matter or self.state.has_begun)

    @property
    def parameters(self) -> Floats:
        """In the plan's order. During training these are the trainer's, and the graph lags behind."""
        return (
            self._resting_parameters
            if self._live is None or self._live.parameters is None
            else self._live.parameters
        )

    @property
    def model(self) -> Model | None:
        """With the present parameters; None while the network cannot predict."""
        return self._bound_model and replace(self._bound_model, parameters=self.parameters)

    @property
    def fitted_model(self) -> Model | None:
        """The model, if every input and output is bound to the project's data."""
        data, encoding, network = self.project.data, self.project.encoding, self.project.network
        if data is None or not data.targets:
            return None
        bound = encoding.inputs.keys() >= set(network.inputs) and encoding.outputs.keys() >= set(
            network.outputs
        )
        return self.model if bound else None

    @property
    def is_boolean(self) -> bool:
        """Inputs are switches: there is no table whose units they would carry."""
        data, inputs = self.project.data, self.project.encoding.inputs
        if data is not None:
            return data.is_truth_table
        return not any(i in self.project.network and feature.is_scaled for i, feature in inputs.items())

    def probe_signals(self) -> Signals:
        """What every neuron does for the probed input values, as one row."""
        plan = self.plan
        inputs = np.array([[self.probe.get(i, 0.0) for i in plan.neuron_ids[: plan.input_count]]])
        with np.errstate(all="ignore"):
            return forward(plan, self.parameters, inputs)

    def set_probe(self, values: dict[int, float]) -> None:
        self.probe = values
        self.announce_probe()

    def announce_probe(self) -> None:
        """It waits for an edit that is being announced, or a view would redraw before it knew of that."""
        self._owes_probe = bool(self._announcing)
        if not self._owes_probe:
            self.changed.emit(Change.PROBE)

    def select(
        self, neurons: Iterable[int] = (), links: Iterable[Link] = (), notes: Iterable[int] = ()
    ) -> None:
        self.set_selection(Selection(frozenset(neurons), frozenset(links), frozenset(notes)))

    def set_selection(self, selection: Selection) -> None:
        selection = selection.within(self.project)
        if selection != self.selection:
            self.selection = selection
            self.changed.emit(Change.SELECTION)

    def notify(self, text: str, level: Level = "done", *offers: Offer) -> None:
        self.noticed.emit(Notice(text, level, offers))

    def offers_for(self, message: str) -> tuple[Offer, ...]:
        """The one-click fixes of the problem that has this message."""
        fixes = [fix for problem in self.problems if problem.message == message for fix in problem.fixes]
        return tuple((fix.title, partial(self._apply, fix)) for fix in fixes)

    def _apply(self, fix: Fix) -> None:
        with self.edit(fix.title) as project:
            fix.apply(project)

    @contextmanager
    def settled(self) -> Iterator[Project]:
        """The project with the latest weights in it, to save or export. Training goes on afterwards."""
        self.interrupting.emit(False)
        try:
            yield self.project
        finally:
            self.interrupted.emit()

    @contextmanager
    def edit(self, title: str, merge: Hashable = None, *, cosmetic: bool = False) -> Iterator[Project]:
        """One undoable step. An `InputError` inside takes it back and is shown, not raised.

        Steps with equal `merge` keys join when they follow closely; with a bare `object()` they always do.
        A `cosmetic` edit changes only positions or text, and training runs on through it.
        """
        self._held = Change.NOTHING
        if not cosmetic:
            self.interrupting.emit(False)
        news, self._held = self._held, None
        try:
            with recorded(self.project, title, merge) as step:
                yield self.project
        except InputError as error:
            self.notify(str(error), "error")
        else:
            if step:
                self.noticed.emit(None)
                change = classify(step, self.project)
                self._follow_up(step, change)
                self.undo_stack.push(step, self.project)
                news |= change | (Change.WEIGHTS if "training" in step.values else Change.NOTHING)
        finally:
            if news:
                self._announce(news)
            if not cosmetic:
                self.interrupted.emit()

    def _follow_up(self, step: Step, change: Change) -> None:
        project = self.project
        if "training" not in step.values and change & (Change.MODEL | Change.SETTINGS):
            same_rule = step.values.get("settings", project.settings).optimizer == project.settings.optimizer
            keeps_moments = same_rule and not change & Change.MODEL
            state = project.training
            step.set(project, "training", state.without_best() if keeps_moments else state.without_arrays())
        if change & Change.STRUCTURE and "drawn" not in step.values:
            graph, patch = project.network.graph, step.patch.neurons
            all_new = all(i in patch and patch[i] is None for i in graph)
            step.set(project, "drawn", not (all_new and len(graph) > 1 and project.data is not None))

    def undo(self) -> None:
        self.interrupting.emit(True)
        done, undone = self.undo_stack.done, self.undo_stack.undone
        self._swap(done, undone)
        if done and undone[-1].title == TRAINING != done[-1].title:
            self.notify(f"Took back the training since “{done[-1].title}”. Undo again for that too.", "hint")

    def redo(self) -> None:
        self.interrupting.emit(True)
        self._swap(self.undo_stack.undone, self.undo_stack.done)

    def take_back(self, merge: Hashable) -> None:
        """Cancels a gesture that is under way, and any training since, leaving nothing to redo."""
        with self.settled():
            done = self.undo_stack.done
            while any(step.merge is merge for step in done[-2:]):
                self._swap(done, [])

    def _swap(self, source: list[Step], destination: list[Step]) -> None:
        if source:
            step = source.pop()
            step.swap(self.project)
            if step.home:
                step.home, (self.path, self.name) = (self.path, self.name), step.home
            destination.append(step)
            self.noticed.emit(None)
            self._announce(classify(step, self.project))

    def show_training(self, state: TrainingState) -> None:
        """A snapshot of the running trainer."""
        is_first, self._live = self._live is None, state
        if is_first and session.training_encoding(self.project) is not self.project.encoding:
            self._announce(Change.DATA)
        elif is_first:
            self.status_changed.emit()
        self.changed.emit(Change.WEIGHTS)

    def keep_training(self, state: TrainingState, cause: object = None) -> None:
        """Closes a stretch of training: its weights go into the graph, as one undo step.

        If the latest step is the `cause` of this training, the two are undone together.
        """
        self._live = None
        with recorded(self.project, TRAINING) as step:
            session.store(self.project, self.plan, state)
        # Training can change only the weights of edges, so comparing them all again would be wasted.
        change = Change.WEIGHTS | classify(replace(step, patch=Patch(step.patch.neurons)), self.project)
        done = self.undo_stack.done
        if done and done[-1] is cause:
            edit = done.pop()
            step.absorb(edit)
            step.title, step.merge, step.made_at = edit.title, edit.merge, edit.made_at
        self.undo_stack.push(step, self.project)
        if self._held is None:
            self._announce(change)
        else:
            self._forget(change)
            self._held |= change

    def _forget(self, change: Change) -> None:
        for name, causes in (
            ("plan", Change.STRUCTURE),
            ("_resting_parameters", Change.STRUCTURE | Change.WEIGHTS),
            ("_bound_model", Change.EDIT),
            ("problems", Change.EDIT),
            ("marked_problems", Change.EDIT),
        ):
            if change & causes:
                vars(self).pop(name, None)

    def _announce(self, change: Change) -> None:
        self._forget(change)
        selection = self.selection.within(self.project)
        if selection != self.selection:
            self.selection, change = selection, change | Change.SELECTION
        self._announcing += 1
        self.changed.emit(change)
        self._announcing -= 1
        if self._owes_probe:
            self.announce_probe()
        self.status_changed.emit()
