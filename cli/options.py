"""The reading and training options that commands share, and the project that they describe."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast, get_args

from neuroloom.cli.output import print_notes
from neuroloom.engine import registry
from neuroloom.engine.data.profiling import find_leaks
from neuroloom.engine.data.table import ColumnType, ReadOptions, Table, as_number
from neuroloom.engine.errors import InputError
from neuroloom.engine.formatting import quoted
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.io.missing import find_sentinels
from neuroloom.engine.io.reader import dataset_sources, read_table
from neuroloom.engine.io.text import SEPARATORS
from neuroloom.engine.network.builders import parse_layer_sizes
from neuroloom.engine.project import binding, setup
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.scaling import fold_scaling
from neuroloom.engine.project.settings import SETTING_SPECS, SPLIT_SETTINGS, TEXTBOOK, Settings, SettingSpec


def add_force_option(group: "argparse._ActionsContainer") -> None:
    group.add_argument("--force", action="store_true", help="replace a file that Neuroloom did not write")


SEPARATOR_SPELLINGS = SEPARATORS | {"\\t": "\t", " ": "spaces", "space": "spaces", "whitespace": "spaces"}
DECIMALS = {"point": ".", "comma": ","}


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the table", "Whatever is left out is guessed.")
    add = group.add_argument
    add("--encoding", metavar="NAME", help="such as utf-8, cp1250 or shift_jis")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--separator", metavar="MARK", help=f"one character, or: {', '.join(SEPARATORS)}")
    add("--decimal", metavar="MARK", help="point or comma")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=int, metavar="N", help="lines above the table")
    add("--units-rows", type=int, metavar="N", help="rows between the header and the data")
    add("--footer-rows", type=int, metavar="N", help="rows of totals or remarks below the data")
    add("--day-first", action="store_const", const=True, help="01/02/2024 is in February")
    add("--month-first", action="store_const", const=False, dest="day_first", help="01/02/2024 is in January")
    add(
        "--missing", action="append", default=[], metavar="TEXT", help="another mark for no value; repeatable"
    )
    add(
        "--not-missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a usual mark, such as NA, that is a class; repeatable",
    )
    add(
        "--stand-in",
        action="append",
        default=[],
        type=_stand_in,
        metavar="COL=NUMBER",
        help="a number that means no value in this column alone; repeatable",
    )
    add(
        "--rename",
        action="append",
        default=[],
        type=_new_name,
        metavar="COL=NAME",
        help="another name for a column, which the other options then use; repeatable",
    )
    add("--keep-case", action="store_true", help="keep classes apart that differ only in letter case")
    add(
        "--type",
        action="append",
        default=[],
        type=_column_type,
        dest="types",
        metavar="COL=TYPE",
        help=f"{', '.join(get_args(ColumnType))}; repeatable",
    )


def reading_options(arguments: argparse.Namespace) -> ReadOptions:
    stand_ins: dict[str, tuple[float, ...]] = {}
    for name, number in arguments.stand_in:
        stand_ins[name] = (*stand_ins.get(name, ()), number)
    return ReadOptions(
        encoding=arguments.encoding,
        sheet=arguments.sheet,
        separator=SEPARATOR_SPELLINGS.get(arguments.separator, arguments.separator),
        decimal=DECIMALS.get(arguments.decimal, arguments.decimal),
        header=arguments.header,
        skip_rows=arguments.skip_rows,
        units_rows=arguments.units_rows,
        footer_rows=arguments.footer_rows,
        day_first=arguments.day_first,
        missing=tuple(arguments.missing),
        not_missing=tuple(arguments.not_missing),
        keep_case=arguments.keep_case,
        types=dict(arguments.types),
        stand_ins=stand_ins,
        names=dict(arguments.rename),
    )


def print_table_notes(table: Table) -> None:
    """The notes on how a table was read, and the flags that act on any about stand-ins."""
    print_notes(table.notes)
    if found := find_sentinels(table.columns):
        pairs = [(name, value) for name, values in found.items() for value in values]
        # A number is named for the whole table only if no other column holds it as a true value.
        numbers, marks = (c for c in table.columns if c.type == "number"), {value for _, value in pairs}
        holders = {(column.name, mark) for column in numbers for mark in marks if mark in column.values}
        if holders == set(pairs):
            flags = [f"--missing={value:.15g}" for _, value in pairs]
        else:
            flags = [f'--stand-in "{name}={value:.15g}"' for name, value in pairs]
        print_notes([f"To treat such numbers as missing, add {' '.join(dict.fromkeys(flags))}"])


def _stand_in(text: str) -> tuple[str, float]:
    name, _, numeral = text.rpartition("=")
    if not name or (number := as_number(numeral.replace("−", "-"))) is None:
        raise argparse.ArgumentTypeError("write COL=NUMBER, such as depth=-999")
    return name, number


def _new_name(text: str) -> tuple[str, str]:
    old, _, new = text.rpartition("=")
    if not old or not new.strip():
        raise argparse.ArgumentTypeError("write COL=NAME, such as column1=mass")
    return old, new.strip()


def _column_type(text: str) -> tuple[str, ColumnType]:
    name, _, kind = text.rpartition("=")
    if not name or kind.lower() not in get_args(ColumnType):
        raise argparse.ArgumentTypeError(
            f"write COL=TYPE, where TYPE is one of {', '.join(get_args(ColumnType))}"
        )
    return name, cast(ColumnType, kind.lower())


BUILDING_OPTIONS = ("activation", "shortcuts", "derive", "degree")


def add_training_options(parser: argparse.ArgumentParser, hidden_action: str = "store") -> None:
    parser.add_argument("table", type=Path, metavar="TABLE", help="the table to learn from")
    data = parser.add_argument_group("columns and rows")
    add = data.add_argument
    columns: dict[str, Any] = {"action": "append", "default": [], "metavar": "COL"}
    add("--target", **columns, required=True, help="a column to predict; repeatable")
    add("--ignore", **columns, help="a column to leave out; repeatable")
    add("--include", **columns, help="a column to use though it was left out, such as an id; repeatable")
    add("--task", type=str.lower, choices=("classification", "regression"), help="guessed when left out")
    add(
        "--derive",
        action="append",
        metavar="INPUT",
        help="one more input: a^2, a*b, a/b, sin(a), cos(a), log(a) or lag(a,1)",
    )
    add("--degree", type=int, metavar="N", help="add each standardised number column's powers up to N")
    add("--test-table", type=Path, metavar="FILE", help="this file's rows are the test rows")

    add = parser.add_argument_group("network (chosen from the data when left out)").add_argument
    add("--hidden", action=hidden_action, metavar="SIZES", help="hidden layers, such as 10,10; 0 for none")
    hidden_activations = [name for name, activation in ACTIVATIONS.items() if not activation.is_joint]
    add("--activation", type=str.lower, choices=hidden_activations, help="of hidden neurons")
    add("--shortcuts", action="store_const", const=True, help="wire every layer to all later ones")
    add("--no-bias", action="store_true", help="switch every bias off")
    add("--network", type=Path, metavar="MODEL", help="start from this network and its weights")

    training = parser.add_argument_group(
        "training (chosen from the data when left out)", "--epochs 0 leaves the network untrained."
    )
    for name, spec in SETTING_SPECS.items():
        _add_setting_option(data if spec.section == "Rows" or name in SPLIT_SETTINGS else training, spec)
    add = training.add_argument
    add(
        "--textbook",
        action="store_true",
        help="w ← w − α·∂C/∂w: full batch; no scaling, penalty or early stop",
    )
    add("--solve", action="store_true", help="solve by least squares in place of training; no hidden layer")
    add_reading_options(parser)


def _add_setting_option(group: "argparse._ActionsContainer", spec: SettingSpec) -> None:
    """Adds the flag of one setting. Its value is None unless the flag is given."""

    def parse(text: str) -> Any:
        try:
            return spec.parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    default, text = getattr(Settings(), spec.name), spec.help[0].lower() + spec.help[1:].rstrip(".")
    flag = spec.flag or ("--no-" if default is True else "--") + spec.name.replace("_", "-")
    if spec.value_type is bool:
        text = f"turn off “{spec.title}”. {spec.help}" if default else text
        group.add_argument(flag, dest=spec.name, action="store_const", const=not default, help=text)
        return
    text += "; 0 for never" if spec.zero_text == "off" else f" ({default})" if spec.section == "Rows" else ""
    metavar = spec.metavar or {int: "N", float: "F"}.get(spec.value_type)
    group.add_argument(
        flag, dest=spec.name, type=parse, choices=spec.choices or None, metavar=metavar, help=text
    )


def setting_changes(arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings that the options name or imply, checked."""
    given = {name: value for name in SETTING_SPECS if (value := getattr(arguments, name)) is not None}
    implied = dict(TEXTBOOK) if arguments.textbook else {}
    if arguments.epochs == 0:
        del given["epochs"]
    elif arguments.epochs and (implied | given).get("patience") == 0:
        implied |= {"target_loss": 0.0, "gradient_tolerance": 0.0}
    Settings().with_changes(**implied | given)
    return implied | given


