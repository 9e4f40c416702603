"""`neuroloom train`: builds or loads a network, trains, searches or simplifies it, and reports its score."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neuroloom.cli.options import (
    add_force_option,
    add_training_options,
    data_notes,
    make_project,
    read_training_table,
    setting_changes,
)
from neuroloom.cli.output import (
    FitResult,
    format_importance,
    format_summary,
    importance_json,
    print_json,
    print_notes,
    progress_bar,
    summary_json,
)
from neuroloom.engine import registry
from neuroloom.engine.compute import runtime
from neuroloom.engine.data.dataset import Subset
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.results import evaluate_model
from neuroloom.engine.formats import training_csv
from neuroloom.engine.formats.overwrite import check_output
from neuroloom.engine.formatting import format_number
from neuroloom.engine.io import missing
from neuroloom.engine.model.equation import linear_equations
from neuroloom.engine.model.metrics import threshold_subset
from neuroloom.engine.project.problems import Problem, data_problems, find_problems
from neuroloom.engine.project.project import EXERCISE_REFUSAL, Project
from neuroloom.engine.project.setup import applying_threshold
from neuroloom.engine.project.training_state import StopReason, TrainingState
from neuroloom.engine.reports.command import record_command
from neuroloom.engine.selection import search, simplify
from neuroloom.engine.training import fit

SHAPING_OPTIONS = ("hidden", "activation", "shortcuts", "no_bias", "solve", "textbook", "loss", "optimizer")
TRAINING_OPTIONS = ("learning_rate", "batch_size", "l1", "l2", "dropout", "epochs", "patience", "target_loss")


@dataclass
class ExtraOutput:
    """What the two options add to `train`'s output."""

    lines: list[str] = field(default_factory=list)
    json: dict[str, object] = field(default_factory=dict)


def _add_search_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the best network, and the smallest").add_argument
    add("--search", action="store_true", help="look for the best network by cross-validation")
    add("--simplify", action="store_true", help="then remove the edges and neurons that it can do without")


def _check_search_options(arguments: argparse.Namespace) -> None:
    for name in (*SHAPING_OPTIONS, *TRAINING_OPTIONS, "trace") if arguments.search else ():
        value = getattr(arguments, name, None)
        if value is not None and value is not False:
            raise InputError(
                f"--search chooses the network and trains it, so leave out --{name.replace('_', '-')}."
            )


def _fit_and_simplify(
    project: Project, arguments: argparse.Namespace, train: Callable[[], FitResult]
) -> tuple[FitResult, ExtraOutput]:
    """Searches, or else calls `train`; and then simplifies, if asked."""
    report = ExtraOutput()
    if arguments.simplify and not arguments.search and (reason := simplify.why_no_simplify(project)):
        raise InputError(reason)
    if arguments.threshold == "auto":
        project.chosen |= {"validation"}  # The threshold goes by those rows, so the search must leave them.
    done = _search(project, report) if arguments.search else train()
    if arguments.simplify:
        start = time.perf_counter()
        _simplify(project, report)
        done = done._replace(seconds=done.seconds + time.perf_counter() - start)
    return done, report


def _search(project: Project, report: ExtraOutput) -> FitResult:
    start = time.perf_counter()
    with progress_bar("Searching"):
        standing = search.search_best(project)
    found, spell = search.describe_found(standing.best), standing.metric.format_value
    print_notes([found])
    width = max(len(entry.name) for entry in standing.entries)
    report.lines.append(f"Candidates, by {search.describe_scores(standing)}:")
    for name, score, share in standing.entries:
        report.lines.append(
            f"  {name:<{width}}  {spell(score)}" + (f"  {share:.0%} of the blend" if share else "")
        )
    report.json["search"] = {
        "metric": standing.metric.key,
        "folds": standing.folds,
        "rows": standing.rows,
        "edges": standing.best.network.edge_count,
        "candidates": [entry._asdict() for entry in standing.entries],
    }
    return FitResult("searched", found, time.perf_counter() - start)


