"""The ready projects that ship with the program."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from neuroloom import resources
from neuroloom.engine.formats import registry
from neuroloom.engine.project import Project

FOLDER = Path(resources.__file__).parent


class Example(NamedTuple):
    name: str
    title: str
    make: Callable[[], Project]


def _bundled(path: Path) -> Example:
    """The title is the file's name: `03-XOR.nloom` is lesson 3."""
    number, _, words = path.stem.partition("-")
    title = (
        f"Lesson {int(number)}: {words.replace('-', ' ')}"
        if number.isdigit()
        else path.stem.replace("-", " ")
    )
    return Example(path.stem, title, partial(registry.load, path))


def examples() -> list[Example]:
    """The first is what the program starts with."""
    paths = [*sorted((FOLDER / "examples").glob("*.nloom")), *sorted((FOLDER / "lessons").glob("*.nloom"))]
    return list(map(_bundled, paths))
