"""Gives the document new data, and says what came of it."""

from collections.abc import Collection, Sequence
from functools import partial

from neuroloom.engine.data.dataset import Task
from neuroloom.engine.data.surveying.leaks import find_leaks
from neuroloom.engine.data.table import Table
from neuroloom.engine.project import new_data, setup
from neuroloom.engine.project.problems import Fix, circuit_verdict, is_circuit
from neuroloom.engine.project.project import Project
from neuroloom.gui.state.changes import Level, Offer
from neuroloom.gui.state.document import Document


def use_data(
    document: Document,
    title: str,
    table: Table,
    targets: Sequence[str],
    *,
    task: Task | None = None,
    inputs: Collection[str] | None = None,
    name: str = "",
    said: str = "",
    offers: Sequence[Offer] = (),
) -> bool:
    """`new_data.take_table`, as one undo step. `said` and `offers` begin the message that follows.

    Returns False if the data was refused, which the message bar then explains.
    Data from a new source brings a `name`, for a project that has no file, or whose network it changes.
    """

    def take(project: Project) -> str:
        outcome = new_data.take_table(project, table, targets, task, inputs)
        assert project.data is not None
        find_leaks(project.data)  # Worked out here, where the window does not wait for it.
        return outcome

    names, was_trained = _names(document.project), document.state.has_begun
    outcome = document.perform(title, take)
    if outcome is None:
        return False
    is_another = document.path is None or not names.items() <= _names(document.project).items()
    if name and is_another:
        document.branch_off(name)
        if was_trained and not document.state.has_begun:
            said += " Undo brings back the trained model."
    report(document, said, outcome, offers)
    return True


def _names(project: Project) -> dict[int, str]:
    return {i: project.network.name(i) for i in project.network.graph}


def report(document: Document, said: str, outcome: str, offers: Sequence[Offer]) -> None:
    """Says `outcome` after `said`, unless a problem or a leak needs saying instead."""
    project = document.project
    assert project.data is not None
    level: Level = "done"
    if problem := next((one for one in document.problems if one.is_about_data), None):
        outcome, level = problem.message, "warning" if project.data.targets else "hint"
    elif hindrance := next((one for one in document.marked_problems if one.fixes), None):
        level, offers = "warning", (*document.offers_for(hindrance.message)[:1], *offers)
        outcome = hindrance.message
    elif is_circuit(project.network):
        outcome, is_right = circuit_verdict(project)
        level = "done" if is_right else "hint"
    elif leak := next(iter(find_leaks(project.data).values()), None):
        outcome, level = leak, "warning"
    elif not setup.is_replaceable(project) and not new_data.fits(project):
        level = "warning"
    mends = [(fix.title, partial(_mend, document, fix)) for fix in new_data.fixes(project)]
    if said or outcome:
        document.notify(f"{said} {outcome}".strip(), level, *mends, *offers)


def _mend(document: Document, fix: Fix) -> None:
    document.perform(fix.title, fix.apply)
