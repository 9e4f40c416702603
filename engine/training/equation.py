"""A linear model written out, in the table's own names and units."""

from collections import defaultdict

import numpy as np
from numpy.polynomial.polynomial import polypow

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
        factors: dict[str, float] = defaultdict(float)
        constant = biases[row] * head.target.scale + head.target.center
        for slot, weight in zip(generation.sources, matrix[row], strict=True):
            feature = model.features[slot]
            slope = weight * head.target.scale / feature.scale
            constant -= slope * feature.center
            for name, factor in _in_table_units(feature).items():
                factors[name] += slope * factor
        constant += factors.pop("", 0)
        pieces = [f"{short_number(factor, DIGITS)}·{name}" for name, factor in factors.items() if factor]
        if constant or not pieces:
            pieces.append(short_number(constant, DIGITS))
        signed = (f" − {piece[1:]}" if piece[0] == "−" else f" + {piece}" for piece in pieces[1:])
        written.append(f"{head.target.name} = {pieces[0]}{''.join(signed)}")
    return written


def _in_table_units(feature: Feature) -> dict[str, float]:
    """The unscaled feature as a sum: the factor of each name, with "" for a constant."""
    first, *others = feature.terms
    if not any(term.is_z_score for term in feature.terms):
        return {f"[{feature.label}]" if first.function == "is" else feature.label: 1.0}
    with np.errstate(all="ignore"):
        unit = float(np.prod([np.power(t.divisor, -float(t.power)) for t in feature.terms if t.is_z_score]))
        # Multiplied out, powers of years would cancel to far more digits than are shown.
        if others or abs(first.shift) > 2 * first.divisor:
            return {"·".join(map(_factor, feature.terms)): unit}
        factors = unit * polypow([-first.shift, 1], first.power)
    return {raised(first.column, power) if power else "": factor for power, factor in enumerate(factors)}


def _factor(term: Term) -> str:
    if term.function == "is":
        return f"[{term.column}={'|'.join(term.classes)}]"
    inner = term.column
    if term.shift:
        inner += f" {'−' if term.shift > 0 else '+'} {abs(term.shift):.7g}"
    if term.function != "value":
        return f"{term.function}({inner})"
    return raised(f"({inner})" if term.shift else inner, term.power)
