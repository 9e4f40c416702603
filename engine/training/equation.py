"""A linear model written out, in the table's own names and units."""

import math

from neuroloom.engine.data.derived import raised
from neuroloom.engine.data.encoding import Feature, Term
from neuroloom.engine.model import Model
from neuroloom.engine.words import short_number

DIGITS = 5


def linear_equations(model: Model) -> list[str]:
    """'y = 3.2·x + 1' for each target; none unless the model is a regression without hidden neurons."""
    plan = model.plan
    if len(plan.generations) != 1 or any(head.target.classes for head in model.heads):
        return []
    [generation] = plan.generations
    if any(name != "identity" for name, _ in generation.activations):
        return []
    matrix, biases = generation.matrix(model.parameters), model.parameters[generation.biases]
    written = []
    for head in model.heads:
        row = plan.outputs[head.positions[0]] - plan.input_count
        constant, pieces = biases[row] * head.target.scale + head.target.center, []
        for slot, weight in zip(generation.sources, matrix[row], strict=True):
            feature = model.features[slot]
            slope = weight * head.target.scale / feature.scale
            constant -= slope * feature.center
            if slope:
                divisor, name = _in_table_units(feature)
                pieces.append(f"{short_number(slope / divisor, DIGITS)}·{name}")
        if constant or not pieces:
            pieces.append(short_number(constant, DIGITS))
        signed = (f" − {piece[1:]}" if piece[0] == "−" else f" + {piece}" for piece in pieces[1:])
        written.append(f"{head.target.name} = {pieces[0]}{''.join(signed)}")
    return written


def _in_table_units(feature: Feature) -> tuple[float, str]:
    """The feature as `name / divisor`."""
    if not any(term.is_z_score for term in feature.terms):
        return 1.0, f"[{feature.label}]" if feature.terms[0].function == "is" else feature.label
    divisor = math.prod(term.divisor**term.power for term in feature.terms if term.is_z_score)
    return divisor, "·".join(map(_factor, feature.terms))


def _factor(term: Term) -> str:
    if term.function == "is":
        return f"[{term.column}={'|'.join(term.classes)}]"
    inner = term.column
    if term.shift:
        inner += f" {'−' if term.shift > 0 else '+'} {abs(term.shift):.7g}"
    if term.function != "value":
        return f"{term.function}({inner})"
    return raised(f"({inner})" if term.shift else inner, term.power)
