"""The first half of a worked step: the row, each sum and activation, and the loss."""

import html
from collections.abc import Mapping

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.functions.written import IVERSON_NOTE
from neuroloom.engine.insight.stepper.notation import (
    Quantity,
    aside,
    format_numbers,
    format_sum,
    format_symbols,
)
from neuroloom.engine.insight.stepper.page import EquationLine, StepPage
from neuroloom.engine.insight.stepper.row_view import StepRow
from neuroloom.engine.words import format_number

J = "<sub><i>j</i></sub>"
MAX_ROWS_SPELLED = 4


def _reached(row: StepRow, slot: int) -> Floats:
    outputs = np.where(row.rank <= row.rank[slot], row.sent, np.nan)
    outputs[row.softmax] = np.nan
    return outputs


def inputs_page(row: StepRow, about: str, origins: Mapping[int, str]) -> StepPage:
    """`about` names the row, and `origins` say in plain text what an input or a target is in the table."""
    inputs = row.notation.order[: row.plan.input_count]
    outputs = [slot for slot in row.notation.order if slot in row.targets]
    terms = [(slot, row.a(slot)) for slot in inputs] + [(slot, row.y(slot)) for slot in outputs]
    lines = [
        EquationLine(term.symbol, "", "", term.value, html.escape(origins[slot])) for slot, term in terms
    ]
    prose = f"{about} gives the inputs <i>x</i> and the targets <i>y</i>. {row.notation.key()}"
    if len(outputs) < len(row.plan.outputs):
        prose += " An output without a target is a don't-care, and adds nothing to the loss."
    return StepPage(prose, lines, row.focus(inputs, outputs=_reached(row, inputs[-1])))


def forward_page(row: StepRow, slot: int) -> StepPage:
    edges, bias, activation = row.edges(slot, 1), row.bias(slot), ACTIVATIONS[row.activations[slot]]
    weights, received = row.weights[edges], row.sent[row.ends[edges, 0]]
    formula = row.notation.weights_into(slot, "ã" if row.settings.dropout else "a")
    working = format_sum("{w}·{a}", row.digits, weights * received, w=weights, a=received)
    if bias:
        formula += f" + {bias.term.symbol}"
        working += format_numbers(" + {b}", row.digits, b=bias.term)
    lines = [EquationLine(row.z(slot).symbol, formula, working, row.sums[slot])]
    prose = "The neuron adds up what it receives, each times its weight"
    if activation.is_joint:
        prose += ". Its output must wait for the other sums of the softmax."
    else:
        prose += f", and applies its activation ({activation.title})."
        remark = IVERSON_NOTE if activation.is_threshold else ""
        lines.append(row.line(row.a(slot), activation.notation.value, remark, z=row.z(slot)))
    if row.can_drop(slot):
        mask = row.mask(slot)
        fate = (
            f"kept, and scaled by 1 / (1 − {row.settings.dropout:g})"
            if mask.value
            else "dropped for this row"
        )
        lines.append(row.line(row.passed_on(slot), "{d}·{a}", f"dropout: {fate}", d=mask, a=row.a(slot)))
    remarks = {slot: f"z = {row.format_short(row.sums[slot])}"}
    return StepPage(prose, lines, row.focus([slot], edges, remarks, _reached(row, slot)))


def softmax_forward_page(row: StepRow) -> StepPage:
    sums = row.sums[row.softmax]
    # Taking the same from every sum changes no share, and keeps the powers finite.
    shift = Quantity("<i>c</i>", sums.max() if np.abs(sums).max() > 100 else 0)
    power = "exp({z} − {c})" if shift.value else "exp({z})"
    powers = np.exp(sums - shift.value)
    total = Quantity("<i>S</i>", powers.sum())
    formula = f"Σ{J} " + format_symbols(power, z=Quantity(f"<i>z</i>{J}", 0), c=shift)
    working = format_sum(power, row.digits, powers, z=sums, c=np.full(len(sums), shift.value))
    lines = [
        EquationLine(
            total.symbol, formula, working, total.value, "<i>c</i> is the largest sum" * bool(shift.value)
        )
    ]
    lines += [row.line(row.a(s), power + " / {S}", z=row.z(s), c=shift, S=total) for s in row.softmax]
    remarks = {slot: f"z = {row.format_short(row.sums[slot])}" for slot in row.softmax}
    prose = "Softmax turns the sums into shares that add up to 1, so each output depends on all of them."
    return StepPage(prose, lines, row.focus(row.softmax, remarks=remarks))


