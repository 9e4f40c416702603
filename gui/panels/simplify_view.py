"""The content of the Simplify panel: prunes the network, and plots its score against its size."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QProgressBar, QSlider, QWidget

from neuroloom.engine.evaluation import runs
from neuroloom.engine.evaluation.runs import install_network
from neuroloom.engine.project.setup import keep_thresholds
from neuroloom.engine.reports.ticks import log_ticks
from neuroloom.engine.selection import simplify
from neuroloom.engine.selection.simplify import PrunedNetwork, describe_pruned
from neuroloom.engine.training.fit import training_encoding
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.workers import Worker
from neuroloom.gui.plots.layers import LineLayer, Polyline, ScatterLayer
from neuroloom.gui.plots.plot import Marker, Plot
from neuroloom.gui.widgets.controls import button, hbox, label, plain_tooltip, read_only_text, vbox
from neuroloom.gui.widgets.panel import AppContext
from neuroloom.gui.widgets.theme import theme


class PruningPlot(Plot):
    size_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__("Score by size")
        self._sizes: Sequence[PrunedNetwork] = ()
        self._line = LineLayer(self)
        self._dots, self._star, self._ring = (ScatterLayer(self) for _ in range(3))

    def set_sizes(
        self, sizes: Sequence[PrunedNetwork], shown: PrunedNetwork | None, suggested: PrunedNetwork | None
    ) -> None:
        self._sizes = sizes
        self.plot_item.setVisible(bool(sizes))
        if not sizes:
            return
        colours, measure = theme.colours, sizes[0].metric
        x = np.log10([max(1, size.edges) for size in sizes])
        y = np.array([size.score for size in sizes], float) * (100 if measure.is_percentage else 1)
        points = np.c_[x, y]
        self._line.set_lines([Polyline(points, colours.accent, 2)])
        self._dots.set_points(points, 0, [Marker("", colours.accent)], 6 * theme.scale)
        for layer, marker, marked, width in (
            (self._star, Marker("", colours.good, "star"), suggested, 14),
            (self._ring, Marker("", colours.text, "ring", hollow=True), shown, 19),
        ):
            layer.set_points(points[[size is marked for size in sizes]], 0, [marker], width * theme.scale)
        known = y[np.isfinite(y)] if np.isfinite(y).any() else np.zeros(1)
        low, high = max(known.min(), min(known.max(), 0) - 1), known.max()
        margin, edges = 0.12 * (high - low) or 0.05, (-0.1, max(x[0], 1) + 0.1)
        self.set_axis_labels(
            "Edges", measure.title[0].upper() + measure.title[1:] + (", %" if measure.is_percentage else "")
        )
        self.set_tick_labels("bottom", log_ticks(*edges))
        self.set_view_range(edges, (low - margin, high + margin))

    def _nearest(self, event: QMouseEvent) -> int:
        x = self.pixel_to_data(event.position()).x()
        return int(np.argmin([abs(math.log10(max(1, size.edges)) - x) for size in self._sizes]))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._sizes:
            self.setToolTip(plain_tooltip(describe_pruned(self._sizes[0], self._sizes[self._nearest(event)])))
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.mousePressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._sizes and event.buttons() & Qt.MouseButton.LeftButton:
            self.size_clicked.emit(self._nearest(event))


STEP_MILLISECONDS = 160
"""Sizes often arrive faster than they could be watched."""
RUN_NAME = "Simplified"
INVITATION = "Simplify removes the edges, neurons and columns that the network can do without."


class SimplifyView(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._document = context, context.document
        self.sizes: list[PrunedNetwork] = []
        self.current_size: PrunedNetwork | None = None
        self._arrived: deque[PrunedNetwork] = deque()
        self._begun, self._gesture, self._is_editing = self._document.project, object(), False
        self.worker, self._pace = Worker(self), QTimer(self, interval=STEP_MILLISECONDS)
        self.plot, self.equations = PruningPlot(), read_only_text("Equations")
        self.slider, self.progress = QSlider(Qt.Orientation.Horizontal), QProgressBar(textVisible=False)
        self.slider.setAccessibleName("Size")
        self.slider.setToolTip("Pick a size. The star is the smallest within noise of the best.")
        self.slider.setPageStep(1)
        self.run_button, self.caption = button("Simplify", self._toggle), label("", "small", wrap=True)
        views = hbox(
            vbox(self.plot, hbox(self.run_button, self.slider, self.progress), spacing=2),
            vbox(self.caption, self.equations),
            margin=6,
            spacing=10,
        )
        for side in range(2):
            views.setStretch(side, 1)
        self.setLayout(views)
        self.slider.valueChanged.connect(lambda value: self._pick(len(self.sizes) - 1 - value))
        self.plot.size_clicked.connect(self._pick)
        self._pace.timeout.connect(self._show_next)
        self.worker.progress_changed.connect(lambda share: self.progress.setValue(round(100 * share)))
        self.worker.result_ready.connect(self._arrived.append)
        self.worker.failed.connect(lambda reason: self._document.notify(reason, "error"))
        self._document.changed.connect(self._hear)

    @property
    def is_running(self) -> bool:
        return self._pace.isActive()

    def start(self) -> None:
        if self.is_running:
            return
        self._context.runner.pause()
        self._context.runner.warm_up()
        project = self._document.project
        self._begun = copy = replace(project, network=project.network.copy())
        self.sizes, self.current_size, self._gesture = [], None, object()
        self._document.notify("Simplifying: the weakest edges go, and the rest are retrained.", "hint")
        self.progress.setValue(0)
        self.worker.start(lambda: simplify.pruning_path(copy))
        self._pace.start()
        self.refresh()

    def _toggle(self) -> None:
        if self.is_running:
            self._finish()
        else:
            self._context.commands.run("simplify")

    def _halt(self) -> None:
        self.worker.cancel()
        self._pace.stop()
        self._arrived.clear()

    def _hear(self, change: Change) -> None:
        """What the user does to the network meanwhile comes first. The curve lasts as long as the data."""
        if self._is_editing or not change & Change.MODEL or not (self.sizes or self.is_running):
            return
        project, begun = self._document.project, self._begun
        is_outdated = project.data is not begun.data or project.encoding.inputs != begun.encoding.inputs
        if self.is_running or self.current_size or is_outdated:
            self._halt()
            self.sizes, self.current_size = [] if is_outdated else self.sizes, None
            self.refresh()

    def _show_next(self) -> None:
        if self._arrived:
            self.sizes.append(self._arrived.popleft())
            self._take(self.sizes[-1])
        elif not self.worker.is_running:
            self._finish()

    def _finish(self) -> None:
        self.sizes += self._arrived
        self._halt()
        if self.sizes:
            self._take(size := simplify.choose_pruned(self.sizes))
            self._document.notify(f"Simplified to {simplify.describe_pruned(self.sizes[0], size)}")
        self.refresh()

    def _pick(self, position: int) -> None:
        if not self.is_running and self.sizes[position] is not self.current_size:
            self._context.runner.pause()
            self._take(self.sizes[position])

    def _take(self, size: PrunedNetwork) -> None:
        """The whole descent, and any sliding after it, is one step to undo."""
        self._is_editing = True
        # Train as you draw would retrain each size, and the curve would no longer be true of it.
        with self._document.edit("Simplify", self._gesture, retrain=False) as project:
            old = project.encoding
            install_network(project, size.network)
            project.encoding = training_encoding(self._begun)
            keep_thresholds(project, old)
            if not self.is_running:
                if (
                    project.runs
                    and project.runs[-1].name == RUN_NAME
                    and project.runs[-1] not in self._begun.runs
                ):
                    project.runs = project.runs[:-1]
                project.runs = runs.with_current_run(project, RUN_NAME)
        self._document.wait()  # The change must be announced while it is known as this view's own.
        self._is_editing, self.current_size = False, size
        columns = simplify.describe_columns(simplify.unneeded_columns(self._begun, self.sizes[0], size))
        too_large = f"Equations are given up to {simplify.MAX_WRITTEN_EDGES} edges."
        self.equations.setPlainText("\n".join([columns, "", *(simplify.equations(project) or [too_large])]))
        self._context.commands.run("fit")
        self.refresh()

    def refresh(self) -> None:
        sizes, shown, is_running = self.sizes, self.current_size, self.is_running
        self.run_button.setText("Stop" if is_running else "Simplify")
        self.progress.setVisible(is_running)
        self.slider.setVisible(not is_running)
        self.slider.setEnabled(len(sizes) > 1)
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(max(0, len(sizes) - 1))
            if shown:
                self.slider.setValue(len(sizes) - 1 - sizes.index(shown))
        self.plot.set_sizes(sizes, shown, simplify.choose_pruned(sizes) if sizes and not is_running else None)
        if shown is None:
            changed = "The network has changed since. The slider brings back any size on this curve."
            self.caption.setText("Training the folds…" if is_running else changed if sizes else INVITATION)
            self.equations.clear()
            return
        self.caption.setText(simplify.describe_pruned(sizes[0], shown))
