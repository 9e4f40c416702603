"""The commands that export. What they need is imported on first use, so that the window opens fast."""

from PySide6.QtWidgets import QWidget

from neuroloom.gui.actions import Command
from neuroloom.gui.panel import AppContext


def export_commands(context: AppContext, window: QWidget) -> list[Command]:
    document = context.document

    def why_not() -> str:
        return "" if len(document.project.network) else "There is no network yet."

    def show_dialog() -> None:
        from neuroloom.gui.export.dialog import ExportDialog

        dialog = window.findChild(ExportDialog) or ExportDialog(context, window)
        dialog.show()
        dialog.raise_()
        dialog.activateWindow()

    def copy_network() -> None:
        from neuroloom.gui.export.choices import document_figure
        from neuroloom.gui.export.figures import copy_to_clipboard

        copy_to_clipboard(document_figure(document, None))
        document.notify("Copied the network as a picture.")

    tip = "The model, its weights, figures and tables"
    return [
        Command("export", "Export…", "File", show_dialog, 30, ("Ctrl+E",), "export", tip, why_not),
        Command(
            "copy_figure", "Copy the network as a picture", "File", copy_network, 30, disabled_reason=why_not
        ),
    ]
