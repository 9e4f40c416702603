"""Plain ONNX takes one matrix and gives one, in OpenCV too."""

import json

import onnx
import onnxruntime
import pytest

from neuroloom.engine.registry import load, save
from support import runners
from support.models import CASES, case, coded_rows, disagreement, predictions


@pytest.mark.peers
@pytest.mark.parametrize("name", CASES)
def test_opencv_agrees_or_the_export_warns(name, tmp_path):
    (project, table), path = case(name), tmp_path / "m.onnx"
    differs = any("differs from Neuroloom" in warning for warning in save(project, path, "onnx-plain"))
    rows, expected = coded_rows(project, table), predictions(project, table)
    for some in (slice(None), slice(1)):
        error = disagreement(runners.run_opencv(path, rows[some]), expected[some])
        assert error < (1e-5 if not differs else 1.01 if name == "ties" else 1e-2)


def test_the_file_states_its_columns_classes_and_threshold_and_opens_again(tmp_path):
    (project, table), path = case("threshold"), tmp_path / "m.onnx"
    assert save(project, path, "onnx-plain") == []
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    assert [(one.name, one.type, one.shape) for one in (*session.get_inputs(), *session.get_outputs())] == [
        ("input", "tensor(float)", ["N", 3]),
        ("output", "tensor(float)", ["N", 2]),
    ]
    facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert facts["columns"] == ["mass", "length", "island"]
    assert facts["classes"] == {"island": ["007", "Biscoe", "Dream"]}
    assert facts["thresholds"] == {"heavy": project.encoding.targets["heavy"].threshold}
    [found] = session.run(None, {"input": coded_rows(project, table).astype("float32")})
    assert disagreement(found, predictions(project, table)) < 1e-5
    assert disagreement(predictions(load(path), table), predictions(project, table)) < 1e-5
