"""The ready projects that ship with the program."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QSettings

from neuroloom import resources
from neuroloom.engine.formats import registry
from neuroloom.engine.project.project import Project

RESOURCES_FOLDER = Path(resources.__file__).parent
SOLVED_KEY = "solved"


class ExampleProject(NamedTuple):
    """The file's name says the rest: `03-XOR.nloom` is lesson 3."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def number(self) -> int | None:
        """None for an example that is no lesson or exercise."""
        first = self.name.partition("-")[0]
        return int(first) if first.isdigit() else None

    @property
    def subject(self) -> str:
        words = self.name if self.number is None else self.name.partition("-")[2]
        return words.replace("-", " ")

    @property
    def is_exercise(self) -> bool:
        return self.path.parent.name == "exercises"

    @property
    def title(self) -> str:
        kind = "Exercise" if self.is_exercise else "Lesson"
        return self.subject if self.number is None else f"{kind} {self.number}: {self.subject}"

    @property
    def command_id(self) -> str:
        """The id of the command that opens it."""
        return f"{'exercise' if self.is_exercise else 'example'}_{self.name}"

    def thumbnail(self, *, dark: bool) -> Path:
        return RESOURCES_FOLDER / "thumbnails" / ("dark" if dark else "light") / f"{self.number:02}.png"

    def load(self) -> Project:
        return registry.load(self.path)


@cache
def examples() -> list[ExampleProject]:
    """The first is what the program starts with."""
    folders = (RESOURCES_FOLDER / "examples", RESOURCES_FOLDER / "lessons")
    return [ExampleProject(path) for folder in folders for path in sorted(folder.glob("*.nloom"))]


def lessons() -> list[ExampleProject]:
    return [example for example in examples() if example.number is not None]


@cache
def exercises() -> list[ExampleProject]:
    return [ExampleProject(path) for path in sorted((RESOURCES_FOLDER / "exercises").glob("*.nloom"))]


def find_exercise(project: Project) -> ExampleProject | None:
    """The shipped exercise that this project answers, under whatever name it was saved."""
    title = project.exercise.title if project.exercise else None
    return next((one for one in exercises() if one.title == title), None)


def is_solved_exercise(preferences: QSettings, exercise: ExampleProject) -> bool:
    return preferences.contains(f"{SOLVED_KEY}/{exercise.subject}")


def mark_solved(preferences: QSettings, exercise: ExampleProject) -> None:
    preferences.setValue(f"{SOLVED_KEY}/{exercise.subject}", True)
