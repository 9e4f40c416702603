"""`neuroloom train`: builds or loads a network, trains it and reports its score."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from neuroloom.cli.options import improving
from neuroloom.cli.options.output import add_force_option
from neuroloom.cli.options.training import (
    add_training_options,
    data_notes,
    make_project,
    read_training_table,
    setting_changes,
)
from neuroloom.cli.printing.output import print_json, tell
from neuroloom.cli.printing.train_report import (
    Run,
    importance_json,
    importance_lines,
    summary_json,
    summary_lines,
)
from neuroloom.engine.compute import preparation
from neuroloom.engine.data.dataset import Part
from neuroloom.engine.data.reading.columns import stand_ins
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.results import assess
from neuroloom.engine.formats import registry, trace_file
from neuroloom.engine.formats.overwrite import check_output
from neuroloom.engine.formats.report.repeating import record_command
from neuroloom.engine.model.threshold import choosing_part
from neuroloom.engine.project.exercise import SOLVES_IT
from neuroloom.engine.project.problems import Problem, data_problems, find_problems
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.state import Stop, TrainingState
from neuroloom.engine.project.thresholds import thresholded
from neuroloom.engine.training import least_squares, session
from neuroloom.engine.words import short_number


def configure(parser: argparse.ArgumentParser) -> None:
    add_training_options(parser)
    improving.add_options(parser)
    output = parser.add_argument_group("output")
    add = output.add_argument
    add(
        "--threshold",
        type=_threshold,
        metavar="P|auto",
        help="the later of two classes is the answer from this probability on; auto goes by validation rows",
    )
    add("--out", type=Path, metavar="FILE", help="save the model in the format that the extension names")
    add("--format", metavar="NAME", help="the format of --out, where the extension does not say: torch")
    add("--student", default="", metavar="NAME", help="the name in a project that is handed in")
    add("--trace", type=Path, metavar="FILE", help="write the parameters after every batch, as CSV")
    add_force_option(output)
    add("--importance", action="store_true", help="also report how much each column matters")
    add("--json", action="store_true", help="print the results as one JSON object")


def _threshold(text: str) -> float | str:
    try:
        return "auto" if text.casefold() == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"“{text}” is neither a probability nor “auto”") from None


def run(arguments: argparse.Namespace) -> None:
    # Whatever can be refused without the table is refused before a long read or run.
    setting_changes(arguments)
    improving.check_options(arguments)
    check_out(arguments, whole_project=True)
    if arguments.trace:
        _check_trace(arguments)
    project = make_project(arguments, read_training_table(arguments), arguments.hidden)
    if project.exercise and (arguments.search or arguments.simplify or arguments.solve):
        raise InputError(f"{arguments.network}: {SOLVES_IT}")
    project.student = arguments.student or project.student
    _check_project(project, trains=arguments.epochs != 0)
    tell(data_notes(project))
    assert project.data is not None
    if arguments.threshold == "auto" and choosing_part(project.data) == Part.TRAINING:
        tell(["There are no validation rows, so the threshold is chosen on the training rows."])
    with thresholded(project, arguments.threshold):
        done, extra = improving.fit(project, arguments, lambda: _fit(project, arguments))
    results = assess(project.model(), project.data, project.settings.balance)
    record_command(project, arguments.words, [arguments.table, arguments.test_table, arguments.network])
    suspects = stand_ins.suspects(project.data.table.columns)
    warnings = [stand_ins.note(name, value) for name, value in suspects.items()]
    if arguments.out:
        on_saving = registry.save(project, arguments.out, arguments.format, arguments.render_figure)
        tell([*(f"Warning: {warning}" for warning in on_saving), f"Saved {arguments.out}."])
        warnings += on_saving
    if arguments.json:
        summary: dict[str, Any] = summary_json(project, results, done)
        summary["warnings"] += warnings
        print_json(summary | extra.json | (importance_json(results) if arguments.importance else {}))
    else:
        print(
            *summary_lines(project, results, done),
            *extra.lines,
            *(importance_lines(results) if arguments.importance else ()),
            sep="\n",
        )


def check_out(arguments: argparse.Namespace, *, whole_project: bool) -> None:
    """Refuses an `--out` or a `--format` that cannot be followed."""
    if arguments.out:
        registry.find_format(arguments.out, arguments.format)
        check_output(arguments.out, _sources(arguments), force=arguments.force, whole_project=whole_project)
    elif arguments.format:
        raise InputError("--format goes with --out, which names the file to write.")


def _check_trace(arguments: argparse.Namespace) -> None:
    if arguments.solve or arguments.epochs == 0:
        raise InputError("--trace follows plain training, and with these options there is none.")
    check_output(arguments.trace, _sources(arguments) | {arguments.out: "model"}, force=arguments.force)


def _sources(arguments: argparse.Namespace) -> dict[Path | None, str]:
    return {arguments.network: "project", arguments.test_table: "test table", arguments.table: "table"}


def _check_project(project: Project, trains: bool) -> None:
    problems = find_problems(project)
    fatal: list[Problem] = [p for p in problems if p.blocks] if trains else list(data_problems(project))
    if fatal:
        raise InputError(fatal[0].message)
    tell(f"Warning: {problem.message}" for problem in problems)


def _fit(project: Project, arguments: argparse.Namespace) -> Run:
    if arguments.epochs == 0:
        return Run("untrained", "The network was not trained.", 0.0)
    if arguments.solve:
        start = time.perf_counter()
        least_squares.solve(project)
        done = Run("solved", "Solved exactly by least squares.", time.perf_counter() - start)
    else:
        if not preparation.is_prepared():
            tell(["Compiling the training kernel, which happens only once."])
            preparation.prepare()
        tracing = trace_file.tracing(project, arguments.trace) if arguments.trace else nullcontext()
        with tracing as watch, _progress_bar(project) as progress:
            seconds = session.train(project, progress, watch)
        done = Run(str(project.training.stop), project.training.explain_stop(project.settings), seconds)
    tell([f"Warning: {done.reason}" if project.training.stop == Stop.DIVERGED else done.reason])
    return done


@contextmanager
def _progress_bar(project: Project) -> Iterator[Callable[[TrainingState], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Preparing", total=project.settings.epochs)

        def show(state: TrainingState) -> None:
            losses = [f", loss {short_number(loss)}" for loss in state.history.points[-1:, 1]]
            bar.update(task, completed=state.epoch, description=f"Epoch {state.epoch:,}{''.join(losses)}")

        yield show
