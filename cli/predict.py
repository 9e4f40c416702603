"""`neuroloom predict`: prints a model's predictions for a table, as CSV."""

import argparse
import sys
from pathlib import Path

from neuroloom.cli.output import tell
from neuroloom.cli.reading_options import add_reading_options, reading_options
from neuroloom.engine.data.reading.files import read_table
from neuroloom.engine.formats import registry
from neuroloom.engine.predictions import predict_table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a project, or a model to import")
    parser.add_argument(
        "table", type=Path, metavar="TABLE", help="the rows to predict; columns match by name"
    )
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    project = registry.load(arguments.model)
    model = project.model()
    table = read_table(arguments.table, reading_options(arguments), like=model.sources.values())
    tell(table.notes)
    predictions = predict_table(model, table, project.data)
    tell(f"Warning: {warning}" for warning in predictions.warnings)
    predictions.write_csv(sys.stdout)
