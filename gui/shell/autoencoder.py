"""The command that turns any table into a task without labels."""

from neuroloom.engine.project import autoencoder
from neuroloom.engine.words import format_count
from neuroloom.gui.actions import Command
from neuroloom.gui.state.document import Document


def autoencoder_command(document: Document) -> Command:
    def build() -> None:
        before = document.project.data
        with document.edit("Build an autoencoder") as project:
            autoencoder.make_autoencoder(project)
            project.description, project.notes = "", ()  # They spoke of the network that has gone.
        if project.data is not before:
            inputs, middle, _ = document.plan.layer_sizes
            document.notify(
                f"Press Train, and the network learns to rebuild {format_count(inputs, 'column')} from "
                f"{format_count(middle, 'number')}. Undo brings the former network back."
            )

    return Command(
        "autoencoder",
        "Build an autoencoder",
        "Data",
        build,
        40,
        icon="arrow-collapse-horizontal",
        tip="Learn without labels: squeeze the number columns through a narrow layer, and rebuild them",
        disabled_reason=lambda: autoencoder.why_no_autoencoder(document.project.data),
    )
