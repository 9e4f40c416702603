"""What the views of the table's rows share: a legend, a choice of target, and the selected row."""

import numpy as np

from neuroloom.engine.data.encoding import format_cell
from neuroloom.engine.model.model import Model
from neuroloom.engine.words import format_number
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.boundary.row_plot import ScatterPlot
from neuroloom.gui.panels.late import LazyPanel
from neuroloom.gui.plots.plotting import Legend
from neuroloom.gui.plots.shading import greyscale_colours, to_qimage
from neuroloom.gui.plots.ticks import TickFormat
from neuroloom.gui.state.changes import Change
from neuroloom.gui.widgets import ComboBox, TwoLineLabel

CELLS_ON_CARD = 4


class ScatterPanel(LazyPanel):
    observed_changes = Change.MODEL | Change.INSPECTION

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.inspection = context.inspection

    def set_up_plot(self, plot: ScatterPlot) -> None:
        self.legend, self.caption = Legend(), TwoLineLabel("small")
        self.plot, self.target_choice = plot, ComboBox("Target", min_chars=4)
        self.target_choice.value_chosen.connect(
            lambda head: self.inspection.set_slice_choice(self.inspection.slice_choice._replace(head=head))
        )
        plot.row_hovered.connect(self.inspection.set_hovered_row)
        plot.row_clicked.connect(self.inspection.inspect_row)
        self.caption.setContentsMargins(10, 0, 8, 0)
        self.setContentsMargins(0, 0, 0, 3)

    def update_target_choice(self, model: Model) -> None:
        self.target_choice.set_options(enumerate(head.target.name for head in model.heads))
        self.target_choice.set_value(self.inspection.target_index)
        self.target_choice.setVisible(len(model.heads) > 1)

    def target_tick_format(self) -> TickFormat:
        data, model = self.document.project.data, self.document.bound_model
        assert data is not None and model is not None
        if data.table.column(model.heads[self.inspection.target_index].target.name).type == "date":
            return "date"
        return (
            "number"
            if (self.inspection.sample.actual[self.inspection.target_index] % 1 > 0).any()
            else "whole"
        )

    def describe_subsample(self) -> str:
        """A sentence, if some rows are not drawn."""
        drawn, total = len(self.plot.points.points), self.inspection.sample.total
        return f"{drawn:,} of {total:,} non-test rows shown." if drawn < total else ""

    def update_errors_and_legend(self, model: Model) -> None:
        """Mistakes are judged on all of a row's own values, wherever the view puts it."""
        insight = self.inspection
        target, actual = model.heads[insight.target_index].target, insight.sample.actual[insight.target_index]
        if target.classes:
            self.plot.mark_misclassified(
                (target.predict_class(insight.predictions) != actual) & ~np.isnan(actual)
            )
        if (marks := self.plot.legend_markers()) != self.legend.markers:
            self.legend.set_markers(marks)

    def update_highlights(self, model: Model) -> None:
        insight, plot = self.inspection, self.plot
        plot.highlight_rows([insight.inspected_row, insight.hovered_row])
        found = np.flatnonzero(plot.rows == (-1 if insight.hovered_row is None else insight.hovered_row))
        if not len(found) or not np.isfinite(plot.positions[found[0]]).all():
            plot.row_tooltip.set_content(np.zeros(2), [], None)
            return
        square = insight.pixel_grid
        picture = to_qimage(greyscale_colours(square.images(plot.rows[found])[0])) if square else None
        plot.row_tooltip.set_content(
            plot.positions[found[0]], self._describe(model, found[0], not square), picture
        )

    def _describe(self, model: Model, place: int, with_cells: bool) -> list[str]:
        insight, sample = self.inspection, self.inspection.sample
        target, actual = model.heads[insight.target_index].target, sample.actual[insight.target_index][place]
        predicted = insight.predictions[place]
        if target.classes:
            truth, answer = (
                "unspecified" if np.isnan(actual) else target.classes[int(actual)],
                target.predict_class(predicted),
            )
            guess = f"{target.classes[int(answer)]} ({predicted[answer]:.0%})"
        else:
            truth, guess = format_number(actual, 4), format_number(predicted[0], 4)
        sources = insight.slice.sources[:CELLS_ON_CARD] if with_cells else ()
        cells = [f"{one.name}: {format_cell(one, float(sample.cells[one.name][place]))}" for one in sources]
        lines = [f"Row {sample.rows[place] + 1:,} is {truth}", f"Predicted {guess}", *cells]
        return [" ".join(line.split()) for line in lines]
