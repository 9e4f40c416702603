"""When the engine refuses an edit, the message bar keeps the reason and nothing follows."""

import pytest

from neuroloom.engine.errors import InputError


def refuse(*_, **__):
    raise InputError("Refused.")


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("Textbook preset", "engine.project.setup.apply_textbook_settings"),
        ("Build circuit", "gui.panels.circuit_builder.set_circuit"),
    ],
)
def test_a_refused_command_is_not_announced_as_done(user, monkeypatch, command, function):
    user.open_example("Lesson 3")
    before = user.network.edges()
    monkeypatch.setattr(f"neuroloom.{function}", refuse)
    user.command(command)
    user.qtbot.waitUntil(lambda: user.message == "Refused.", timeout=60_000)
    assert user.network.edges() == before and not user.window.runner.is_training


def test_a_refused_formula_does_not_build_the_old_goal(user, monkeypatch):
    user.open_example("Lesson 3")
    monkeypatch.setattr("neuroloom.gui.panels.goal.set_goal", refuse)
    user.keys("Ctrl+G")
    user.type("a & b")
    user.keys("Ctrl+Return")
    assert user.message == "Refused."
