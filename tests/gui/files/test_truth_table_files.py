"""A truth table opened as a CSV, with nothing but Train pressed."""

import itertools

import pytest

from neuroloom.engine.project import setup


@pytest.fixture
def open_rows(user, tmp_path):
    def drop(header, rows):
        (tmp_path / "logic.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        user.drop_file(tmp_path / "logic.csv")
        user.qtbot.waitUntil(lambda: user.document.project.data is not None, timeout=20_000)

    return drop


def test_xor_is_learned_and_only_a_right_result_gets_a_tick(user, open_rows):
    open_rows("a,b,y", [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)])
    user.train_until_it_stops()
    assert "all 4 rows right" in user.message and user.window.message_bar.message.level == "done"
    with user.document.edit("Take the hidden layer away") as project:
        setup.build_network(project, [])
    user.train_until_it_stops()
    assert "of 4 rows right" in user.message and user.window.message_bar.message.level == "warning"


def test_every_output_of_a_full_adder_is_a_target(user, open_rows):
    patterns = itertools.product((0, 1), repeat=3)
    open_rows("a,b,c,sum,carry", [(*bits, sum(bits) % 2, sum(bits) // 2) for bits in patterns])
    user.train_until_it_stops()
    assert user.document.project.data.targets == ("sum", "carry")
    assert "all 8 rows right" in user.message
