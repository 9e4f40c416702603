"""The pages that say what each column does."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF

from neuroloom.engine.evaluation.explaining.contributions import output_label
from neuroloom.engine.evaluation.explaining.effects import EffectCurve, EffectGrid
from neuroloom.engine.evaluation.explaining.importance import N_REPEATS, importance_title
from neuroloom.engine.evaluation.results import Results, cached_for_dataset
from neuroloom.engine.formats.charts.columns import draw_effects, draw_importance
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.results.pages import PageData, ResultsPage
from neuroloom.gui.panels.results.refresher import ThrottledWorker, WorkerJob
from neuroloom.gui.plots.chart import SvgChart
from neuroloom.gui.widgets import ElidedLabel, button, hbox, vbox

MAX_BARS, MAX_EFFECTS = 100, 64


class ImportancePage(ResultsPage):
    title = "Importance"

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.chart, self.caption = SvgChart("Importance of each column"), ElidedLabel("small")
        self.ranking: list[str] = []
        self._work = ThrottledWorker(self, context.runner, self._job)
        self._work.result_ready.connect(self._receive)
        self.setLayout(vbox(self.caption, self.chart, spacing=2))

    def set_results(self, shown: PageData) -> None:
        self._results = shown.results
        if set(self.ranking) != set(shown.results.model.sources):
            self.caption.set_text("Shuffling each column in turn…")
            self.chart.set_chart(None)
        self._work.request(immediately=True)

    def _job(self) -> WorkerJob:
        results = self._results
        return lambda: results.importances and results

    def _receive(self, results: Results) -> None:
        self.ranking, title = list(results.importances), importance_title(results.model)
        cut = f" The first {MAX_BARS} are shown." if len(self.ranking) > MAX_BARS else ""
        self.caption.set_text(f"{title}, ± the deviation over {N_REPEATS} shuffles.{cut}")
        leading = {name: results.importances[name] for name in self.ranking[:MAX_BARS]}
        self.chart.set_chart(lambda sheet: draw_importance(sheet, leading))


class EffectsPage(ResultsPage):
    """The held values are those of the boundary's slice too."""

    title, has_target_choice = "Effects", True

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._insight, self._runner = context.inspection, context.runner
        self.chart, self.caption = SvgChart("Effect of each column", draggable=True), ElidedLabel("small")
        self.effects: list[EffectCurve] = []
        self._ranked: tuple[object, list[str]] = (None, [])
        self._dragged: int | None = None
        self._release = button("Usual values", partial(context.inspection.set_fixed_values, {}))
        self.chart.pressed.connect(self._grab)
        self.chart.dragged.connect(self._drag)
        heading = hbox(self.caption, self._release)
        heading.setStretch(0, 1)
        self.setLayout(vbox(heading, self.chart, spacing=2))

    def set_results(self, shown: PageData) -> None:
        model, head, held = shown.results.model, shown.target_index, self._insight.fixed_values
        profile, target = (
            cached_for_dataset(EffectGrid, model, shown.results.dataset),
            model.heads[head].target,
        )
        # Ranked at the usual values and at rest, so that neither a drag nor training reorders the plots.
        basis = profile, head, self._runner.is_training or model
        if self._ranked[0] != basis:
            self._ranked = basis, [one.source.name for one in profile.effects(model, {}, head)]
        names = self._ranked[1]
        self.effects = effects = profile.effects(model, held, head, names[:MAX_EFFECTS])
        what = "Each class’s probability" if len(target.classes) > 2 else output_label(target, 1)
        cut = f" The largest {MAX_EFFECTS} are shown." if len(names) > MAX_EFFECTS else ""
        self.caption.set_text(f"{what} as one column varies. Drag to hold a column elsewhere.{cut}")
        self._release.setEnabled(bool(held))
        self.chart.set_chart(lambda sheet: draw_effects(sheet, effects, target))

    def _grab(self, point: QPointF) -> None:
        hits = (
            number
            for number, frame in enumerate(self.chart.draw_result or ())
            if frame.left - 7 < point.x() < frame.right + 7 and frame.top - 28 < point.y() < frame.bottom + 20
        )
        self._dragged = next(hits, None)

    def _drag(self, point: QPointF) -> None:
        if self._dragged is None or self._dragged >= len(self.effects):
            return
        source, _, values, _ = self.effects[self._dragged]
        value = self.chart.draw_result[self._dragged].value_at(point.x())
        if source.type == "category":
            value = values[np.clip(round(value), 0, len(values) - 1)]
        elif not (values % 1).any():
            value = values[np.abs(values - value).argmin()]
        self._insight.set_fixed_values({**self._insight.fixed_values, source.name: float(value)})
