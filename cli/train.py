"""`neuroloom train`: builds or loads a network, trains it and reports its score."""

import argparse
import sys
import time
from pathlib import Path

from neuroloom.cli.output import print_json, tell
from neuroloom.cli.train_report import Run, importance_lines, summary_json, summary_lines
from neuroloom.cli.training_options import (
    add_training_options,
    data_notes,
    make_project,
    read_training_table,
    setting_changes,
)
from neuroloom.engine.compute import preparation
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats import registry
from neuroloom.engine.formats.atomic import check_writable
from neuroloom.engine.project import Project
from neuroloom.engine.training import least_squares, session
from neuroloom.engine.training.problems import Problem, data_problems, find_problems
from neuroloom.engine.training.results import assess
from neuroloom.engine.training.state import Stop, TrainingState
from neuroloom.engine.words import short_number


def configure(parser: argparse.ArgumentParser) -> None:
    add_training_options(parser)
    add = parser.add_argument_group("output").add_argument
    add("--out", type=Path, metavar="FILE", help="save the model in the format that the extension names")
    add("--format", metavar="NAME", help="the format of --out, where the extension does not say: torch")
    add("--importance", action="store_true", help="also report how much each column matters")
    add("--json", action="store_true", help="print the results as one JSON object")


def run(arguments: argparse.Namespace) -> None:
    # Whatever can be refused without the table is refused before a long read or run.
    setting_changes(arguments)
    if arguments.out:
        check_out(arguments.out, arguments.format, arguments.table)
    elif arguments.format:
        raise InputError("--format goes with --out, which names the file to write.")
    project = make_project(arguments, read_training_table(arguments), arguments.hidden)
    _check_project(project, trains=arguments.epochs != 0)
    tell(data_notes(project))
    done = _fit(project, arguments)
    assert project.data is not None
    results = assess(project.model(), project.data)
    if arguments.out:
        registry.save(project, arguments.out, arguments.format, arguments.render_figure)
        tell([f"Saved {arguments.out}."])
    if arguments.json:
        print_json(
            summary_json(project, results, done)
            | ({"importance": results.importance()} if arguments.importance else {})
        )
    else:
        print(
            *summary_lines(project, results, done),
            *(importance_lines(results) if arguments.importance else ()),
            sep="\n",
        )


def check_out(path: Path, format_name: str | None, table: Path) -> None:
    registry.find_format(path, format_name)
    check_writable(path)
    if path.exists() and table.exists() and path.samefile(table):
        raise InputError(f"{path} is the table itself, which saving would overwrite. Name another file.")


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
        seconds = _train_with_progress(project) if sys.stderr.isatty() else session.train(project)
        done = Run(str(project.training.stop), project.training.explain_stop(project.settings), seconds)
    tell([f"Warning: {done.reason}" if project.training.stop == Stop.DIVERGED else done.reason])
    return done


def _train_with_progress(project: Project) -> float:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Preparing", total=project.settings.epochs)

        def show(state: TrainingState) -> None:
            losses = [f", loss {short_number(loss)}" for loss in state.history.points[-1:, 1]]
            bar.update(task, completed=state.epoch, description=f"Epoch {state.epoch:,}{''.join(losses)}")

        return session.train(project, show)
