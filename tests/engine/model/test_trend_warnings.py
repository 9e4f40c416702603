from dataclasses import replace

import numpy as np
import pytest

from neuroloom.engine import registry
from neuroloom.engine.data.table import Column
from neuroloom.engine.training import fit
from support.learning import fitted, table_of


def solved(gain_a_day):
    days, price = np.arange(400.0), np.random.default_rng(0).normal(size=400)
    table = table_of(price=price, sales=10 * price + gain_a_day * days)
    table = replace(table, columns=(Column("day", "date", 19_000 + days), *table.columns))
    project = fitted(table, hidden=())
    fit.solve_least_squares(project)
    return project


@pytest.mark.parametrize("name", ["m.h", "m.mjs", "m.py", "m.xlsx", "m.onnx", "m.html"])
def test_an_export_says_how_far_a_year_moves_its_answers(tmp_path, name):
    [warning] = registry.save(solved(0.02), tmp_path / name)
    assert "move by 7.3 on average" in warning and "“day”" in warning
    assert registry.save(solved(0), tmp_path / name) == []


def test_the_report_says_so_too(tmp_path):
    registry.save(solved(0.02), tmp_path / "r.html", "report")
    assert "move by 7.3 on average" in (tmp_path / "r.html").read_text("utf-8")
