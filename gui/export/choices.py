"""Everything that the export dialog can offer for the open project."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats import registry
from neuroloom.engine.formats.atomic import write_text
from neuroloom.engine.formats.history import history_csv
from neuroloom.engine.logic.tabulate import truth_table_csv
from neuroloom.gui.document import Document
from neuroloom.gui.export.figures import Figure, network_figure
from neuroloom.gui.export.plot_figures import plot_figure
from neuroloom.gui.panel import Panel
from neuroloom.gui.plots.plotting import Plot

NETWORK = "Network"
HISTORY_USE = """import pandas as pd

# A run of over 4,096 epochs keeps evenly spaced ones, and the last.
pd.read_csv($file, index_col="epoch").plot()"""
TRUTH_TABLE_USE = """Open it in a spreadsheet, or build a circuit from it:

neuroloom logic --table $file"""


@dataclass(frozen=True)
class FileChoice:
    group: str
    title: str
    purpose: str
    suffix: str
    how_to_use: str
    write: Callable[[Path], None]
    name_ending: str


@dataclass(frozen=True)
class FigureChoice:
    title: str
    purpose: str
    draw: Callable[[bool], Figure]
    """Takes whether to write the weights, which only the network heeds."""
    group: str = "Figures"


def export_choices(document: Document, window: QWidget) -> Iterator[FileChoice | FigureChoice]:
    for entry in registry.FORMATS:
        if entry.group in (registry.RUNS, registry.WEIGHTS):
            write = partial(_save, document, entry.name)
            ending = (
                entry.name
                if entry.name == "torch"
                else "model"
                if entry.group == registry.RUNS
                else "weights"
            )
            yield FileChoice(
                entry.group, entry.title, entry.purpose, entry.suffix, entry.how_to_use, write, ending
            )
    yield FigureChoice(NETWORK, "The drawing, cropped for a slide.", partial(draw_network, document))
    yield from sorted(_plots(window), key=lambda choice: choice.title)  # Qt's order changes with the tabs.
    pages = [page for panel in window.findChildren(Panel) if panel.applies() for page in panel.printables()]
    for title, purpose, details, print_to in sorted(pages, key=lambda page: page.title):
        yield FileChoice("Pages", title, purpose, ".pdf", details, print_to, title)
    table = partial(FileChoice, "Tables", suffix=".csv")
    if len(document.state.history.points):
        yield table(
            "Loss history",
            "Training and validation loss by epoch.",
            how_to_use=HISTORY_USE,
            write=lambda path: write_text(path, history_csv(document.state.history)),
            name_ending="loss history",
        )
    if document.is_boolean:
        yield table(
            "Truth table",
            "The outputs for every pattern of 0 and 1.",
            how_to_use=TRUTH_TABLE_USE,
            write=partial(_save_truth_table, document),
            name_ending="truth table",
        )


def draw_network(document: Document, weight_labels: bool | None) -> Figure:
    return network_figure(document.project, document.plan, document.parameters, weight_labels)


def _plots(window: QWidget) -> Iterator[FigureChoice]:
    for panel in window.findChildren(Panel):
        for plot in panel.findChildren(Plot) if panel.applies() else []:
            # A plot on one of a panel's pages is only drawn while that page is open.
            is_main = plot is getattr(panel, "plot", None)
            if plot.item.isVisible() and (is_main or plot.isVisibleTo(panel)):
                title = panel.title() if is_main else plot.accessibleName()
                yield FigureChoice(title, "The plot, with its legend.", partial(_draw_plot, panel, plot))


def _draw_plot(panel: Panel, plot: Plot, _weight_labels: bool) -> Figure:
    panel.wanted.emit()  # A panel is only up to date while it shows.
    if not plot.isVisible():
        raise InputError("This plot has nothing to show yet.")
    return plot_figure(plot)


def _save(document: Document, format_name: str, path: Path) -> None:
    with document.settled() as project:
        registry.save(project, path, format_name)


def _save_truth_table(document: Document, path: Path) -> None:
    with document.settled() as project:
        write_text(path, truth_table_csv(project))
