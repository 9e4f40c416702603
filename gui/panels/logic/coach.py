"""Starts learning a goal, and speaks up when the learning cycles, stalls or succeeds."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Qt

from neuroloom.engine.logic import learning
from neuroloom.engine.logic.learning import LearningStatus
from neuroloom.engine.project import setup
from neuroloom.gui.actions import Command
from neuroloom.gui.panel import AppContext
from neuroloom.gui.state.changes import Change


class LearningMonitor(QObject):
    def __init__(self, context: AppContext, parent: QObject) -> None:
        super().__init__(parent)
        self._context, self._document = context, context.document
        self._has_spoken = False
        self._document.changed.connect(self._follow)
        # Queued, so that it follows the runner's own word on why training stopped.
        context.runner.state_changed.connect(self._judge_pause, Qt.ConnectionType.QueuedConnection)

    def commands(self, why_not: Callable[[], str]) -> list[Command]:
        learn = partial(Command, menu="Logic", section=30, disabled_reason=why_not)
        return [
            learn(
                "learn_perceptron",
                "Learn with one perceptron",
                callback=partial(self._learn, learning.use_perceptron),
                tip="Replace the network with a step neuron, and train it by Rosenblatt's rule",
            ),
            learn(
                "learn_network",
                "Learn with a hidden layer",
                callback=partial(self._learn, setup.build_network),
                tip="Replace the network with one that is wide enough, and train it by gradient descent",
            ),
        ]

    def _learn(self, prepare: Callable[..., None], title: str = "Build a network to train") -> None:
        self._context.runner.pause()
        with self._document.edit(title) as project:
            prepare(project)
        self._context.commands.run("fit")
        self._context.runner.start()

    def _follow(self, change: Change) -> None:
        if change == Change.WEIGHTS and self._context.runner.is_training and not self._has_spoken:
            self._speak()

    def _judge_pause(self) -> None:
        self._has_spoken = False
        if not self._context.runner.is_training:
            self._speak()

    def _speak(self) -> None:
        document, offer = self._document, self._context.commands.message_action
        model, state = document.bound_model, document.training_state
        progress = learning.learning_status(document.project, model, state) if model else None
        self._has_spoken = progress is not None
        reason = state.describe_stop(document.project.settings)
        if progress is LearningStatus.IMPOSSIBLE:
            text = "It will never settle: no single line puts every row of this goal on its right side."
            document.notify(text, "warning", offer("explain"), offer("learn_network"))
        elif progress is LearningStatus.STUCK:
            again = ("Try another start", partial(self._learn, setup.reinitialise_weights, "Randomise"))
            wider = ("Use a wider network", partial(self._learn, learning.widen_hidden_layer))
            text = f"{reason} The loss is on a plateau with rows still wrong. Small networks often stall."
            document.notify(text.strip(), "warning", again, wider)
        elif progress is LearningStatus.LEARNT:
            document.notify(f"{reason} Every row is right.", "done", offer("harden"))
