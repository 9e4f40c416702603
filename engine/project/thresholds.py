"""A project's chosen threshold, through training and from one network to the next."""

from collections.abc import Iterator
from contextlib import contextmanager

from neuroloom.engine.data.encoding import Encoding, Target
from neuroloom.engine.errors import InputError
from neuroloom.engine.model.threshold import best_threshold, with_threshold
from neuroloom.engine.project.project import Project


@contextmanager
def applying_threshold(project: Project, threshold: float | str | None) -> Iterator[None]:
    """Around training: a threshold is checked before it, and "auto" is chosen after it."""
    if isinstance(threshold, str) and threshold != "auto":
        raise InputError(f"The threshold is a probability or “auto”, not “{threshold}”.")
    if threshold is not None:
        project.encoding = with_threshold(project.encoding, 0.5 if isinstance(threshold, str) else threshold)
    yield
    if threshold == "auto" and project.data is not None:
        model = project.model()
        for number, head in enumerate(model.heads):
            best = best_threshold(model, project.data, number)
            project.encoding = with_threshold(project.encoding, best, head.target.name)
    elif isinstance(threshold, float):
        project.encoding = with_threshold(project.encoding, threshold)


def keep_thresholds(project: Project, old: Encoding) -> None:
    """Gives each target of a new encoding the threshold that it had in the old one, or its lack of one."""
    for name, target in old.targets.items():
        if project.encoding.targets.get(name, Target(name)).classes == target.classes:
            project.encoding = with_threshold(project.encoding, target.threshold, name)
