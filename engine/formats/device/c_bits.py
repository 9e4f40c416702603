"""A Boolean circuit with whole weights as C that needs integers alone."""

import math

import numpy as np

from neuroloom.engine.formats.device.c_names import CNames, defines
from neuroloom.engine.formats.running.precision import ExportModel
from neuroloom.engine.formats.running.statements import braced, emit_weighted_sum, quote
from neuroloom.engine.functions.activations import STEP_TOLERANCE

INT_MAX, LONG_MAX = 2**15 - 1, 2**31 - 1
"""The least that C promises."""


def bits_function(trial: ExportModel, names: CNames) -> str:
    """Empty if the network is no such circuit."""
    network, model, layers = trial.project.network, trial.model, trial.stack.layers
    if not trial.is_circuit or any(name != "step" for layer in layers for name, _ in layer.activations):
        return ""
    reach = max(np.abs(np.c_[layer.weights, layer.biases]).sum(axis=1).max() for layer in layers) + 1
    if reach > LONG_MAX or any((layer.weights % 1).any() for layer in layers):
        return ""
    kind = "int" if reach <= INT_MAX else "long"
    columns = (names.inputs[feature.terms[0].column] for feature in model.features)
    values = {i: f"a{number}" for number, i in enumerate(trial.stack.neurons)}
    lines = [
        f"const {kind} {values[i]} = input[{c}] != 0;" for i, c in zip(network.inputs, columns, strict=True)
    ]
    used = set(network.outputs)
    for layer in layers:
        for i, weights, bias in zip(layer.neurons, layer.weights, layer.biases, strict=True):
            terms = {layer.sources[column]: weights[column] for column in np.flatnonzero(weights)}
            total = emit_weighted_sum([(weight, values[s]) for s, weight in terms.items()], "{:.0f}".format)
            least = math.ceil(-bias - STEP_TOLERANCE)
            lines.append(f"const {kind} {values[i]} = {total} >= {least};  // {quote(network.name(i))}")
            used.update(terms)
    lines += [f"(void){name};" for i, name in values.items() if i not in used]
    bits = {names.claim("BIT", network.name(i)): quote(network.name(i)) for i in network.outputs}
    lines += [
        f"bits[{bit}] = (unsigned char){values[i]};" for bit, i in zip(bits, network.outputs, strict=True)
    ]
    signature = f"static inline void {names.lower}_bits(const unsigned char *input, unsigned char *bits) {{"
    return (
        f"#define {names.upper}_BITS {len(bits)}\n\n{defines('Places in `bits`', bits)}\n\n"
        f"// The same circuit in integers alone, for inputs of 0 and 1.\n{braced(signature, lines)}"
    )
