"""The strip at the foot of the canvas: the ways to look inside, and a line on what is being shown."""

import numpy as np
from PySide6.QtWidgets import QSizePolicy, QToolButton

from neuroloom.engine.insight.slicing import Sample
from neuroloom.engine.model.model import Model
from neuroloom.engine.project.problems import is_circuit
from neuroloom.engine.words import count, short_number
from neuroloom.gui.actions import Command
from neuroloom.gui.canvas.edges import MOST_DETAILED
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.state.changes import Change
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import OneLine, row


class Switches(Panel):
    follows = Change.MODEL | Change.PROBE

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.insight, self.status = context.insight, OneLine("small")
        self._switches = [context.commands.button(name) for name in ("pictures", "gradients")]
        self.forget = QToolButton()
        self.forget.setAccessibleName("Stop probing this row")
        self.forget.setToolTip(self.forget.accessibleName())
        self.forget.clicked.connect(lambda: self.insight.pick_row(None))
        for name, short in (("pictures", "Pictures"), ("gradients", "Gradients")):
            context.commands.action(name).setIconText(short)
        line = row(*self._switches, self.forget, self.status, spacing=3)
        line.setStretchFactor(self.status, 1)
        self.setLayout(line)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def commands(self) -> list[Command]:
        insight = self.insight

        def why_not() -> str:
            return "" if self.document.fitted_model else "This needs data, and a network bound to it."

        return [
            Command(
                "pictures",
                "Neuron pictures",
                "View",
                lambda: insight.show_pictures(not insight.shows_pictures),
                20,
                icon="image-filter-tilt-shift",
                tip="Show what each neuron puts out over the plotted axes",
                why_not=why_not,
                is_checked=lambda: insight.shows_pictures,
            ),
            Command(
                "gradients",
                "Colour edges by gradient",
                "View",
                lambda: insight.show_gradients(not insight.shows_gradients),
                20,
                icon="gradient-horizontal",
                tip="Colour edges by ∂L/∂w: blue above zero, orange below, and faint where it vanishes",
                why_not=why_not,
                is_checked=lambda: insight.shows_gradients,
            ),
        ]

    def refresh(self, change: Change) -> None:
        model = self.document.fitted_model
        if change != Change.WEIGHTS:
            is_logic = self.document.is_boolean and is_circuit(self.document.project.network)
            for switch in self._switches:
                switch.setVisible(model is not None and (switch.isChecked() or not is_logic))
            self.forget.setVisible(model is not None and self.insight.picked_row is not None)
        if change & Change.THEME:
            self.forget.setIcon(theme.icon("close"))
        text = self._describe(model) if model else ""
        if text != self.status.full_text:
            self.status.show_text(text)

    def _describe(self, model: Model) -> str:
        insight = self.insight
        if insight.focus is not None and insight.hovered_row is None:
            return "" if insight.focus.edge_values is None else "The edges in play show their gradients."
        if probed := insight.probed:
            return _describe_row(model, probed, insight.head)
        if insight.shows_gradients:
            rows = count(len(insight.training_rows), "row")
            settings = self.document.project.settings
            penalty = " with the penalty" if settings.l1 or settings.l2 else ""
            return f"∂L/∂w{penalty}, over {rows}, on a log scale. Above each layer, its mean size."
        if insight.shows_pictures:
            return "Point at a neuron to see its picture large."
        edges = len(model.plan.links)
        return f"The strong paths among {edges:,} edges." if edges > MOST_DETAILED else ""


def _describe_row(model: Model, row: Sample, head: int) -> str:
    [predicted], [actual] = model.predict(row.cells)[head], row.actual[head]
    target = model.heads[head].target
    if target.classes:
        truth = "unspecified" if np.isnan(actual) else target.classes[int(actual)]
        chosen = int(target.choose(predicted))
        guess = f"{target.classes[chosen]} ({predicted[chosen]:.0%})"
    else:
        truth, guess = short_number(actual, 4), short_number(predicted[0], 4)
    scaled = " Neurons show scaled values." if any(feature.is_scaled for feature in model.features) else ""
    return f"Row {row.rows[0] + 1:,} is {truth}; predicted {guess}.{scaled}"
