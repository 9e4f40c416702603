"""The code that the export dialog offers runs as it stands."""

import re
import sys

import pytest

from neuroloom.engine.codegen import usage
from neuroloom.engine.codegen.usage import format_usage
from neuroloom.engine.registry import FORMATS, save
from support.models import case

WITH_CODE = [
    pytest.param(
        entry, id=entry.name, marks=[pytest.mark.peers] if re.search("torch|cv2", entry.how_to_use) else []
    )
    for entry in FORMATS
    if isinstance(entry.how_to_use, str) and re.match(r"import \w|from ", entry.how_to_use)
]


@pytest.mark.parametrize("entry", WITH_CODE)
def test_the_example_runs(entry, tmp_path, monkeypatch, capsys):
    project, path = case("awkward names")[0], tmp_path / f"exported{entry.suffix}"
    save(project, path, entry.name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    exec(format_usage(entry.how_to_use, path, project, project.model()), {})
    sys.modules.pop("exported", None)
    assert capsys.readouterr().out


def test_the_onnx_example_takes_its_columns_in_any_order(tmp_path, monkeypatch, capsys):
    project, path = case("awkward names")[0], tmp_path / "exported.onnx"
    save(project, path)
    monkeypatch.chdir(tmp_path)
    code = format_usage(usage.ONNX, path, project, project.model())
    exec(code, {})
    exec(code.replace("session = ", "columns = dict(reversed(columns.items()))\nsession = "), {})
    first, second = capsys.readouterr().out.splitlines()
    assert first == second
