"""The bundled lessons, as a user gets them."""

from importlib import resources

from neuroloom.engine.registry import load


def lesson(number):
    [path] = (resources.files("neuroloom.resources") / "lessons").glob(f"{number:02}-*.nloom")
    return load(path)
