"""One HTML file that runs the model offline: the drawing, controls, the answer, and a plot or truth table."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.codegen.backend import ExportModel
from neuroloom.engine.codegen.javascript import emit_forward
from neuroloom.engine.data.encoding import Source, class_codes
from neuroloom.engine.functions.activations import THRESHOLD_ACTIVATIONS
from neuroloom.engine.project.project import Project
from neuroloom.engine.reports.colours import DARK, LIGHT
from neuroloom.engine.reports.network_svg import network_svg
from neuroloom.engine.reports.templating import render_template

MAX_ROWS = 1000
OUTLIERS = 0.002
"""The share of rows at either end that a slider need not reach. Any value can be typed."""


def write(project: Project, path: Path, name: str, with_rows: bool = False) -> list[str]:
    trial = ExportModel(project)
    model, network = trial.model, project.network
    places = {name: place for place, name in enumerate(model.sources)}
    rows = _rows(trial) if with_rows else []
    facts = {
        "isCircuit": trial.is_circuit,
        "columns": [_column(trial, source) for source in model.sources.values()],
        "targets": _targets(trial, rows),
        "slots": {i: slot for slot, i in enumerate(trial.stack.neurons)},
        "thresholds": [
            i for i in trial.stack.neurons if network.neuron(i).activation in THRESHOLD_ACTIVATIONS
        ],
        "switches": [places[feature.terms[0].column] for feature in model.features]
        if trial.is_circuit
        else [],
        "edges": network.edge_count,
        "rows": rows,
    }
    page = render_template(
        "page.html",
        title=name.replace("_", " ").strip().capitalize() if name.islower() else name,
        neuron_count=len(network),
        light=asdict(LIGHT),
        dark=asdict(DARK),
        drawing=network_svg(project),
        facts=facts,
        forward_pass=emit_forward(trial),
    )
    path.write_text(page, encoding="utf-8")
    lacking = ["The page holds no rows, since the project has no table."] if with_rows and not rows else []
    return [*trial.trend_warnings(), *lacking]


def _column(trial: ExportModel, source: Source) -> dict[str, Any]:
    """Ranges are rounded outwards, so that they give no row away."""
    cells, column = trial.cells[source.name], {"name": source.name, "type": source.type}
    if source.type == "category":
        commonest = np.bincount(cells[cells >= 0], minlength=1).argmax()
        return column | {"classes": source.classes, "start": int(commonest)}
    known = cells[np.isfinite(cells)] if np.isfinite(cells).any() else np.array([source.fill])
    if trial.is_circuit or (source.type == "number" and set(np.unique(known)) == {0, 1}):
        return column | {"type": "switch", "start": 0 if trial.is_circuit else round(source.fill)}
    low, high, step = _span(known, whole=source.type == "date" or not (known % 1).any())
    start = float(f"{round(source.fill / step) * step:.15g}")
    unit = source.unit if source.type == "number" else ""
    return column | {"low": low, "high": high, "step": step, "start": start, "unit": unit}


def _span(values: Floats, whole: bool = False) -> tuple[float, float, float]:
    """Round ends for a slider or a scale, and a step of which 100 to 1,000 lie between them."""
    low, high = np.quantile(values, [OUTLIERS, 1 - OUTLIERS]).tolist()
    if low == high:
        low, high = low - max(1, abs(low) / 2), high + max(1, abs(low) / 2)
    step = 10.0 ** (math.floor(math.log10(high - low)) - 2)
    coarse = max(20 * step, whole)
    ends = math.floor(low / coarse) * coarse, math.ceil(high / coarse) * coarse
    return float(f"{ends[0]:.15g}"), float(f"{ends[1]:.15g}"), max(step, float(whole))


def _targets(trial: ExportModel, rows: list[list[float]]) -> list[dict[str, Any]]:
    targets: list[dict[str, Any]] = []
    first = 0
    for head, values in zip(trial.model.heads, trial.model.predict(trial.cells), strict=True):
        target = head.target
        shown = np.append(values, [row[len(trial.model.sources) + len(targets)] for row in rows])
        low, high, _ = _span(shown[np.isfinite(shown)] if np.isfinite(shown).any() else np.zeros(1))
        scale = {"low": 0, "high": 1} if target.classes else {"low": low, "high": high}
        targets.append(
            {"name": target.name, "first": first, "classes": target.classes, "threshold": target.threshold}
            | scale
        )
        first += values.shape[1]
    return targets


def _rows(trial: ExportModel) -> list[list[float]]:
    """Some rows' inputs, then their true answers, with each class as its position. None is a test table's."""
    data = trial.project.data
    if data is None or trial.rows is None:
        return []
    columns = [trial.cells[name] for name in trial.model.sources]
    for head in trial.model.heads:
        column, classes = data.table.find(head.target.name), head.target.classes
        if column is None or not (classes or column.is_numeric):
            columns.append(np.full(len(trial.rows), np.nan))
        else:
            columns.append((class_codes(column, classes) if classes else column.values)[trial.rows])
    is_own = ~data.test_table_mask[trial.rows]
    rows: list[list[float]] = np.column_stack(columns)[is_own][:MAX_ROWS].tolist()
    return rows
