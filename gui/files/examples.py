"""The ready projects that ship with the program."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from neuroloom import resources
from neuroloom.engine.formats import registry
from neuroloom.engine.project import Project

FOLDER = Path(resources.__file__).parent


class Example(NamedTuple):
    """The file's name says the rest: `03-XOR.nloom` is lesson 3."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def number(self) -> int | None:
        """None for an example that is no lesson."""
        first = self.name.partition("-")[0]
        return int(first) if first.isdigit() else None

    @property
    def subject(self) -> str:
        words = self.name if self.number is None else self.name.partition("-")[2]
        return words.replace("-", " ")

    @property
    def title(self) -> str:
        return self.subject if self.number is None else f"Lesson {self.number}: {self.subject}"

    @property
    def thumbnail(self) -> Path:
        return self.path.with_suffix(".png")

    def make(self) -> Project:
        return registry.load(self.path)


@cache
def examples() -> list[Example]:
    """The first is what the program starts with."""
    folders = (FOLDER / "examples", FOLDER / "lessons")
    return [Example(path) for folder in folders for path in sorted(folder.glob("*.nloom"))]


def lessons() -> list[Example]:
    return [example for example in examples() if example.number is not None]
