"""Everything that the export dialog can offer for the open project."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats import registry
from neuroloom.engine.formats.atomic import write_text_atomically
from neuroloom.engine.formats.history import history_csv
from neuroloom.engine.formats.running.usage import Usage
from neuroloom.engine.logic.tabulate import truth_table_csv
from neuroloom.engine.project.project import Project
from neuroloom.gui.export.figures import Figure, network_figure
from neuroloom.gui.export.plot_figures import plot_figure
from neuroloom.gui.panel import Panel
from neuroloom.gui.plots.chart import SvgChart
from neuroloom.gui.plots.plotting import Plot
from neuroloom.gui.state.document import Document

NETWORK_TITLE = "Network"
NAME_ENDINGS = {
    "html": "",
    "c": "",
    "torch": "torch",
    "onnx-plain": "plain",
    "report": "report",
    "map": "map",
}
"""Where a file is not suggested as NAME_model or NAME_weights."""
HISTORY_USE = """import pandas as pd

# A run of over 4,096 epochs keeps evenly spaced ones, and the last.
pd.read_csv($file, index_col="epoch").plot()"""
TRUTH_TABLE_USE = """Open it in a spreadsheet, or build a circuit from it:

neuroloom logic --table $file"""


@dataclass(frozen=True)
class FileExport:
    group: str
    title: str
    purpose: str
    suffixes: tuple[str, ...]
    usage: Usage
    write: Callable[[Path, Mapping[str, bool]], list[str] | None]
    """Takes the options by name, and may return warnings."""
    name_suffix: str
    options: tuple[registry.FormatOption, ...] = ()


@dataclass(frozen=True)
class FigureExport:
    title: str
    purpose: str
    draw: Callable[[bool], Figure]
    """Takes whether to write the weights, which only the network heeds."""
    group: str = registry.DRAWINGS


def available_exports(document: Document, window: QWidget) -> list[FileExport | FigureExport]:
    """In the order of `registry.DESTINATIONS`."""
    choices: list[FileExport | FigureExport] = [
        *_formats(document),
        *_pages(window),
        FigureExport(NETWORK_TITLE, "The drawing, cropped for a slide.", partial(document_figure, document)),
        *sorted(_plots(window), key=lambda choice: choice.title),  # Qt's order changes with the tabs.
        *_tables(document),
    ]
    return sorted(choices, key=lambda choice: registry.DESTINATIONS.index(choice.group))


def document_figure(document: Document, weight_labels: bool | None) -> Figure:
    return network_figure(document.project, document.plan, document.parameters, weight_labels)


def _formats(document: Document) -> Iterator[FileExport]:
    offered = (entry for entry in registry.FORMATS if entry.group != registry.PROJECTS and entry.module)
    for name, entries in itertools.groupby(offered, lambda entry: entry.name):
        entry, *others = entries
        if entry.is_available(document.project):
            suffixes = tuple(one.suffix for one in (entry, *others))
            write, ending = (
                partial(_save, document, name),
                NAME_ENDINGS.get(name, "weights" if entry.group == registry.WEIGHTS else "model"),
            )
            yield FileExport(
                entry.group,
                entry.title,
                entry.purpose,
                suffixes,
                entry.how_to_use,
                write,
                ending,
                entry.options,
            )


def _pages(window: QWidget) -> Iterator[FileExport]:
    pages = [
        page for panel in window.findChildren(Panel) if panel.is_applicable() for page in panel.printouts()
    ]
    for title, purpose, details, print_to in sorted(pages, key=lambda page: page.title):
        yield FileExport(
            registry.PEOPLE, title, purpose, (".pdf",), details, _without_options(print_to), title
        )


def _tables(document: Document) -> Iterator[FileExport]:
    def table(title: str, purpose: str, how_to_use: str, text: Callable[[Project], str]) -> FileExport:
        def write(path: Path, _options: Mapping[str, bool]) -> None:
            with document.synced_project() as project:
                write_text_atomically(path, text(project))

        return FileExport(registry.WEIGHTS, title, purpose, (".csv",), how_to_use, write, title)

    if len(document.training_state.history.points):
        purpose = "Training and validation loss by epoch."
        yield table(
            "Loss history", purpose, HISTORY_USE, lambda project: history_csv(project.training.history)
        )
    if document.is_boolean:
        yield table(
            "Truth table", "The outputs for every pattern of 0 and 1.", TRUTH_TABLE_USE, truth_table_csv
        )


def _without_options(write: Callable[[Path], None]) -> Callable[[Path, Mapping[str, bool]], None]:
    return lambda path, _options: write(path)


def _plots(window: QWidget) -> Iterator[FigureExport]:
    for panel in window.findChildren(Panel):
        for plot in panel.findChildren(Plot) if panel.is_applicable() else []:
            # A plot on one of a panel's pages is only drawn while that page is open.
            is_main = plot is getattr(panel, "plot", None)
            if plot.plot_item.isVisible() and (is_main or plot.isVisibleTo(panel)):
                title = panel.title() if is_main else plot.accessibleName()
                yield FigureExport(title, "The plot, with its legend.", partial(_draw_plot, panel, plot))
    for chart in window.findChildren(SvgChart):
        if chart.draw and chart.isVisible():
            yield FigureExport(
                chart.accessibleName(), "The chart that is on view.", partial(_draw_chart, chart)
            )


def _draw_chart(chart: SvgChart, _weight_labels: bool) -> Figure:
    return Figure(*chart.figure())


def _draw_plot(panel: Panel, plot: Plot, _weight_labels: bool) -> Figure:
    panel.show_requested.emit()  # A panel is only up to date while it shows.
    if not plot.isVisible():
        raise InputError("This plot has nothing to show yet.")
    return plot_figure(plot)


def _save(document: Document, format_name: str, path: Path, options: Mapping[str, bool]) -> list[str]:
    with document.synced_project() as project:
        job = partial(registry.save, project, path, format_name, None, **options)
        return document.run_modal(f"Exporting {path.name}", job)
