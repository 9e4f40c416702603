"""The inspector's fields for one neuron or many."""

from collections.abc import Iterable
from typing import Any, TypeVar

from PySide6.QtWidgets import QCheckBox, QLabel, QLineEdit, QWidget

from neuroloom.engine.data.encoding import Feature, Output
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.network.parts import Neuron
from neuroloom.engine.project import binding
from neuroloom.engine.project.editing import layers, neurons
from neuroloom.engine.words import format_number
from neuroloom.gui.panels.forms import FormLayout, set_tristate
from neuroloom.gui.state.document import Document
from neuroloom.gui.widgets import ComboBox, NumberField, label

T = TypeVar("T")
BETTER_KNOWN_AS = {"identity": "Linear (identity)"}


def common_value(values: Iterable[T]) -> T | None:
    """The one value that all share, if there is one."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


class NeuronForm(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.neuron_ids: list[int] = []
        self._neurons: list[Neuron] = []
        self.name = QLineEdit()
        self.name.setAccessibleName("Name")
        self.kind = ComboBox("Kind", [("input", "Input"), ("hidden", "Hidden"), ("output", "Output")])
        self.column = ComboBox("Column")
        self.scaling = label(role="small", wrap=True)
        self.activation = ComboBox("Activation")
        self.bias = NumberField("Bias")
        self.value = NumberField("Value")
        self.gate_count = NumberField("Wires needed", integer=True)
        self.layer_size = NumberField("Layer size", integer=True)
        self.has_bias, self.frozen = QCheckBox("Has a bias"), QCheckBox("Freeze the bias")
        self.form = form = FormLayout()
        form.add_field("Name", self.name)
        form.add_field("Value", self.value, "Any number. It flows through the network on the canvas.")
        form.add_field("Column", self.column, "What it stands for in the data.")
        form.add_field("", self.scaling)
        form.add_field("Activation", self.activation)
        form.add_field("Bias", self.bias)
        form.add_field("At least", self.gate_count, "How many of its wires must be on.")
        form.add_field("Kind", self.kind)
        form.add_field(
            "Layer size", self.layer_size, "Grows or shrinks this column of neurons. The other weights stay."
        )
        form.add_field("", self.has_bias)
        form.add_field("", self.frozen, "Training leaves a frozen value as it is.")
        self.setLayout(form)
        self.name.editingFinished.connect(self.commit_name)
        self.kind.value_chosen.connect(lambda kind: self._update("Change kind", kind=kind))
        self.column.value_chosen.connect(self._bind)
        self.activation.value_chosen.connect(lambda name: self._update("Change activation", activation=name))
        self.bias.value_entered.connect(
            lambda value: self._update("Change bias", bias=-value if self._are_steps else value)
        )
        self.value.value_entered.connect(
            lambda value: document.set_input_values(
                document.input_values | dict.fromkeys(self.neuron_ids, float(value))
            )
        )
        self.gate_count.value_entered.connect(
            lambda count: self._update("Change gate", gate_count=max(1, int(count)))
        )
        self.layer_size.value_entered.connect(self._resize)
        self.has_bias.clicked.connect(lambda on: self._update("Switch bias", has_bias=on))
        self.frozen.clicked.connect(lambda on: self._update("Freeze bias", bias_frozen=on))

    @property
    def _are_steps(self) -> bool:
        return all(neuron.activation == "step" for neuron in self._neurons)

    def set_neurons(self, ids: list[int]) -> None:
        network, form = self.document.project.network, self.form
        chosen = [network.neuron(i) for i in ids]
        self.neuron_ids, self._neurons = ids, [neuron for neuron in chosen if neuron.kind != "input"]
        computing, kind = self._neurons, common_value(neuron.kind for neuron in chosen)
        layer = layers.layer_of(network, ids[0])
        if not self.name.isModified():
            self.name.setText(chosen[0].label)
            self.name.setCursorPosition(0)
        self.kind.set_value(kind)
        offered = [name for name in ACTIVATIONS if not ACTIVATIONS[name].is_joint or kind == "output"]
        self.activation.set_options(
            (name, BETTER_KNOWN_AS.get(name, ACTIVATIONS[name].title)) for name in offered
        )
        self.activation.set_value(common_value(neuron.activation for neuron in computing))
        self.gate_count.set_value(common_value(neuron.gate_count for neuron in computing))
        self.layer_size.set_value(len(layer))
        set_tristate(self.has_bias, {neuron.has_bias for neuron in computing})
        set_tristate(self.frozen, {neuron.bias_frozen for neuron in computing})
        title = form.labelForField(self.bias)
        assert isinstance(title, QLabel)
        title.setText("Threshold τ" if self._are_steps else "Bias")
        self.bias.setAccessibleName(title.text())
        has_bias = any(neuron.has_bias for neuron in computing)
        form.set_field_visible(self.name, len(ids) == 1)
        form.set_field_visible(
            self.value, kind == "input" and self.document.is_boolean and self.document.project.data is None
        )
        form.set_field_visible(self.activation, computing)
        form.set_field_visible(self.bias, has_bias)
        form.set_field_visible(self.gate_count, common_value(neuron.gate for neuron in chosen) == "at_least")
        form.set_field_visible(self.layer_size, set(ids).issubset(layer))
        form.set_field_visible(self.has_bias, computing)
        form.set_field_visible(self.frozen, has_bias)
        self._show_binding(kind if len(ids) == 1 else None)

    def update_values(self) -> None:
        plan, parameters = self.document.plan, self.document.display_parameters
        bias = common_value(
            float(parameters[plan.bias_index(i)])
            for i in self.neuron_ids
            if plan.slot_of[i] >= plan.input_count
        )
        self.bias.set_value(
            -bias if bias is not None and self._are_steps else bias, self.document.project.digits
        )
        self.value.set_value(common_value(self.document.input_values.get(i, 0.0) for i in self.neuron_ids))

    def _show_binding(self, kind: str | None) -> None:
        project = self.document.project
        data, encoding = project.data, project.encoding
        feature = encoding.inputs.get(self.neuron_ids[0]) if kind == "input" else None
        output = encoding.outputs.get(self.neuron_ids[0]) if kind == "output" else None
        is_bindable = data is not None and bool(data.targets) and kind in ("input", "output")
        self.form.set_field_visible(self.column, is_bindable)
        if data is not None and is_bindable and kind == "input":
            choices = {one.terms: one for one in binding.available_features(data)} | (
                {feature.terms: feature} if feature else {}
            )
            self.column.set_options((one, one.label) for one in choices.values())
        elif data is not None and is_bindable:
            self.column.set_options(
                (one, binding.output_label(data, one)) for one in binding.available_outputs(data, share=False)
            )
        self.column.set_value(feature or output)
        scaled = feature or (encoding.targets.get(output.target) if output else None)
        self.form.set_field_visible(self.scaling, scaled and (scaled.center, scaled.scale) != (0, 1))
        if scaled is not None:
            shift = f"{'+' if scaled.center < 0 else '−'} {format_number(abs(scaled.center), 4)}"
            value = f"(value {shift})" if scaled.center else "value"
            self.scaling.setText(f"Trains on {value} ÷ {format_number(scaled.scale, 4)}")

    def _update(self, title: str, **changes: Any) -> None:
        network = self.document.project.network
        ids = [
            i
            for i in self.neuron_ids
            if i in network and ("kind" in changes or network.neuron(i).kind != "input")
        ]
        with self.document.edit(title, (title, *ids)) as project:
            neurons.update_neurons(project, ids, **changes)
        # A refusal must put the controls back. The neurons may have gone while a drop-down was open.
        if selected := sorted(self.document.selection.neurons):
            self.set_neurons(selected)

    def commit_name(self) -> None:
        if self.name.isModified():
            self.name.setModified(False)
            is_cosmetic = neurons.is_bound(self.document.project, self.neuron_ids[0])
            with self.document.edit("Rename", cosmetic=is_cosmetic) as project:
                neurons.rename_neuron(project, self.neuron_ids[0], self.name.text())

    def _bind(self, choice: Feature | Output) -> None:
        with self.document.edit("Bind column") as project:
            assert project.data is not None
            if isinstance(choice, Feature):
                binding.bind_inputs(project, {self.neuron_ids[0]: choice})
            else:
                binding.bind_outputs(project, {self.neuron_ids[0]: choice})
            name = choice.label if isinstance(choice, Feature) else binding.output_label(project.data, choice)
            project.network.update(self.neuron_ids[0], label=name)

    def _resize(self, size: float) -> None:
        layer = layers.layer_of(self.document.project.network, self.neuron_ids[0])
        with self.document.edit("Resize layer") as project:
            layer = layers.resize_layer(project, layer, int(size))
        self.document.select(layer)
