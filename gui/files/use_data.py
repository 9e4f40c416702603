"""Gives the document new data, and says what came of it."""

from collections.abc import Collection, Sequence
from functools import partial

from neuroloom.engine.data.dataset import TaskType
from neuroloom.engine.data.surveying.leaks import find_leaks
from neuroloom.engine.data.table import Table
from neuroloom.engine.project import new_data, setup
from neuroloom.engine.project.problems import Fix, describe_circuit_score, is_circuit
from neuroloom.engine.project.project import Project
from neuroloom.gui.state.changes import MessageAction, MessageLevel
from neuroloom.gui.state.document import Document


def set_project_data(
    document: Document,
    title: str,
    table: Table,
    targets: Sequence[str],
    *,
    task: TaskType | None = None,
    inputs: Collection[str] | None = None,
    name: str = "",
    message: str = "",
    actions: Sequence[MessageAction] = (),
) -> bool:
    """`new_data.replace_table`, as one undo step. `message` and `actions` begin the message that follows.

    Returns False if the data was refused, which the message bar then explains.
    Data from a new source brings a `name`, for a project that has no file, or whose network it changes.
    """

    def take(project: Project) -> str:
        outcome = new_data.replace_table(project, table, targets, task, inputs)
        assert project.data is not None
        find_leaks(project.data)  # Worked out here, where the window does not wait for it.
        return outcome

    names, was_trained = _names(document.project), document.training_state.has_started
    outcome = document.run_edit(title, take)
    if outcome is None:
        return False
    is_another = document.path is None or not names.items() <= _names(document.project).items()
    if name and is_another:
        document.detach_from_file(name)
        if was_trained and not document.training_state.has_started:
            message += " Undo brings back the trained model."
    report_data_change(document, message, outcome, actions)
    return True


def _names(project: Project) -> dict[int, str]:
    return {i: project.network.name(i) for i in project.network.graph}


def report_data_change(
    document: Document, message: str, outcome: str, actions: Sequence[MessageAction]
) -> None:
    """Says `outcome` after `message`, unless a problem or a leak needs saying instead."""
    project = document.project
    assert project.data is not None
    level: MessageLevel = "done"
    if problem := next((one for one in document.problems if one.is_about_data), None):
        outcome, level = problem.message, "warning" if project.data.targets else "hint"
    elif hindrance := next((one for one in document.marked_problems if one.fixes), None):
        level, actions = "warning", (*document.fix_actions(hindrance.message)[:1], *actions)
        outcome = hindrance.message
    elif is_circuit(project.network):
        outcome, is_right = describe_circuit_score(project)
        level = "done" if is_right else "hint"
    elif leak := next(iter(find_leaks(project.data).values()), None):
        outcome, level = leak, "warning"
    elif not setup.is_replaceable(project) and not new_data.network_fits_data(project):
        level = "warning"
    mends = [(fix.title, partial(_mend, document, fix)) for fix in new_data.new_data_fixes(project)]
    if message or outcome:
        document.notify(f"{message} {outcome}".strip(), level, *mends, *actions)


def _mend(document: Document, fix: Fix) -> None:
    document.run_edit(fix.title, fix.apply)
