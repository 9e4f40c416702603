"""A spreadsheet holds a pasted 36:00 as 1.5, which must never pass for an hour and a half."""

import datetime

import openpyxl
import pytest

from neuroloom.engine.io.reader import read_table
from neuroloom.engine.registry import save
from support import models, runners


@pytest.mark.peers
def test_a_long_duration_is_read_from_text_and_refused_as_a_number(tmp_path):
    rows = (f"{hours}:00,{hours / 7:.2f}" for hours in range(36, 0, -1))
    (tmp_path / "t.csv").write_text("\n".join(["wait,y", *rows]))
    table = read_table(tmp_path / "t.csv")
    project = models.fitted(["y"], table=table)
    save(project, path := tmp_path / "m.xlsx")
    book = openpyxl.load_workbook(path)
    for row, value in enumerate(["36:00", datetime.timedelta(hours=12), datetime.timedelta(hours=36)], 2):
        cell = book["Predict"].cell(row, 1)
        cell.number_format = "@" if isinstance(value, str) else "[h]:mm"
        cell.value = value
    book.save(path)
    [sheet] = runners.recalculate([path], tmp_path / "out")
    expected = models.predictions(project, table)[[0, 24], 0]
    assert [float(row[1]) for row in sheet[1:3]] == pytest.approx(expected)
    assert (
        openpyxl.load_workbook(tmp_path / "out" / path.name, data_only=True)["Predict"]["B4"].value == "#N/A"
    )
