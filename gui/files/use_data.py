"""What becomes of the network when the data, the target or the columns change."""

from collections.abc import Collection, Sequence
from functools import partial
from weakref import WeakKeyDictionary

from neuroloom.engine.data.dataset import Dataset, Task, untargeted
from neuroloom.engine.data.leaks import find_leaks
from neuroloom.engine.data.table import Table
from neuroloom.engine.project import Project
from neuroloom.engine.training import binding, setup
from neuroloom.engine.training.problems import FIT_NETWORK, Fix, data_problems
from neuroloom.engine.words import count
from neuroloom.gui.changes import Level, Offer
from neuroloom.gui.document import Document

DEFAULT_OUTPUTS = ("sigmoid", "softmax", "identity")
_leaks: WeakKeyDictionary[Dataset, dict[str, str]] = WeakKeyDictionary()


def _suit_outputs(project: Project) -> None:
    """An output's activation may date from before there was this target to suit."""
    network, suitable = project.network, setup.output_activation(project)
    for neuron_id in network.outputs:
        if network.neuron(neuron_id).activation in DEFAULT_OUTPUTS and not network.graph.succ[neuron_id]:
            network.update(neuron_id, activation=suitable)


def _start_afresh(project: Project) -> None:
    _suit_outputs(project)
    setup.redraw(project)


RESCALE = Fix("Rescale and randomise", _start_afresh)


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
    """One undo step. A network that the user drew is kept and bound; another is replaced if it does not fit.

    `inputs` default to the columns that the reader did not leave out. `said` and `offers` begin the message
    that follows. Returns False if the data was refused, which the message bar then explains.
    Data from a new source brings a `name`, for a project that has no file, or whose network it changes.
    """
    outcome, names = None, _names(document.project)
    with document.edit(title) as project:
        outcome = _apply(project, table, targets, task, inputs)
    if outcome is None:
        return False
    is_another = document.path is None or not names.items() <= _names(project).items()
    if name and is_another:
        document.branch_off(name)
    report(document, said, outcome, offers)
    return True


def _names(project: Project) -> dict[int, str]:
    return {i: project.network.name(i) for i in project.network.graph}


def report(document: Document, said: str, outcome: str, offers: Sequence[Offer]) -> None:
    """Says `outcome` after `said`, unless a problem or a leak needs saying instead."""
    project = document.project
    assert project.data is not None
    level: Level = "done"
    if problem := next(data_problems(project), None):
        outcome, level = problem.message, "warning" if project.data.targets else "hint"
    elif hindrance := next((one for one in document.marked_problems if one.fixes), None):
        level, offers = "warning", (*document.offers_for(hindrance.message)[:1], *offers)
        # A circuit's own message names every gate, and would not fit beside the buttons.
        is_circuit = document.plan.has_steps and not is_replaceable(project)
        is_long = is_circuit and hindrance.blocks and len(hindrance.neurons) > 1
        outcome = "Kept your circuit, but it cannot learn this table." if is_long else hindrance.message
    elif leak := next(iter(leaks(project.data).values()), None):
        outcome, level = leak, "warning"
    elif not is_replaceable(project) and not _fits(project):
        level = "warning"
    mends = [(fix.title, partial(_mend, document, fix)) for fix in _fixes(project)]
    if said or outcome:
        document.notify(f"{said} {outcome}".strip(), level, *mends, *offers)


def leaks(dataset: Dataset) -> dict[str, str]:
    if dataset not in _leaks:
        _leaks[dataset] = find_leaks(dataset)
    return _leaks[dataset]


def columns_read(project: Project) -> set[str]:
    """The columns of the project's table that feed an input neuron."""
    assert project.data is not None
    features = (feature for i, feature in project.encoding.inputs.items() if i in project.network)
    found = (project.data.table.find(term.column) for feature in features for term in feature.terms)
    return {column.name for column in found if column}


def is_replaceable(project: Project) -> bool:
    return not project.drawn or not len(project.network.graph)


def _apply(
    project: Project, table: Table, targets: Sequence[str], task: Task | None, inputs: Collection[str] | None
) -> str:
    """Returns a sentence on what happened to the network."""
    if not targets:
        setup.use_dataset(project, untargeted(table))
        return ""
    ignore = [] if inputs is None else [c.name for c in table.columns if c.name not in inputs]
    setup.use_table(project, table, targets, ignore=ignore, include=list(inputs or ()), task=task)
    if not is_replaceable(project):
        return _bind(project)
    if _fits(project):
        return ""
    setup.fit_network(project)
    # They spoke of the network that has gone.
    project.description, project.notes = "", ()
    return f"Built a network with {count(len(project.network.inputs), 'input')}."


def _bind(project: Project) -> str:
    assert project.data is not None
    is_new_target = binding.unbound_outputs(project) == project.network.outputs
    if is_new_target and not project.weights_matter:
        _suit_outputs(project)
    binding.bind_in_order(project)
    read, inputs = len(columns_read(project)), len(project.data.inputs)
    kept = "your network and its old weights" if is_new_target and project.weights_matter else "your network"
    return f"Kept {kept}" + (f", which reads {read} of {inputs} columns." if read < inputs else ".")


def _fits(project: Project) -> bool:
    assert project.data is not None
    return next(data_problems(project), None) is None and columns_read(project) == set(project.data.inputs)


def _fixes(project: Project) -> list[Fix]:
    if project.data is None or not project.data.targets or is_replaceable(project):
        return []
    features = [feature for i, feature in project.encoding.inputs.items() if i in project.network]
    has_numbers = any(term.function != "is" for feature in features for term in feature.terms)
    is_unscaled = project.weights_matter and has_numbers and not any(f.is_scaled for f in features)
    return [FIT_NETWORK, RESCALE] if is_unscaled or project.start_weights else [FIT_NETWORK]


def _mend(document: Document, fix: Fix) -> None:
    with document.edit(fix.title) as project:
        fix.apply(project)