def _simplify(project: Project, report: ExtraOutput) -> None:
    with progress_bar("Simplifying"):
        sizes, chosen = simplify.simplify(project)
    report.json["simplify"] = summary = simplify.simplify_summary(project, sizes, chosen)
    report.lines.append(f"Simplified to {simplify.describe_pruned(sizes[0], chosen)}")
    report.lines.append(simplify.describe_columns(summary["unneeded_columns"]))
    if not linear_equations(project.model()):  # Those are in the report already.
        report.lines += summary["equations"]


def configure(parser: argparse.ArgumentParser) -> None:
    add_training_options(parser)
    _add_search_options(parser)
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
    _check_search_options(arguments)
    check_output_path(arguments, whole_project=True)
    if arguments.trace:
        _check_trace(arguments)
    project = make_project(arguments, read_training_table(arguments), arguments.hidden)
    if project.exercise and (arguments.search or arguments.simplify or arguments.solve):
        raise InputError(f"{arguments.network}: {EXERCISE_REFUSAL}")
    project.student = arguments.student or project.student
    _check_project(project, trains=arguments.epochs != 0)
    print_notes(data_notes(project))
    if arguments.threshold == "auto" and threshold_subset(project.dataset) == Subset.TRAINING:
        print_notes(["There are no validation rows, so the threshold is chosen on the training rows."])
    with applying_threshold(project, arguments.threshold):
        done, extra = _fit_and_simplify(project, arguments, lambda: _fit(project, arguments))
    results = evaluate_model(project.model(), project.dataset, project.settings.balance)
    record_command(project, arguments.words, [arguments.table, arguments.test_table, arguments.network])
    suspects = missing.find_sentinels(project.dataset.table.columns)
    warnings = [missing.describe_sentinels(name, value) for name, value in suspects.items()]
    if arguments.out:
        on_saving = registry.save(project, arguments.out, arguments.format, arguments.render_figure)
        print_notes([*(f"Warning: {warning}" for warning in on_saving), f"Saved {arguments.out}."])
        warnings += on_saving
    if arguments.json:
        summary: dict[str, Any] = summary_json(project, results, done)
        summary["warnings"] += warnings
        print_json(summary | extra.json | (importance_json(results) if arguments.importance else {}))
    else:
        print(
            *format_summary(project, results, done),
            *extra.lines,
            *(format_importance(results) if arguments.importance else ()),
            sep="\n",
        )


def check_output_path(arguments: argparse.Namespace, *, whole_project: bool) -> None:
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
    fatal: list[Problem] = [p for p in problems if p.is_blocking] if trains else list(data_problems(project))
    if fatal:
        raise InputError(fatal[0].message)
    print_notes(f"Warning: {problem.message}" for problem in problems)


def _fit(project: Project, arguments: argparse.Namespace) -> FitResult:
    if arguments.epochs == 0:
        return FitResult("untrained", "The network was not trained.", 0.0)
    if arguments.solve:
        start = time.perf_counter()
        fit.solve_least_squares(project)
        done = FitResult("solved", "Solved exactly by least squares.", time.perf_counter() - start)
    else:
        if not runtime.is_kernel_cached():
            print_notes(["Compiling the training kernel, which happens only once."])
            runtime.compile_kernels()
        tracing = training_csv.trace_writer(project, arguments.trace) if arguments.trace else nullcontext()
        with tracing as watch, _progress_bar(project) as progress:
            seconds = fit.train_project(project, progress, watch)
        done = FitResult(
            str(project.training.stop), project.training.describe_stop(project.settings), seconds
        )
    print_notes([f"Warning: {done.reason}" if project.training.stop == StopReason.DIVERGED else done.reason])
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
            losses = [f", loss {format_number(loss)}" for loss in state.history.points[-1:, 1]]
            bar.update(task, completed=state.epoch, description=f"Epoch {state.epoch:,}{''.join(losses)}")

        yield show
