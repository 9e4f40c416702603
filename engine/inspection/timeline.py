"""Every epoch of a run, from a bounded number of kept states: training is replayed exactly between them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.schedule import Schedule
from neuroloom.engine.errors import InputError
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.settings import Settings
from neuroloom.engine.project.training_state import TrainingState
from neuroloom.engine.training import fit
from neuroloom.engine.training.trainer import CHUNK_WORK, BatchUpdate, Trainer, TrainingJob

MAX_CHECKPOINTS = 128
MIN_CHECKPOINTS = 3
MAX_BYTES = 32 << 20
SINGLE_STEPS = 120
TRACED_TURNS = 4
CHANGED = "cannot be replayed: the network, data or settings changed during that run"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    state: TrainingState
    """With its parameters."""
    settings: Settings
    """Those that training went on with."""
    is_boundary: bool = False
    """Replay would not lead here: the run began, stopped or was edited."""

    @cached_property
    def position(self) -> tuple[int, int]:
        return self.state.epoch, self.state.cursor

    @cached_property
    def size(self) -> int:
        state = self.state
        arrays = state.parameters, state.moments, state.best_parameters, state.sound_parameters
        return state.history.points.nbytes + sum(array.nbytes for array in arrays if array is not None)

    def trainer(self, job: TrainingJob) -> Trainer:
        assert self.state.parameters is not None
        trainer = Trainer(replace(job, parameters=self.state.parameters, settings=self.settings), self.state)
        trainer.advance(0)
        return trainer


@dataclass(frozen=True, eq=False)
class Timeline:
    """Moments of one network on one set of rows, in order. A job for any of them serves to replay all."""

    checkpoints: tuple[Checkpoint, ...]

    @property
    def end(self) -> Checkpoint:
        return self.checkpoints[-1]

    def appended(self, moment: Checkpoint) -> "Timeline":
        """The timeline that ends in this moment. Whatever lay beyond it is gone."""
        if any(one.is_boundary and one.position == moment.position for one in self.checkpoints):
            moment = replace(moment, is_boundary=True)
        kept = [*(one for one in self.checkpoints if one.position < moment.position), moment]
        while len(kept) > MIN_CHECKPOINTS and (
            len(kept) > MAX_CHECKPOINTS or sum(one.size for one in kept) > MAX_BYTES
        ):
            gaps = [
                (kept[n + 1].state.epoch - kept[n - 1].state.epoch, n)
                for n in range(1, len(kept) - 1)
                if not kept[n].is_boundary
            ]
            del kept[min(gaps)[1] if gaps else 0]
        return Timeline(tuple(kept))

    def epochs(self) -> Floats:
        """Those that can be returned to: their loss is on record, so a replay can be checked."""
        recorded = self.end.state.history.points[:, 0]
        first_epoch, first_cursor = self.checkpoints[0].position
        return np.unique(recorded[recorded >= first_epoch + bool(first_cursor)])

    def at(self, epoch: int, job: TrainingJob, callback: Callable[[], object] = lambda: None) -> Checkpoint:
        """The run as it stood after this many epochs. The last of them gives the very end."""
        if epoch >= self.end.state.epoch and (epoch or not self.end.state.cursor):
            return self.end
        start = next(one for one in reversed(self.checkpoints) if one.position <= (epoch, 0))
        if start.state.stop and start.position == (epoch, 0):
            return start
        trainer = start.trainer(job)
        for _ in trainer.run(_batches_until(trainer, (epoch, 0))):
            callback()
        if _batches_until(trainer, (epoch, 0)) or not self._recorded(trainer.state):
            raise InputError(f"Epoch {epoch:,} {CHANGED}.")
        return Checkpoint(trainer.state, start.settings)

    def updates(self, job: TrainingJob) -> Iterator[BatchUpdate]:
        """Every update of the run in turn, replayed across its pauses and edits."""
        turns = [self.checkpoints[0], *(one for one in self.checkpoints[1:] if one.is_boundary)]
        for start, stop in zip(turns, [*turns[1:], self.end], strict=True):
            if start.position == stop.position:
                continue
            trainer = start.trainer(job)
            while _batches_until(trainer, stop.position) > 0 and (update := trainer.step()):
                if not self._recorded(trainer.state):
                    raise InputError(f"These updates {CHANGED}.")
                yield update

    def path(self, job: TrainingJob, places: list[int]) -> Floats:
        """[points, places]: some parameters along the run. The first steps after a turn are all there."""
        turns = [one for one in self.checkpoints if one.is_boundary]
        states = {one.position: one.state.parameters for one in self.checkpoints}
        points = {position: values[places] for position, values in states.items() if values is not None}
        for start, stop in list(zip(turns, [*turns[1:], self.end], strict=True))[-TRACED_TURNS:]:
            for state in self._steps(start, stop, job):
                assert state.parameters is not None
                points[state.epoch, state.cursor] = state.parameters[places]
        return np.array([points[position] for position in sorted(points)])

    def _steps(self, start: Checkpoint, stop: Checkpoint, job: TrainingJob) -> Iterator[TrainingState]:
        """The states in between, ever further apart, for as long as replaying them is quick."""
        if start is stop:
            return
        trainer, done = start.trainer(job), 0
        while self._recorded(trainer.state) and not trainer.state.stop:
            yield trainer.state
            batches = 1 if done < SINGLE_STEPS else math.ceil(done / 25)
            done += batches
            if batches >= _batches_until(trainer, stop.position) or done * trainer.batch_work > CHUNK_WORK:
                return
            trainer.advance(batches)

    def _recorded(self, state: TrainingState) -> bool:
        """Whether a replayed loss is the one on record, where there is one."""
        epoch, loss, _ = state.history.points[-1]
        points = self.end.state.history.points
        known = points[points[:, 0] == epoch, 1]
        return not len(known) or bool((np.abs(known - loss) <= 1e-6 * loss).any())


def start_timeline(moment: Checkpoint) -> Timeline:
    return Timeline((replace(moment, is_boundary=True),))


def infer_timeline(project: Project, plan: Schedule, end: Checkpoint) -> Timeline:
    """For a run that was not watched, as in an opened file. It holds if nothing changed along the way."""
    start = project.start_weights
    if start is None or start.edges.keys() != set(plan.links) or start.biases.keys() != set(plan.neuron_ids):
        return start_timeline(end)
    biases = [start.biases[i] for i in plan.neuron_ids[plan.input_count :]]
    parameters = np.array([*(start.edges[link] for link in plan.links), *biases])
    return start_timeline(Checkpoint(TrainingState(parameters), end.settings)).appended(
        replace(end, is_boundary=True)
    )


def restore_checkpoint(project: Project, plan: Schedule, moment: Checkpoint) -> None:
    """The project's settings stay. If they are the moment's, training on repeats the run."""
    state = moment.state
    if project.settings.optimizer != moment.settings.optimizer:
        state = replace(state.without_arrays(), parameters=state.parameters)
    elif project.settings != moment.settings:
        state = state.without_best()
    fit.store_result(project, plan, state)


def _batches_until(trainer: Trainer, position: tuple[int, int]) -> int:
    (epoch, cursor), state = position, trainer.state
    whole_epochs = (epoch - state.epoch - 1) * trainer.batches_per_epoch
    return trainer.batches_left_in_epoch + whole_epochs + math.ceil(cursor / trainer.batch_size)
