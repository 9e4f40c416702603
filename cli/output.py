"""What the commands print: results to standard output, notes and progress to standard error."""

import csv
import json
import math
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import asdict

from neuroloom.engine.data.splits import describe_split
from neuroloom.engine.evaluation.diagnostics import (
    Verdict,
    all_warnings,
    describe_linear_baseline,
    diagnose,
    leaks_in_use,
    overfitting_epoch,
)
from neuroloom.engine.evaluation.leakage import ScoreWarning
from neuroloom.engine.evaluation.results import SUBSETS, Results
from neuroloom.engine.formatting import escape_formula, format_count, quoted
from neuroloom.engine.functions.optimisers import OPTIMISERS
from neuroloom.engine.inspection.explanations import importance_title
from neuroloom.engine.model.equation import linear_equations
from neuroloom.engine.project.problems import loss_name
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.settings import FULL_BATCH
from neuroloom.engine.workers import progress_callback


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)


def print_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result, ensure_ascii=False, allow_nan=False))


@contextmanager
def progress_bar(title: str) -> Iterator[None]:
    """Shows what the engine reports of the work inside."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(title, total=1)
        with progress_callback(lambda share: bar.update(task, completed=share)):
            yield


class FitResult(NamedTuple):
    stop: str
    reason: str
    seconds: float


def summary_json(project: Project, results: Results, run: FitResult) -> dict[str, object]:
    model, settings = project.model(), project.settings
    scores = {
        part.name.lower(): results.summary(part) if part in results.subsets else None for part in SUBSETS
    }
    verdict = _verdict(project, results, run)
    batch_size = "all" if settings.batch_size == FULL_BATCH else settings.batch_size
    return {
        "task": project.dataset.task,
        "targets": project.dataset.named_targets,
        "inputs": [feature.label for feature in model.features],
        "layers": model.schedule.layer_sizes,
        "weights": project.network.edge_count,
        "biases": _bias_count(project),
        "settings": asdict(settings) | {"loss": loss_name(project), "batch_size": batch_size},
        "epochs": project.training.epoch,
        "stop": run.stop,
        "train_seconds": run.seconds,
        **scores,
        "split": project.dataset.split_kind,
        "verdict": verdict.kind,
        "warnings": all_warnings(project, verdict),
        "equations": linear_equations(model),
    }


def _verdict(project: Project, results: Results, run: FitResult) -> Verdict:
    verdict = diagnose(results, project.settings.balance, overfitting_epoch(project))
    if run.stop == "untrained":
        return verdict._replace(warnings=())
    leaks = leaks_in_use(results.model, results.dataset).values()  # These were told before training.
    print_warnings(doubt for doubt in verdict.warnings if doubt.text not in leaks)
    return verdict


def print_warnings(doubts: Iterable[ScoreWarning]) -> None:
    """Each with the option that mends it."""
    for doubt in doubts:
        options = (
            f"--{n}" if v is True else shlex.join([f"--{n}", str(v)]) for n, v in doubt.changes.items()
        )
        print_notes([f"Warning: {doubt.text}" + "".join(f" Try {option}." for option in options)])


def format_summary(project: Project, results: Results, run: FitResult) -> list[str]:
    model = project.model()
    shape = "-".join(map(str, model.schedule.layer_sizes))
    size = f"{format_count(project.network.edge_count, 'weight')} and {format_count(_bias_count(project), 'bias', 'biases')}"
    targets = quoted(project.dataset.named_targets)
    lines = [
        f"{project.dataset.task.capitalize()} of {targets}: a {shape} network with {size}.",
        *([_settings_line(project)] if run.stop not in ("solved", "untrained") else []),
        *linear_equations(model, as_drawn=True),
        *([describe_split(project.dataset)] if project.dataset.split_kind != "random" else []),
        "",
    ]
    if run.stop == "untrained":
        return [*lines, *_aligned(results.table)]
    return [*lines, *format_scores(results), "", _verdict(project, results, run).text]


def format_scores(results: Results) -> list[str]:
    lines, model = _aligned(results.table), results.model
    part, outcome = max(results.subsets.items())
    if model.is_classifier and len(model.heads) == 1:
        rows = [[f"{results.title(part)} rows by class", "Rows", "Precision", "Recall"]]
        for name, members, *shares in outcome.class_scores(0):
            rows.append(
                [name, f"{members:,}", *("–" if share is None else f"{share:.1%}" for share in shares)]
            )
        lines += ["", *_aligned(rows)]
        if (target := model.heads[0].target).threshold is not None:
            lines.append(
                f"The answer is “{target.classes[1]}” from a probability of {target.threshold:g} on."
            )
    return [*lines, "", words] if (words := describe_linear_baseline(results)) else lines


def _settings_line(project: Project) -> str:
    settings, network = project.settings, project.network
    activations = sorted({network.neuron(i).activation for i in network.of_kind("hidden")})
    extras = {"L1": settings.l1, "L2": settings.l2, "dropout": settings.dropout}
    pieces = [
        f"{OPTIMISERS[settings.optimizer].title} at rate {settings.learning_rate:g}",
        f"batch size {settings.batch_size or 'all'}",
        f"{loss_name(project)} loss",
        *(f"{name} {value:g}" for name, value in extras.items() if value),
        *([f"{' and '.join(activations)} hidden neurons"] if activations else []),
    ]
    return f"{', '.join(pieces)}."


def importance_json(results: Results) -> dict[str, object]:
    spreads = {name: one.std for name, one in results.importances.items()}
    return {"importance": results.importance(), "importance_std": spreads}


def format_importance(results: Results) -> list[str]:
    rows = [[name, f"{rise:z.3f} ± {spread:.3f}"] for name, (rise, spread) in results.importances.items()]
    return ["", *_aligned([["Column", importance_title(results.model)], *rows])]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _bias_count(project: Project) -> int:
    return sum(neuron.kind != "input" and neuron.has_bias for neuron in project.network.neurons().values())


def print_csv(lines: Iterable[Sequence[str | float]]) -> None:
    """A number that overflowed is left empty."""
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [
            escape_formula(cell) if isinstance(cell, str) else cell if math.isfinite(cell) else ""
            for cell in line
        ]
        for line in lines
    )
