"""`neuroloom predict`: prints a model's predictions for a table, as CSV."""

import argparse
import sys
from pathlib import Path

from neuroloom.cli.options import add_reading_options, reading_options
from neuroloom.cli.output import print_notes
from neuroloom.engine import registry
from neuroloom.engine.model.predictions import predict_table, read_for_model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a project, or a model to import")
    parser.add_argument(
        "table", type=Path, metavar="TABLE", help="the rows to predict; columns match by name"
    )
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    project = registry.load(arguments.model)
    model = project.model()
    table = read_for_model(model, arguments.table, reading_options(arguments))
    print_notes(table.notes)
    predictions = predict_table(model, table, project.data)
    print_notes(f"Warning: {warning}" for warning in predictions.warnings)
    predictions.write_csv(sys.stdout)