def loss_page(row: StepRow) -> StepPage:
    step, template = row.step, row.step.job.loss.notation.value
    slots = [slot for slot in row.notation.order if slot in row.targets]
    outputs, targets = row.outputs[slots], np.array([row.targets[slot] for slot in slots])
    cells = row.by_output(step.job.loss.value, slots)
    formula = f"Σ{J} " + format_symbols(
        template, a=Quantity(f"<i>a</i>{J}", 0), y=Quantity(f"<i>y</i>{J}", 0)
    )
    is_negated = step.job.loss.slope_is_by_sum
    working = format_sum(template, row.digits, -cells if is_negated else cells, a=outputs, y=targets)
    if is_negated or row.shared_by > 1 or row.is_weighted:
        formula, working = "−" * is_negated + formula, "−" * is_negated + f"({working})"
    prose = f"The loss ({step.job.loss.title.lower()}) says how far the outputs are from the targets"
    if row.shared_by > 1:
        formula, working = f"{formula} / {row.shared_by}", f"{working} / {row.shared_by}"
        prose += f", as a mean over the {row.shared_by} outputs"
    if row.is_weighted:
        formula += format_symbols(" · {r}", r=row.weight)
        working += format_numbers(" · {r}", row.digits, r=row.weight)
        prose += f", times this row's weight {row.weight.symbol}"
    lines = [EquationLine(row.loss, formula, working, step.row_loss(row.place))]
    if row.is_batch:
        lines.append(_batch_loss(row))
    if row.is_penalised:
        lines.append(_cost(row))
    remarks = {slot: f"y = {row.format_short(y)}" for slot, y in row.targets.items()}
    return StepPage(prose + ".", lines, row.focus(slots, remarks=remarks))


def written_rows(row: StepRow) -> list[int]:
    """The places in the batch whose terms are written out."""
    rows = len(row.step.rows)
    return list(range(rows)) if rows <= MAX_ROWS_SPELLED else [row.place]


def divided(row: StepRow) -> str:
    """What follows a sum over the batch's rows."""
    return f" / {len(row.step.rows)}" if row.step.job.loss.mean_over_rows else ""


def over_batch(row: StepRow, parts: list[str], values: list[float], result: float) -> str:
    """The mean or sum over the batch, from the parts for `written_rows` and all other rows as one."""
    rows = len(row.step.rows)
    if len(parts) < rows:
        rest = result * row.step.job.loss.divisor(rows, 1) - sum(values)
        others = format_numbers("{rest}", row.digits, rest=Quantity("", rest))
        parts = [parts[0] + aside("(this row)"), others + aside(f"(the other {rows - 1:,})")]
    return f"({' + '.join(parts)}){divided(row)}" if divided(row) else " + ".join(parts)


def _batch_loss(row: StepRow) -> EquationLine:
    step = row.step
    losses = [step.row_loss(place) for place in written_rows(row)]
    working = over_batch(row, [format_number(value, row.digits) for value in losses], losses, step.loss)
    remark = f"the {'mean' if step.job.loss.mean_over_rows else 'sum'} over the batch"
    return EquationLine("<i>L</i>", f"Σ<sub>rows</sub> {row.loss}{divided(row)}", working, step.loss, remark)


def penalties(row: StepRow) -> dict[str, Quantity]:
    return {
        "l1": Quantity("<i>λ</i><sub>1</sub>", row.settings.l1),
        "l2": Quantity("<i>λ</i><sub>2</sub>", row.settings.l2),
    }


def _cost(row: StepRow) -> EquationLine:
    weights, settings = row.weights[: len(row.ends)], row.settings
    return row.line(
        Quantity(row.cost, row.step.cost(row.weights)),
        "{L}" + " + {l1}·{sizes}" * bool(settings.l1) + " + {l2}/2·{squares}" * bool(settings.l2),
        "the cost adds a penalty on the weights, but not on the biases",
        L=Quantity("<i>L</i>", row.step.loss),
        sizes=Quantity("Σ|<i>w</i>|", np.abs(weights).sum()),
        squares=Quantity("Σ<i>w</i>²", (weights**2).sum()),
        **penalties(row),
    )
