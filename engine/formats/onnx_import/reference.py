"""Running an ONNX model by the standard's own evaluator, to check an import or export against."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper
from onnx.reference import ReferenceEvaluator

from neuroloom.engine.arrays import Floats
from neuroloom.engine.formats.guard import require
from neuroloom.engine.formats.onnx_import.onnx_operators import ArgMaxLabel, BinaryLabels, class_names
from neuroloom.engine.project.project import Project

CHECK_ROWS = 8
MAX_CELLS = 5_000_000
TOLERANCE = 1e-3
"""As a share of the largest output. The file works in float32, and a misreading is far coarser."""
WHOLE_TYPES = (onnx.TensorProto.INT32, onnx.TensorProto.INT64)
IMPORTED_AS = {"ZipMap": "Identity", "LogSoftmax": "Softmax"}


def run_reference(model: onnx.ModelProto, feed: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
    with np.errstate(all="ignore"):
        return [np.asarray(result) for result in ReferenceEvaluator(model).run(None, dict(feed))]


def check_import(
    project: Project,
    model: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    shapes: Mapping[str, tuple[int, ...]],
    fixed_rows: int,
    results: Sequence[Any],
) -> None:
    """Refuses an import unless it gives the file's outputs on a few rows. `shapes` are those of one row."""
    ours = project.model()
    count = max(CHECK_ROWS, fixed_rows)
    require(count * len(project.network) <= MAX_CELLS, f"It is written for batches of {count:,} rows.")
    rows = np.random.default_rng(0).normal(size=(count, len(ours.sources))).astype(np.float32)
    for place, name in enumerate(ours.sources):
        if source := project.encoding.sources.get(name):
            rows[0, place] = next(iter(source.stand_ins), math.nan)
    if any(one.type.tensor_type.elem_type in WHOLE_TYPES for one in model.graph.input if one.name in shapes):
        rows = np.nan_to_num(2 * rows).round()
    cells = {name: rows[:, place].astype(str).astype(float) for place, name in enumerate(ours.sources)}
    answers = ours.predict(cells)
    found = np.hstack(answers)
    for result, theirs in zip(results, _file_outputs(model, nodes, shapes, fixed_rows, rows), strict=True):
        agrees = len(theirs) == len(found)
        if agrees and isinstance(result, ArgMaxLabel):
            agrees = _names_the_best(theirs[:, 0], ours.heads[0].target.classes, answers[0])
        elif agrees and not isinstance(result, BinaryLabels):
            slack = TOLERANCE * np.abs(theirs).max() + 1e-6
            agrees = all(np.abs(found - column[:, None]).max(axis=0).min() <= slack for column in theirs.T)
        require(
            agrees,
            "It computes something that no network of neurons does: on trial rows, the answers differ.",
        )


def _names_the_best(labels: NDArray[Any], classes: Sequence[str], shares: Floats) -> bool:
    if not classes:
        return True  # The scores were imported, and are checked as numbers.
    names = class_names((labels.astype(int) if labels.dtype.kind == "f" else labels).tolist())
    chosen = [
        row[classes.index(name)] if name in classes else -1 for name, row in zip(names, shares, strict=True)
    ]
    return bool((chosen >= shares.max(axis=1) - TOLERANCE).all())


def _file_outputs(
    model: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    shapes: Mapping[str, tuple[int, ...]],
    fixed_rows: int,
    rows: NDArray[np.float32],
) -> list[NDArray[Any]]:
    """Each as [rows, values]. The rows go in together where the file allows, which shows any mixing."""
    trial = onnx.ModelProto()
    trial.CopyFrom(model)
    del trial.graph.node[:]
    trial.graph.node.extend(nodes)
    for node in trial.graph.node:
        if node.op_type == "ZipMap":
            node.ClearField("attribute")
        if node.op_type in IMPORTED_AS:
            node.op_type, node.domain = IMPORTED_AS[node.op_type], ""
    declared = [one.type.tensor_type for one in model.graph.input if one.name in shapes]
    together = len(rows) if all(one.shape.dim[0].dim_value <= 0 for one in declared) else fixed_rows
    ends, outputs = np.cumsum([math.prod(shape) for shape in shapes.values()]), []
    for start in range(0, len(rows), together):
        batch = np.resize(rows[start : start + together], (together, rows.shape[1]))
        feed = {
            name: part.reshape(-1, *shape[1:]).astype(helper.tensor_dtype_to_np_dtype(kind.elem_type))
            for (name, shape), kind, part in zip(
                shapes.items(), declared, np.hsplit(batch, ends[:-1]), strict=True
            )
        }
        outputs.append(
            [
                one.reshape(together if one.size % together == 0 else 1, -1)
                for one in run_reference(trial, feed)
            ]
        )
    return [np.vstack(parts)[: len(rows)] for parts in zip(*outputs, strict=True)]
