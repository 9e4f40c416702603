"""What keeps a project from training well, where it lies, and how to mend it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import networkx as nx

from neuroloom.engine.compute.losses import Loss, find_loss
from neuroloom.engine.data.dataset import Part
from neuroloom.engine.errors import InputError
from neuroloom.engine.model import make_heads
from neuroloom.engine.network.graph import Network
from neuroloom.engine.project import Project
from neuroloom.engine.training import binding, setup
from neuroloom.engine.words import quoted, short_number


@dataclass(frozen=True)
class Fix:
    title: str
    apply: Callable[[Project], None]


@dataclass(frozen=True)
class Problem:
    message: str
    neurons: tuple[int, ...] = ()
    blocks: bool = True
    """Training cannot start. Otherwise this is a warning."""
    fixes: tuple[Fix, ...] = ()


FIT_NETWORK = Fix("Build a fitting network", setup.fit_network)
BOUNDS = {"sigmoid": (0, 1), "softmax": (0, 1), "tanh": (-1, 1)}


def find_problems(project: Project) -> list[Problem]:
    """Those that block training come first."""
    problems = [*data_problems(project), *_loose_ends(project.network)]
    if not any(problem.blocks for problem in problems):
        problems += [*_loss_problems(project), *_gradient_problems(project)]
    return sorted(problems, key=lambda problem: not problem.blocks)


def loss_name(project: Project) -> str:
    settings, dataset = project.settings, project.data
    if settings.optimizer == "perceptron":
        return "mse"
    if settings.loss != "auto":
        return settings.loss
    classifies = dataset is not None and dataset.task == "classification"
    return (
        "cross-entropy" if classifies and find_loss("cross-entropy", _output_activations(project)) else "mse"
    )


def project_loss(project: Project) -> Loss | None:
    return find_loss(loss_name(project), _output_activations(project))


def _output_activations(project: Project) -> set[str]:
    return {project.network.neuron(i).activation for i in project.network.outputs}


def _about(network: Network, ids: Sequence[int], singular: str, plural: str) -> str:
    return f"{quoted(map(network.name, ids), most=3)} {singular if len(ids) == 1 else plural}"


def data_problems(project: Project) -> Iterator[Problem]:
    """What keeps the network from being scored on its data, let alone trained."""
    dataset, network = project.data, project.network
    if dataset is None:
        yield Problem("There is no data to learn from. Open a table, or state a truth-table goal.")
    elif not dataset.targets:
        yield Problem("Pick the column to predict.")
    elif not len(dataset.rows(Part.TRAINING)):
        yield Problem("No row says what the output should be.")
    elif not network.inputs or not network.outputs:
        yield Problem(
            f"The network has no {'output' if network.inputs else 'input'} yet.", fixes=(FIT_NETWORK,)
        )
    elif unbound := [*binding.unbound_inputs(project), *binding.unbound_outputs(project)]:
        about = _about(network, unbound, "matches", "match")
        can_bind = any(binding.free_bindings(project))
        fixes = (
            *([Fix("Bind the columns in order", binding.bind_in_order)] if can_bind else []),
            FIT_NETWORK,
        )
        yield Problem(f"{about} no column or class of {dataset.table.name}.", tuple(unbound), fixes=fixes)
    else:
        try:
            predicted = {
                dataset.table.column(head.target.name).name for head in make_heads(network, project.encoding)
            }
        except InputError as error:
            yield Problem(str(error), error.neurons, fixes=(FIT_NETWORK,))
        else:
            if absent := [name for name in dataset.targets if name not in predicted]:
                yield Problem(f"No output stands for {quoted(absent)}.", fixes=(FIT_NETWORK,))


def _ancestors(graph: "nx.DiGraph[int]", ids: Sequence[int]) -> set[int]:
    """These neurons and all that lead to them."""
    return {i for layer in nx.bfs_layers(graph.reverse(copy=False), list(ids)) for i in layer}


def _loose_ends(network: Network) -> Iterator[Problem]:
    if not network.outputs:
        return
    useful = _ancestors(network.graph, network.outputs)
    if dead := [i for i in sorted(network.graph) if i not in useful]:
        yield Problem(f"{_about(network, dead, 'leads', 'lead')} to no output.", tuple(dead), blocks=False)
    inputs = set(network.inputs)
    if unfed := [i for i in sorted(useful - inputs) if not network.graph.pred[i]]:
        yield Problem(f"{_about(network, unfed, 'receives', 'receive')} no edge.", tuple(unfed), blocks=False)


def _set_activation(ids: Sequence[int], activation: str) -> Callable[[Project], None]:
    def apply(project: Project) -> None:
        for neuron_id in ids:
            project.network.update(neuron_id, activation=activation)

    return apply


def _set(**changes: str) -> Callable[[Project], None]:
    return lambda project: setup.change_settings(project, **changes)


def _loss_problems(project: Project) -> Iterator[Problem]:
    assert project.data is not None
    network, name = project.network, loss_name(project)
    outputs, activations = tuple(network.outputs), _output_activations(project)

    def refit() -> Fix:
        # Worked out only for a problem: it reads every row, and this check follows every edit.
        suitable = setup.output_activation(project)
        return Fix(f"Make the outputs {suitable}", _set_activation(outputs, suitable))

    automatic = Fix("Choose the loss for me", _set(loss="auto"))
    softmax = [i for i in outputs if network.neuron(i).activation == "softmax"]
    regresses = project.data.task == "regression"
    if project.settings.optimizer == "perceptron":
        use_adam = Fix("Use Adam", _set(optimizer="adam"))
        if regresses:
            yield Problem("The perceptron rule learns classes, not numbers.", fixes=(use_adam,))
        elif activations != {"step"}:
            yield Problem("The perceptron rule trains step outputs.", outputs, fixes=(refit(), use_adam))
    elif len(softmax) == 1:
        yield Problem("A softmax output on its own always gives 1.", tuple(softmax), fixes=(refit(),))
    elif project_loss(project) is None:
        message = "Cross-entropy needs outputs that are all sigmoid or all softmax."
        yield Problem(message, outputs, fixes=(automatic,) if regresses else (refit(), automatic))
    elif name == "hinge" and regresses:
        yield Problem("Hinge loss is for classes, and the target is a number.", fixes=(automatic,))
    elif name == "hinge" and activations & {"sigmoid", "softmax", "relu"}:
        message = "Hinge loss aims at −1 and +1, and these outputs cannot go below 0."
        yield Problem(message, outputs, blocks=False, fixes=(refit(), automatic))
    elif regresses:
        yield from _targets_out_of_reach(project)


def _targets_out_of_reach(project: Project) -> Iterator[Problem]:
    assert project.data is not None
    network, encoding = project.network, project.encoding
    for i in network.outputs:
        if bounds := BOUNDS.get(network.neuron(i).activation):
            target = encoding.targets[encoding.outputs[i].target]
            low, high = (bound * target.scale + target.center for bound in bounds)
            values = project.data.table.column(target.name).values[project.data.rows(Part.TRAINING)]
            least, most = values.min(), values.max()
            if least < low or most > high:
                message = (
                    f"{quoted([network.name(i)])} can give only {short_number(low)} to {short_number(high)}, "
                    f"and its target runs from {short_number(least)} to {short_number(most)}."
                )
                yield Problem(message, (i,), False, (Fix("Make the outputs identity", _free_outputs),))


def _free_outputs(project: Project) -> None:
    _set_activation(project.network.outputs, "identity")(project)
    if not project.weights_matter:
        binding.refit(project)  # Now the target can be scaled.


def _gradient_problems(project: Project) -> Iterator[Problem]:
    network, graph = project.network, project.network.graph
    neurons = network.neurons()
    learners = {
        i
        for i, neuron in neurons.items()
        if neuron.kind != "input"
        and (
            (neuron.has_bias and not neuron.bias_frozen)
            or any(not e["frozen"] for e in graph.pred[i].values())
        )
    }
    useful = _ancestors(graph, network.outputs)
    if not learners & useful:
        yield Problem("Every weight and bias is frozen, so there is nothing to train.")
        return
    steps = {i for i in useful if neurons[i].activation == "step" and neurons[i].kind != "input"}
    if not steps:
        return
    if project.settings.optimizer == "perceptron":
        if hidden := sorted((learners & useful).difference(network.outputs)):
            yield Problem(
                "The perceptron rule changes the outputs' weights alone.", tuple(hidden), blocks=False
            )
        return
    downstream = {i for layer in nx.bfs_layers(graph, list(learners)) for i in layer}
    if blocking := sorted(steps & downstream):
        smooth = graph.subgraph(useful - steps)
        still_learn = learners & _ancestors(smooth, [i for i in network.outputs if i in smooth])
        about = _about(network, blocking, "is a step neuron, which blocks", "are step neurons, which block")
        fixes = [
            Fix(
                f"Make {'it a sigmoid' if len(blocking) == 1 else 'them sigmoids'}",
                _set_activation(blocking, "sigmoid"),
            )
        ]
        if _output_activations(project) == {"step"} and not network.of_kind("hidden"):
            fixes.append(Fix("Use the perceptron rule", _set(optimizer="perceptron")))
        yield Problem(
            f"{about} the gradient; a sigmoid would not.", tuple(blocking), not still_learn, tuple(fixes)
        )
