"""The strip at the foot of the canvas: the ways to look inside, and a line on what is being shown."""

import numpy as np
from PySide6.QtWidgets import QSizePolicy, QToolButton

from neuroloom.engine.insight.slicing import PlotSample
from neuroloom.engine.model.model import Model
from neuroloom.engine.project.problems import is_circuit
from neuroloom.engine.words import format_count, format_number
from neuroloom.gui.actions import Command
from neuroloom.gui.canvas.edges import MAX_DETAILED_EDGES
from neuroloom.gui.panel import AppContext, Panel
from neuroloom.gui.state.changes import Change
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import ElidedLabel, hbox


class OverlayBar(Panel):
    observed_changes = Change.MODEL | Change.INSPECTION

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.inspection, self.status = context.inspection, ElidedLabel("small")
        self._switches = [context.commands.button(name) for name in ("pictures", "gradients")]
        self.clear_button = QToolButton()
        self.clear_button.setAccessibleName("Stop probing this row")
        self.clear_button.setToolTip(self.clear_button.accessibleName())
        self.clear_button.clicked.connect(lambda: self.inspection.inspect_row(None))
        for name, short in (("pictures", "Pictures"), ("gradients", "Gradients")):
            context.commands.action(name).setIconText(short)
        line = hbox(*self._switches, self.clear_button, self.status, spacing=3)
        line.setStretchFactor(self.status, 1)
        self.setLayout(line)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def commands(self) -> list[Command]:
        insight = self.inspection

        def why_not() -> str:
            return "" if self.document.bound_model else "This needs data, and a network bound to it."

        return [
            Command(
                "pictures",
                "Neuron pictures",
                "View",
                lambda: insight.set_activation_maps_visible(not insight.shows_activation_maps),
                20,
                icon="image-filter-tilt-shift",
                tip="Show what each neuron puts out over the plotted axes",
                disabled_reason=why_not,
                is_checked=lambda: insight.shows_activation_maps,
            ),
            Command(
                "gradients",
                "Colour edges by gradient",
                "View",
                lambda: insight.set_gradients_visible(not insight.shows_gradients),
                20,
                icon="gradient-horizontal",
                tip="Colour edges by ∂L/∂w: blue above zero, orange below, and faint where it vanishes",
                disabled_reason=why_not,
                is_checked=lambda: insight.shows_gradients,
            ),
        ]

    def refresh(self, change: Change) -> None:
        model = self.document.bound_model
        if change != Change.WEIGHTS:
            is_logic = self.document.is_boolean and is_circuit(self.document.project.network)
            for switch in self._switches:
                switch.setVisible(model is not None and (switch.isChecked() or not is_logic))
            self.clear_button.setVisible(model is not None and self.inspection.inspected_row is not None)
        if change & Change.THEME:
            self.clear_button.setIcon(theme.icon("close"))
        text = self._describe(model) if model else ""
        if text != self.status.full_text:
            self.status.set_text(text)

    def _describe(self, model: Model) -> str:
        insight = self.inspection
        if insight.step_highlight is not None and insight.hovered_row is None:
            return (
                ""
                if insight.step_highlight.edge_values is None
                else "The edges in play show their gradients."
            )
        if probed := insight.active_sample:
            return _describe_row(model, probed, insight.target_index)
        if insight.shows_gradients:
            rows = format_count(len(insight.training_rows), "row")
            settings = self.document.project.settings
            penalty = " with the penalty" if settings.l1 or settings.l2 else ""
            return f"∂L/∂w{penalty}, over {rows}, on a log scale. Above each layer, its mean size."
        if insight.shows_activation_maps:
            return "Point at a neuron to see its picture large."
        edges = len(model.schedule.links)
        return f"The strong paths among {edges:,} edges." if edges > MAX_DETAILED_EDGES else ""


def _describe_row(model: Model, row: PlotSample, head: int) -> str:
    [predicted], [actual] = model.predict(row.cells)[head], row.actual[head]
    target = model.heads[head].target
    if target.classes:
        truth = "unspecified" if np.isnan(actual) else target.classes[int(actual)]
        chosen = int(target.predict_class(predicted))
        guess = f"{target.classes[chosen]} ({predicted[chosen]:.0%})"
    else:
        truth, guess = format_number(actual, 4), format_number(predicted[0], 4)
    scaled = " Neurons show scaled values." if any(feature.is_scaled for feature in model.features) else ""
    return f"Row {row.rows[0] + 1:,} is {truth}; predicted {guess}.{scaled}"
