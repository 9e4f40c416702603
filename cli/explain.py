"""`neuroloom explain`: prints what each column contributes to each row's prediction, as CSV."""

import argparse
from itertools import chain
from pathlib import Path

from neuroloom.cli.options import add_reading_options, reading_options
from neuroloom.cli.output import print_csv, print_notes
from neuroloom.engine import registry
from neuroloom.engine.data.encoding import match_columns
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.scoring import training_dataset
from neuroloom.engine.inspection.explanations import (
    EffectGrid,
    ShapleyExplainer,
    effects_table,
    find_head,
    parse_held_values,
)
from neuroloom.engine.model.predictions import predict_table, read_for_model


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a project, or a model to import")
    add("table", type=Path, nargs="?", metavar="TABLE", help="the rows to explain; columns match by name")
    add("--target", metavar="COL", help="which of several targets to explain (the first)")
    add("--effects", action="store_true", help="in place of TABLE: print each column's effect curve")
    add("--hold", action="append", default=[], metavar="COL=VALUE", help="with --effects; repeatable")
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.effects == bool(arguments.table) or (arguments.hold and not arguments.effects):
        raise InputError("Give either a TABLE of rows to explain, or --effects with any --hold.")
    project = registry.load(arguments.model)
    model, data = project.model(), training_dataset(project)
    head = find_head(model, arguments.target)
    if len(model.heads) > 1 and arguments.target is None:
        print_notes([f"This explains “{model.heads[head].target.name}”. Name another with --target."])
    if arguments.effects:
        if data is None:
            raise InputError(f"{arguments.model.name} holds no table, and effects need the columns' ranges.")
        held = parse_held_values(model, dict(text.partition("=")[::2] for text in arguments.hold))
        print_csv(effects_table(model.heads[head].target, EffectGrid(model, data).effects(model, held, head)))
        return
    table = read_for_model(model, arguments.table, reading_options(arguments))
    print_notes(table.notes)
    print_notes(f"Warning: {warning}" for warning in predict_table(model, table, data).warnings)
    if data is None:
        print_notes([f"{arguments.model.name} holds no table, so the base is the answer for usual values."])
    explainer = ShapleyExplainer(model, data, head)
    print_csv(chain([explainer.header()], explainer.rows(match_columns(model.sources.values(), table)[0])))