def read_training_table(arguments: argparse.Namespace) -> Table:
    table = read_table(arguments.table, reading_options(arguments))
    print_table_notes(table)
    return table


def make_project(arguments: argparse.Namespace, table: Table, hidden: str | None) -> Project:
    """The untrained project, with `hidden` standing for the option of that name."""
    changes = setting_changes(arguments)
    if arguments.network:
        return _from_network(arguments, table, changes, hidden)
    project = Project()
    _use_table(project, arguments, table, changes)
    features = setup.derived_inputs(project, arguments.derive or (), arguments.degree)
    sizes: Sequence[int] | None = () if arguments.solve else None
    setup.build_network(
        project,
        sizes if hidden is None else parse_layer_sizes(hidden),
        arguments.activation,
        features=features,
        shortcuts=bool(arguments.shortcuts),
        biases=not arguments.no_bias,
        changes=changes,
    )
    return project


def _use_table(
    project: Project, arguments: argparse.Namespace, table: Table, changes: dict[str, Any]
) -> None:
    setup.set_table(
        project,
        table,
        arguments.target,
        ignore=arguments.ignore,
        include=arguments.include,
        task=arguments.task,
        changes=changes,
    )
    print_notes(note for note in project.dataset.table.notes if note not in table.notes)
    if arguments.test_table:
        test_table = read_table(arguments.test_table, like=dataset_sources(project.dataset))
        print_notes(test_table.notes)
        setup.set_test_table(project, test_table)


