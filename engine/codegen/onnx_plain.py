"""ONNX for small runtimes, such as OpenCV's."""

from pathlib import Path

import numpy as np

from neuroloom.engine.codegen.backend import ExportModel
from neuroloom.engine.codegen.columns import date_warnings
from neuroloom.engine.codegen.onnx_file import PLAIN_INPUT, to_plain_onnx
from neuroloom.engine.formats.onnx_import import run_reference
from neuroloom.engine.project.project import Project


def write(project: Project, path: Path) -> list[str]:
    trial = ExportModel(project)
    model = to_plain_onnx(trial)
    path.write_bytes(model.SerializeToString())
    with np.errstate(over="ignore"):
        matrix = np.column_stack([trial.cells[name] for name in trial.model.sources]).astype(np.float32)
    [found] = run_reference(model, {PLAIN_INPUT: matrix})
    found = max(found, trial.simulate(np.float32, np.float32), key=trial.error)
    advice = "Plain ONNX is float32 throughout; the usual ONNX need not be."
    return trial.warnings(found, np.float32, advice) + date_warnings(trial.model)
