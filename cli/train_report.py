"""What `train` prints: lines for people, or one object for scripts."""

from typing import NamedTuple

from msgspec.structs import asdict

from neuroloom.engine.compute.optimisers import OPTIMISERS
from neuroloom.engine.project import Project
from neuroloom.engine.training.equation import linear_equations
from neuroloom.engine.training.problems import loss_name
from neuroloom.engine.training.results import PARTS, Outcome, Results
from neuroloom.engine.training.settings import ALL_ROWS
from neuroloom.engine.training.verdict import judge
from neuroloom.engine.words import count, quoted


class Run(NamedTuple):
    stop: str
    reason: str
    seconds: float


def summary_json(project: Project, results: Results, run: Run) -> dict[str, object]:
    assert project.data is not None
    model, settings = project.model(), project.settings
    scores = {
        part.name.lower(): _part_json(results.outcomes[part], results.baselines[part])
        if part in results.outcomes
        else None
        for part in PARTS
    }
    batch_size = "all" if settings.batch_size == ALL_ROWS else settings.batch_size
    return {
        "task": project.data.task,
        "targets": project.data.targets,
        "inputs": [feature.label for feature in model.features],
        "layers": model.plan.layer_sizes,
        "weights": project.network.edge_count,
        "biases": _bias_count(project),
        "settings": asdict(settings) | {"loss": loss_name(project), "batch_size": batch_size},
        "epochs": project.training.epoch,
        "stop": run.stop,
        "train_seconds": run.seconds,
        **scores,
        "verdict": judge(results).kind,
        "equations": linear_equations(model),
    }


def _part_json(outcome: Outcome, baseline: Outcome) -> dict[str, object]:
    score, heads = outcome.score, outcome.model.heads
    summary: dict[str, object] = (
        {"accuracy": score.value, "right": score.right} if outcome.model.classifies else {"r2": score.value}
    )
    summary |= {"rows": score.rows, "baseline": baseline.score.value}
    details = {head.target.name: _target_json(outcome, place) for place, head in enumerate(heads)}
    return summary | (details[heads[0].target.name] if len(heads) == 1 else {"targets": details})


def _target_json(outcome: Outcome, head: int) -> dict[str, object]:
    if outcome.model.classifies:
        classes = [score._asdict() for score in outcome.class_scores(head)]
        return {"classes": classes, "confusion": outcome.confusion(head).tolist()}
    errors = outcome.errors(head)
    return errors._asdict() if errors else {"rmse": None, "mae": None}


def summary_lines(project: Project, results: Results, run: Run) -> list[str]:
    assert project.data is not None
    model = project.model()
    shape = "-".join(map(str, model.plan.layer_sizes))
    size = (
        f"{count(project.network.edge_count, 'weight')} and {count(_bias_count(project), 'bias', 'biases')}"
    )
    lines = [
        f"{project.data.task.capitalize()} of {quoted(project.data.targets)}: a {shape} network with {size}.",
        *([_settings_line(project)] if run.stop not in ("solved", "untrained") else []),
        *linear_equations(model),
        "",
        *_aligned(results.table()),
    ]
    if run.stop == "untrained":
        return lines
    part, outcome = max(results.outcomes.items())
    if model.classifies and len(model.heads) == 1:
        rows = [[f"{part.name.capitalize()} rows by class", "Rows", "Precision", "Recall"]]
        for name, members, *shares in outcome.class_scores(0):
            rows.append(
                [name, f"{members:,}", *("–" if share is None else f"{share:.1%}" for share in shares)]
            )
        lines += ["", *_aligned(rows)]
    return [*lines, "", judge(results).text]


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


def importance_lines(results: Results) -> list[str]:
    measure = "Accuracy" if results.dataset.task == "classification" else "R²"
    rows = [["Column", f"{measure} lost when it is shuffled ({results.importance_part.name.lower()} rows)"]]
    return ["", *_aligned(rows + [[name, f"{fall:.3f}"] for name, fall in results.importance().items()])]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _bias_count(project: Project) -> int:
    return sum(neuron.kind != "input" and neuron.has_bias for neuron in project.network.neurons().values())
