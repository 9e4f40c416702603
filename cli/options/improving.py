"""`train --search` and `train --simplify`."""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from neuroloom.cli.printing.output import print_notes
from neuroloom.cli.printing.progress import progress_bar
from neuroloom.cli.printing.train_report import FitResult
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.search import best, smallest
from neuroloom.engine.model.equation import linear_equations
from neuroloom.engine.project.project import Project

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
    if arguments.simplify and not arguments.search and (reason := smallest.why_no_simplify(project)):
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
        standing = best.search_best(project)
    found, spell = best.describe_found(standing.best), standing.metric.format_value
    print_notes([found])
    width = max(len(entry.name) for entry in standing.entries)
    report.lines.append(f"Candidates, by {best.describe_scores(standing)}:")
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
        sizes, chosen = smallest.simplify(project)
    report.json["simplify"] = summary = smallest.simplify_summary(project, sizes, chosen)
    report.lines.append(f"Simplified to {smallest.describe_pruned(sizes[0], chosen)}")
    report.lines.append(smallest.describe_columns(summary["unneeded_columns"]))
    if not linear_equations(project.model()):  # Those are in the report already.
        report.lines += summary["equations"]