def _from_network(
    arguments: argparse.Namespace, table: Table, changes: dict[str, Any], hidden: str | None
) -> Project:
    given = {"hidden": hidden} | {name: getattr(arguments, name) for name in BUILDING_OPTIONS}
    if clashes := [f"--{name}" for name, value in given.items() if value is not None]:
        raise InputError(
            f"{clashes[0]} is for building a network, and --network loads one. Give one of them."
        )
    project = registry.load(arguments.network)
    project.weights_matter = True
    is_unnamed = arguments.network.suffix.lower() == ".onnx" and not project.encoding.inputs
    _use_table(project, arguments, table, changes)
    if is_unnamed and any(binding.propose_bindings(project)):
        binding.bind_in_order(project)
        print_notes(
            [f"{arguments.network.name} names no columns, so its inputs and outputs were bound in order."]
        )
    project.settings = project.settings.with_changes(**changes)
    read = {table.find(term.column) for feature in project.encoding.inputs.values() for term in feature.terms}
    left_out = filter(None, [*arguments.ignore, arguments.group])
    if ignored := [name for name in left_out if table.column(name) in read]:
        raise InputError(
            f"{arguments.network.name} has an input for {quoted(ignored)}, so it cannot be ignored."
        )
    if changes.get("scale") == "none":
        fold_scaling(project)
    if arguments.no_bias:
        setup.remove_biases(project)
    if changes.get("scale") == "standard":
        before = project.encoding
        binding.refit_encoding(project, keep_scaled=True)
        if project.encoding != before:
            print_notes([f"The weights from {arguments.network.name} now start on scaled values."])
    return project


def data_notes(project: Project) -> list[str]:
    """What was taken for granted, and which of the columns in use look like leaks."""
    dataset = project.dataset
    used = {dataset.table.column(name).name for name in project.model().sources}
    leaks = [f"Warning: {text}" for name, text in find_leaks(dataset).items() if name in used]
    is_idle = project.settings.balance and dataset.task == "regression"
    idle = ["The target is a number, so there are no classes to balance."] if is_idle else []
    return [*dataset.notes(), *idle, *leaks]
