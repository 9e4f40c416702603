"""Learning without labels: the network's targets are copies of its inputs."""

from dataclasses import replace

from neuroloom.engine.data.dataset import AUTOENCODER_COPY, Dataset
from neuroloom.engine.data.table import Column
from neuroloom.engine.errors import InputError
from neuroloom.engine.project import setup
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.settings import FULL_BATCH

LATENT_SIZE = 2
MAX_FULL_BATCH_ROWS = 2000


def autoencoder_columns(dataset: Dataset) -> list[Column]:
    """The number columns that are inputs, or would be once there is a target."""
    return [
        column
        for column in dataset.table.columns
        if column.type == "number"
        and (column.name in dataset.inputs if dataset.targets else not column.left_out)
    ]


def why_no_autoencoder(dataset: Dataset | None) -> str:
    """Why this data cannot have an autoencoder; empty if it can."""
    if dataset is None or dataset.is_truth_table or len(autoencoder_columns(dataset)) < 2:
        return "An autoencoder needs a table with two or more columns of numbers as inputs."
    return ""


def make_autoencoder(project: Project) -> None:
    """Adds the copies to the table, and replaces the network with a linear one that has a narrow middle."""
    if reason := why_no_autoencoder(project.data):
        raise InputError(reason)
    assert project.data is not None
    originals, table = autoencoder_columns(project.data), project.data.table
    table = replace(
        table, columns=tuple(column for column in table.columns if column.left_out != AUTOENCODER_COPY)
    )
    copies = [
        replace(column, name=f"rebuilt {column.name}", left_out=AUTOENCODER_COPY) for column in originals
    ]
    if taken := [copy.name for copy in copies if table.find(copy.name)]:
        raise InputError(
            f"{table.name} already has a column “{taken[0]}”, a name that the autoencoder needs."
        )
    dataset = setup.prepare_dataset(
        project,
        replace(table, columns=(*table.columns, *copies)),
        [copy.name for copy in copies],
        task="regression",
    )
    setup.set_dataset(project, replace(dataset, inputs=tuple(column.name for column in originals)))
    # With no noisy batches and no early stop, it ends at the principal components.
    exact = {"batch_size": FULL_BATCH, "patience": 0} if table.rows <= MAX_FULL_BATCH_ROWS else {}
    setup.build_network(project, [min(LATENT_SIZE, len(originals) - 1)], "identity", changes=exact)
