"""Marking submissions against the lecturer's own copy. Of each, only the network and the name are used."""

import csv
import dataclasses
import io
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import networkx as nx

from neuroloom.engine import registry
from neuroloom.engine.errors import InputError
from neuroloom.engine.exercises.checklist import Answer, Checklist, check_answer
from neuroloom.engine.formats.files import MEGABYTE, guarded_read
from neuroloom.engine.formats.project_file import read_without_data
from neuroloom.engine.formatting import escape_formula, format_count, printable
from neuroloom.engine.project import binding
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.scaling import fold_scaling

MAX_MEGABYTES = 20
"""For one submission, besides its copy of the exercise's table."""
LONGEST_TEXT = 1000


class Mark(NamedTuple):
    file: str
    name: str
    passed: bool
    score: float
    reason: str

    @property
    def shown_score(self) -> str:
        """Rounding must not turn one wrong row among many into a full score."""
        return f"{self.score if self.score == 1 else min(round(self.score, 4), 0.9999):g}"


def load_exercise(path: Path) -> Project:
    project = registry.load(path)
    if project.exercise is None:
        raise InputError(f"{path} is not an exercise. Make one of it with `neuroloom exercise`.")
    return project


def check_submission(exercise: Project, submission: Project) -> Checklist:
    assert exercise.exercise is not None
    answer = dataclasses.replace(submission, data=exercise.dataset, weights_matter=True)
    if not exercise.dataset.is_goal:
        binding.bind_by_label(answer)
        if len(answer.network.outputs) == len(exercise.dataset.targets) == 1:
            binding.bind_outputs(answer, binding.propose_bindings(answer)[1])
    return check_answer(exercise.exercise, exercise.dataset, Answer.from_project(answer))


def mark(exercise: Path, paths: Sequence[Path]) -> Iterator[Mark]:
    """A mark for each file. Folders are searched to any depth, apart from hidden files and the exercise."""
    yield from _mark_files(load_exercise(exercise), _submissions(paths, exercise))


def _submissions(paths: Sequence[Path], skip: Path) -> list[tuple[str, Path]]:
    """Each file, after the name of its row."""
    found = []
    for given in paths:
        if not os.path.isdir(given):  # noqa: PTH112  (Path.is_dir raises on a name that is too long.)
            found.append((str(given), given))
            continue
        for path in sorted(_files(given), key=lambda path: str(path).casefold()):
            if os.path.realpath(path) != os.path.realpath(skip):
                found.append((str(path if len(paths) > 1 else path.relative_to(given)), path))
    return found


def _files(folder: Path) -> list[Path]:
    files: list[Path] = []
    refusals: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=refusals.append):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    # A folder that cannot be listed gets a row, like a file that cannot be read.
    return files + [Path(error.filename) for error in refusals]


def _mark_files(exercise: Project, files: Iterable[tuple[str, Path]]) -> Iterator[Mark]:
    most = MAX_MEGABYTES * MEGABYTE + 2 * sum(
        column.values.nbytes for column in exercise.dataset.table.columns
    )
    for title, path in files:
        name = ""
        try:
            with guarded_read(path, most):
                is_project = path.suffix.lower() == ".nloom"
                submission = read_without_data(path) if is_project else registry.load(path)
                name = submission.student
                checked = check_submission(exercise, submission)
                idle = "" if checked.passed else _why_no_attempt(exercise, submission)
        except InputError as error:
            cause = str(error).replace(f"{path} cannot be opened. ", "").replace(str(path), "It")
            yield Mark(_plain(title), _plain(name), False, 0.0, _plain(f"Unreadable: {cause}"))
        else:
            score, reason = (0.0, f"Not attempted: {idle}") if idle else (checked.score, checked.reason)
            yield Mark(_plain(title), _plain(name), checked.passed, score, _plain(reason))


def _why_no_attempt(exercise: Project, submission: Project) -> str:
    """Why the rows that it gets right are no credit to the student; empty if they are."""
    network = submission.network
    if set(network.outputs).isdisjoint(itertools.chain(*nx.bfs_layers(network.graph, network.inputs))):
        return "no input leads to an output."
    if network.edge_count == exercise.network.edge_count:
        given, found = _parameters(exercise), _parameters(submission)
        # Some formats hold float32.
        if given.keys() == found.keys() and all(
            math.isclose(given[k], found[k], rel_tol=1e-6) for k in given
        ):
            return "the network is as it was handed out."
    return ""


def _parameters(project: Project) -> dict[tuple[str, ...], float]:
    """The weights and biases in the table's units, by the names of their neurons."""
    shown = dataclasses.replace(project, network=project.network.copy())
    fold_scaling(shown)
    network = shown.network
    weights = {(network.name(s), network.name(t)): edge.weight for (s, t), edge in network.edges().items()}
    return weights | {(network.name(i), n.activation, "bias"): n.bias for i, n in network.neurons().items()}


def _plain(text: str) -> str:
    """One line of true Unicode, which the name of a file need not be."""
    return printable(text[:LONGEST_TEXT]).strip()


def describe_marks(marks: Sequence[Mark]) -> str:
    if not marks:
        return "There is no file to mark."
    return f"{sum(one.passed for one in marks):,} of {format_count(len(marks), 'submission')} passed."


def marks_csv(marks: Iterable[Mark]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Mark._fields)
    for one in marks:
        writer.writerow(
            [
                escape_formula(one.file),
                escape_formula(one.name),
                int(one.passed),
                one.shown_score,
                escape_formula(one.reason),
            ]
        )
    return text.getvalue()
