"""Pieces of a network, as they are copied, pasted and dropped from the palette."""

from collections.abc import Collection
from dataclasses import replace as replace_field

import msgspec
from msgspec.structs import replace

from neuroloom.engine.errors import InputError
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.parts import Edge, Neuron
from neuroloom.engine.project.editing.neurons import Point, bind_new_neurons, unique_name
from neuroloom.engine.project.exercise import Exercise, why_no_circuits
from neuroloom.engine.project.project import Note, Project
from neuroloom.engine.project.scaling import current_scaling, fold_scaling

MAX_CLIPBOARD_BYTES = 64 << 20
PASTE_OFFSET = 50


class Fragment(msgspec.Struct, frozen=True):
    neurons: dict[int, Neuron]
    edges: list[tuple[int, int, Edge]]
    notes: list[Note]
    weights_matter: bool
    exercise: Exercise | None = None
    """The exercise that it was copied from."""

    @property
    def positions(self) -> list[Point]:
        return [(one.x, one.y) for one in self.neurons.values()] + [(one.x, one.y) for one in self.notes]

    @property
    def centre(self) -> Point:
        xs, ys = zip(*self.positions or [(0.0, 0.0)], strict=True)
        return (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2


def copy_fragment(project: Project, neuron_ids: Collection[int], notes: Collection[int] = ()) -> Fragment:
    """The neurons with the edges among them, and their weights as they are shown."""
    if project.weights_matter and current_scaling(project):
        project = replace_field(project, network=project.network.copy())
        fold_scaling(project)
    network = project.network
    links = sorted(network.graph.subgraph(neuron_ids).edges)
    return Fragment(
        {i: network.neuron(i) for i in sorted(neuron_ids)},
        [(s, t, network.edge((s, t))) for s, t in links],
        [project.notes[n] for n in sorted(notes)],
        project.weights_matter,
        project.exercise,
    )


def decode_fragment(data: bytes) -> Fragment:
    if len(data) > MAX_CLIPBOARD_BYTES:
        raise InputError(
            f"The clipboard holds over {MAX_CLIPBOARD_BYTES >> 20} MB, which is too much to paste."
        )
    try:
        return msgspec.json.decode(data, type=Fragment)
    except msgspec.DecodeError as error:
        raise InputError(f"The clipboard holds no piece of a network: {error}") from error


def paste_position(project: Project, fragment: Fragment) -> Point:
    """Where it was copied from, moved on far enough not to hide its original or an earlier copy."""
    nodes = project.network.graph.nodes.values()
    taken = {(round(node["x"]), round(node["y"])) for node in nodes}
    taken |= {(round(note.x), round(note.y)) for note in project.notes}
    shift = 0
    while any((round(x + shift), round(y + shift)) in taken for x, y in fragment.positions[:1]):
        shift += PASTE_OFFSET
    return fragment.centre[0] + shift, fragment.centre[1] + shift


def paste_fragment(project: Project, fragment: Fragment, middle: Point) -> tuple[list[int], range]:
    """Returns the new neurons, and the positions of the new notes. Names in use get a new number."""
    if (
        fragment.edges
        and fragment.exercise != project.exercise
        and (why := why_no_circuits(project.exercise))
    ):
        raise InputError(why)
    network, (x, y) = project.network, fragment.centre
    dx, dy = middle[0] - x, middle[1] - y
    unnamed = {i: replace(n, label="", x=n.x + dx, y=n.y + dy) for i, n in fragment.neurons.items()}
    new_ids = network.insert(Network.from_values(unnamed, {(s, t): edge for s, t, edge in fragment.edges}))
    for old_id, new_id in new_ids.items():
        network.update(new_id, label=unique_name(network, fragment.neurons[old_id].label))
    first_note = len(project.notes)
    project.notes += tuple(replace(note, x=note.x + dx, y=note.y + dy) for note in fragment.notes)
    project.weights_matter |= fragment.weights_matter and bool(new_ids)
    added = list(new_ids.values())
    if any(neuron.kind != "hidden" for neuron in unnamed.values()):
        bind_new_neurons(project, added)
    return added, range(first_note, len(project.notes))
