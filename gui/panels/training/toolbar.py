"""The training controls."""

from functools import partial

from PySide6.QtCore import QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QSlider, QToolButton

from neuroloom.engine.functions.optimisers import OPTIMISERS
from neuroloom.engine.project import setup
from neuroloom.gui.actions import Command
from neuroloom.gui.panel import AppContext, Panel
from neuroloom.gui.panels.training.live_figures import LiveMetrics
from neuroloom.gui.panels.training.settings import SettingsPopup, change_setting
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.runner import MAX_PACE
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, ComboBox, NumberField, frame, hbox, label, plain_tooltip, vbox

WORDS_GIVEN_UP = ("follow_edits", "settings", "randomise", "reset", "step", "export", "open_table")


class TrainingToolbar(Panel):
    observed_changes = Change.SETTINGS

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        commands, self.runner = context.commands, context.runner
        self.train_button = commands.button("train", primary=True)
        self.pace = QSlider(Qt.Orientation.Horizontal)
        self.pace.setMaximum(MAX_PACE)
        self.pace.setValue(self.runner.pace)
        self.pace.setAccessibleName("Pace")
        self.pace.setToolTip(plain_tooltip("From one update a second to flat out. The result is the same."))
        self.pace.setMinimumWidth(60)
        self.pace.setMaximumWidth(110)
        self.pace.valueChanged.connect(partial(setattr, self.runner, "pace"))
        self.learning_rate = NumberField("Learning rate", step=0.001)
        self.learning_rate.setToolTip(
            plain_tooltip("The learning rate: how far each update moves the weights.")
        )
        self.learning_rate.value_entered.connect(partial(change_setting, self.document, "learning_rate"))
        self.optimiser = ComboBox(
            "Optimiser", ((name, one.title) for name, one in OPTIMISERS.items()), min_chars=11
        )
        self.optimiser.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.optimiser.value_chosen.connect(partial(change_setting, self.document, "optimizer"))
        self.settings_popup = SettingsPopup(context, self)
        self.settings_button = commands.button("settings")
        names = "open_table", "export", "step", "reset", "randomise", "follow_edits"
        self._shrinkable = [commands.button(name) for name in names]
        commands.action("follow_edits").setIconText("Live")
        self.metrics = LiveMetrics(context)
        self._row = hbox(
            *self._shrinkable[:2],
            frame(role="rule"),
            self.train_button,
            *self._shrinkable[2:],
            frame(role="rule"),
            *(
                label("Pace", "muted"),
                self.pace,
                label("Rate", "muted"),
                self.learning_rate,
                self.optimiser,
                self.settings_button,
            ),
            STRETCH,
            self.metrics,
        )
        self._row.setContentsMargins(8, 2, 4, 3)
        self.setLayout(vbox(frame(self._row, "toolbar")))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def commands(self) -> list[Command]:
        command, runner = partial(Command, menu="Train", section=10), self.runner

        def untrained() -> str:
            was_trained = (
                self.document.project.start_weights is not None or self.document.training_state.has_started
            )
            return "" if was_trained else "There has been no training to take back."

        def no_edges() -> str:
            return "" if self.document.project.network.edge_count else "There are no weights yet."

        def no_target() -> str:
            data = self.document.project.data
            return "" if data is not None and data.targets else "Open a table and pick its target first."

        return [
            command(
                "train",
                lambda: "Preparing…" if runner.is_compiling else "Pause" if runner.is_training else "Train",
                callback=runner.toggle,
                keys=("F5", "Ctrl+R"),
                icon=lambda: "pause" if runner.is_training else "play",
            ),
            command(
                "step",
                "Step",
                callback=runner.step,
                keys=("F6", "Ctrl+J"),
                icon="skip-next",
                tip="Train for one epoch, or for one row when rows are taken singly in order",
            ),
            command(
                "reset",
                "Reset",
                callback=runner.reset,
                keys=("F7", "Ctrl+Shift+R"),
                icon="restore",
                disabled_reason=untrained,
                tip="Return to the weights from before training",
            ),
            command(
                "randomise",
                "Randomise",
                callback=self._randomise,
                keys=("F8", "Ctrl+Shift+D"),
                icon="dice-5-outline",
                disabled_reason=no_edges,
                tip="Draw new starting weights, and fit the scaling afresh",
            ),
            command(
                "follow_edits",
                "Train as you draw",
                callback=self._follow_edits,
                keys=("Ctrl+Shift+L", "Ctrl+F5"),
                icon="lightning-bolt",
                section=20,
                is_checked=lambda: runner.retrains_on_edit,
                tip="Train as you draw: every edit or painted point retrains the network at once",
            ),
            command(
                "settings",
                "Settings",
                callback=self._open_settings,
                keys=("Ctrl+,",),
                icon="tune-variant",
                section=30,
                tip="Loss, batch size, penalties, stopping and held-back rows",
            ),
            command(
                "textbook",
                "Textbook preset",
                callback=self._textbook,
                icon="book-open-variant",
                section=30,
                tip="Exactly w ← w − α·∂C/∂w: every row in order, and no scaling, penalty or stopping",
            ),
            command(
                "suggested_settings",
                "Suggested settings",
                callback=self._suggested,
                icon="lightbulb-on-outline",
                section=30,
                disabled_reason=no_target,
                tip="The settings that Neuroloom would choose for this data",
            ),
        ]

    def _follow_edits(self) -> None:
        self.runner.set_retrain_on_edit(not self.runner.retrains_on_edit)
        self.document.message_posted.emit(None)

    def _randomise(self) -> None:
        self.document.run_edit("Randomise", setup.reinitialise_weights)

    def _textbook(self) -> None:
        with self.document.edit("Textbook preset") as project:
            setup.apply_textbook_settings(project)
        size, rule = project.settings.batch_size, "w ← w − α·∂C/∂w"
        if project.settings.optimizer == "perceptron":
            size, rule = 1, "the perceptron rule"
        rows = {0: "on all rows at once", 1: "row by row, in order"}.get(size, f"on {size:,} rows at a time")
        self.document.notify(
            f"Textbook preset: {rule} {rows}, unscaled. No weight has changed.",
            "done",
            self.context.commands.message_action("settings"),
        )

    def _suggested(self) -> None:
        self.document.run_edit("Suggested settings", setup.apply_suggested_settings)

    def _open_settings(self) -> None:
        self.settings_popup.adjustSize()
        corner = self.settings_button.mapToGlobal(
            QPoint(self.settings_button.width(), self.settings_button.height() + 4)
        )
        self.settings_popup.move(max(corner.x() - self.settings_popup.width(), self.window().x()), corner.y())
        self.settings_popup.show()
        # The popup takes the mouse, so the button would never hear it leave.
        self.settings_button.setAttribute(Qt.WidgetAttribute.WA_UnderMouse, False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_buttons()
        QTimer.singleShot(0, self, self._fit_buttons)  # At the first showing, sizes are not yet final.

    def _fit_buttons(self) -> None:
        """In a narrow window, buttons give up their words one after another."""
        styles = Qt.ToolButtonStyle
        buttons: list[QToolButton] = [*self._shrinkable, self.settings_button]
        for button in buttons:
            button.setToolButtonStyle(styles.ToolButtonTextBesideIcon)
        for button in sorted(buttons, key=lambda one: WORDS_GIVEN_UP.index(one.objectName())):
            self._row.invalidate()
            if self._row.sizeHint().width() > self.width():
                button.setToolButtonStyle(styles.ToolButtonIconOnly)

    def refresh(self, change: Change) -> None:
        document = self.document
        if change & Change.THEME:
            self.train_button.setMinimumWidth(round(90 * theme.scale))
            for one in (self.train_button, self.settings_button, *self._shrinkable):
                one.setIconSize(QSize(16, 16) * theme.scale)
            self.learning_rate.setFixedWidth(round(62 * theme.scale))
            QTimer.singleShot(0, self, self._fit_buttons)  # Once the figures have their new size too.
        if change & Change.SETTINGS:
            self.learning_rate.set_value(document.project.settings.learning_rate)
            self.optimiser.set_value(document.project.settings.optimizer)
