"""The page to hand in: who, when, the task and its verdict, the network, and a circuit's truth table."""

import base64
import dataclasses
import datetime
import math
from collections.abc import Iterable
from html import escape

import numpy as np

from neuroloom.engine.data.dataset import Subset
from neuroloom.engine.errors import InputError
from neuroloom.engine.exercises.checklist import Answer, check_answer
from neuroloom.engine.formatting import format_count, format_number
from neuroloom.engine.functions.activations import ACTIVATIONS, Activation
from neuroloom.engine.functions.optimisers import OPTIMISERS
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.captions import describe_neuron, format_weighted_sum, weights_and_threshold
from neuroloom.engine.logic.check import GOAL_SYMBOLS, GoalCheck, check_goal
from neuroloom.engine.logic.goal import has_boolean_inputs
from neuroloom.engine.model.metrics import score_rows
from neuroloom.engine.network.graph import topological_generations
from neuroloom.engine.project import binding
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.scaling import fold_scaling
from neuroloom.engine.registry import FigureRenderer

MAX_ROWS = 128
MAX_NEURONS = 60
MAX_TERMS = 20
PAGE_WIDTH, FIGURE_HEIGHT = 680, 260
STYLE = f"""
body {{ font-family: sans-serif; font-size: 12px; color: #1c2430; }}
main {{ max-width: {PAGE_WIDTH}px; margin: 0 auto; }}
h2 {{ margin: 0 0 6px 0; }} h3 {{ margin: 12px 0 2px 0; }}
p {{ margin: 4px 0; }}
table.lined {{ border-collapse: collapse; margin-bottom: 10px; }}
table.lined td, table.lined th {{ border: 1px solid #c5ccd6; padding: 1px 7px; }}
th {{ background-color: #eef1f5; }} td.wrong {{ background-color: #fbdcd7; font-weight: bold; }}
"""


def hand_in_html(project: Project, render_figure: FigureRenderer) -> str:
    """A self-contained page."""
    return page_html(project, figure_html(project, render_figure))


def figure_html(project: Project, render_figure: FigureRenderer) -> str:
    picture = render_figure(project, ".png")
    return f'<p align="center">{image_html(picture, "The network", FIGURE_HEIGHT)}</p>'


def image_html(picture: bytes, name: str, most_height: int) -> str:
    width, height = (int.from_bytes(picture[start : start + 4]) for start in (16, 20))  # PNG's header
    scale = min(PAGE_WIDTH / width, most_height / height)
    return f"""<img width="{width * scale:.0f}" height="{height * scale:.0f}"
alt="{escape(name)}" src="data:image/png;base64,{base64.b64encode(picture).decode()}">"""


def hand_in_title(project: Project) -> str:
    if project.exercise is not None and project.exercise.title:
        return project.exercise.title
    names = list(dict.fromkeys(head.target.name for head in project.model().heads))
    listed = ", ".join(names) if len(names) <= MAX_TERMS // 2 else format_count(len(names), "output")
    return f"{'A perceptron circuit' if _is_all_steps(project) else 'A network'} for {listed}"


def page_html(project: Project, figure: str, maps: str = "") -> str:
    checked, title = circuit_check(project), escape(hand_in_title(project))
    today = datetime.date.today()
    data = project.data
    task = [project.description, f"Goal: {project.formula}" if project.formula else ""]
    if data is not None and data.targets and not data.is_goal:
        task.append(
            f"Predict {', '.join(data.targets)} from {data.table.name}, {format_count(data.table.rows, 'row')}."
        )
    sections = {
        "Task": _paragraphs(task),
        "Verdict": _verdict(project, checked),
        "Network": figure + _neurons(project),
        "Truth table": _truth_table(checked) if checked else "",
        "Karnaugh map": maps,
    }
    body = "\n".join(f"<h3>{heading}</h3>\n{text}" for heading, text in sections.items() if text)
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style></head><body><main>
<h2>{title}</h2>
<table width="100%"><tr><td>Name: <strong>{escape(project.student) or "_" * 32}</strong></td>
<td align="right">Date: {today.day} {today:%B %Y}</td></tr></table>
{body}
</main></body></html>
"""


def circuit_check(project: Project) -> GoalCheck | None:
    """None for a network that has no truth table worth showing."""
    if not has_boolean_inputs(project) or (project.data is None and not _is_all_steps(project)):
        return None
    try:
        return check_goal(project.model(), project.data)
    except InputError:
        return None


def _is_all_steps(project: Project) -> bool:
    return all(n.activation == "step" for n in project.network.neurons().values() if n.kind != "input")


def _verdict(project: Project, checked: GoalCheck | None) -> str:
    data = project.data
    if project.exercise is not None and data is not None:
        listed = check_answer(project.exercise, data, Answer.from_project(project))
        lines = [f"{'✓' if item.is_met else '✗'} {item}" for item in listed.items]
        return f"<p><strong>{'Passed' if listed.passed else 'Not passed'}.</strong></p>{_paragraphs(lines)}"
    if checked is not None and checked.goal is not None:
        return _paragraphs([checked.describe()])
    if data is None or not data.targets:
        return _paragraphs(["No goal was set to check it against."])
    if data.is_goal or binding.unbound_inputs(project) or binding.unbound_outputs(project):
        return _paragraphs(["It cannot be scored: its inputs and outputs do not match the columns."])
    scores = {
        part: score_rows(project.model(), data, data.rows(part)) for part in Subset if part != Subset.UNUSED
    }
    lines = [f"{part.name.capitalize()} rows: {found}." for part, found in scores.items() if len(found.rows)]
    if project.training.has_started:
        settings = project.settings
        rule = f"{OPTIMISERS[settings.optimizer].title} at a rate of {settings.learning_rate:g}"
        lines.append(f"Trained for {format_count(project.training.epoch, 'epoch')} by {rule}.")
    if data.held_rows_were_trained:
        lines.append("Some held-back rows were trained on earlier, so their scores flatter it.")
    return _paragraphs(lines)


def _neurons(project: Project) -> str:
    """With the weights on the table's own values, as the window shows them."""
    project = dataclasses.replace(project, network=project.network.copy())
    fold_scaling(project)
    network, digits, is_circuit = project.network, max(4, project.digits), _is_all_steps(project)
    ids = [
        i for group in topological_generations(network) for i in group if network.neuron(i).kind != "input"
    ]
    titles = ["Threshold τ", "Computes"] if is_circuit else ["Bias", "Activation"]
    rows = [_row("th", ["Neuron", "Weighted sum", *titles], "left")]
    for i in ids[:MAX_NEURONS]:
        weights, threshold = weights_and_threshold(network, i)
        terms = [(network.name(source), weight) for source, weight in weights.items()]
        is_short = len(terms) <= MAX_TERMS or is_circuit
        total = format_weighted_sum(terms, digits) if is_short else f"{len(terms):,} terms, too many to list"
        caption = ACTIVATIONS[network.neuron(i).activation].title
        if is_circuit:
            caption = describe_neuron(network, i, boolean_inputs=has_boolean_inputs(project))
        number = format_number(threshold if is_circuit else -threshold, max(digits, 6 * is_circuit))
        rows.append(_row("td", [network.name(i), total, number, caption], "left"))
    more = (
        f"<p>And {format_count(len(ids) - MAX_NEURONS, 'more neuron')}.</p>" if len(ids) > MAX_NEURONS else ""
    )
    if is_circuit:
        legend = "A step neuron gives 1 when its weighted sum is at least its threshold τ, and otherwise 0."
    else:
        used = (ACTIVATIONS[name] for name in dict.fromkeys(network.neuron(i).activation for i in ids))
        legend = f"With z as the weighted sum plus the bias: {'; '.join(map(_explained, used))}."
    return f"<p>{legend}</p>{_table(rows)}{more}"


def _explained(activation: Activation) -> str:
    gives = "its share of exp(z)" if activation.is_joint else activation.notation[0].format(z="z")
    return f"{activation.title} gives {gives}"


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(text).replace(chr(10), '<br>')}</p>" for text in texts if text)


def _truth_table(checked: GoalCheck) -> str:
    """In blocks side by side. Of a long table, the wrong rows and the first ones."""
    tabulation, goal, patterns = checked.tabulation, checked.goal, truth.input_patterns(len(checked.inputs))
    assert tabulation is not None
    is_wrong = np.isin(np.arange(len(patterns)), checked.wrong_rows)
    shown = np.sort(np.argsort(~is_wrong, kind="stable")[:MAX_ROWS])
    titles = [*checked.inputs, *tabulation.outputs]
    if goal:
        titles += [*(f"goal {name}" if len(goal.outputs) > 1 else "goal" for name in goal.outputs), ""]
    rows = []
    for row in shown.tolist():
        cells = [str(bit) for bit in patterns[row]]
        cells += [
            tabulation.format_cell(checked.rows[row], output) for output in range(len(tabulation.outputs))
        ]
        if goal:
            cells += [*(GOAL_SYMBOLS[value] for value in goal.values[row].tolist()), checked.mark(row)]
        rows.append(_row('td class="wrong"' if is_wrong[row] else "td", cells))
    block_width = sum(16 + 6 * max(len(title), 1) for title in titles)
    blocks = max(1, min((PAGE_WIDTH + 8) // block_width, len(rows) // 8))
    size = math.ceil(len(rows) / 2 ** int(math.log2(blocks)))
    tables = (
        _table([_row("th", titles), *rows[start : start + size]]) for start in range(0, len(rows), size)
    )
    part = f"<p>Of {len(patterns):,} rows, {len(shown)} are shown: any wrong ones, and the first.</p>"
    side_by_side = "".join(f'<td valign="top" style="padding-right: 12px">{table}</td>' for table in tables)
    return f"<table><tr>{side_by_side}</tr></table>{part if len(shown) < len(patterns) else ''}"


def _table(rows: list[str]) -> str:
    """The first row is the header, which each page repeats."""
    return "\n".join(
        [f'<table class="lined" cellspacing="0"><thead>{rows[0]}</thead>', *rows[1:], "</table>"]
    )


def _row(tag: str, cells: Iterable[str], align: str = "center") -> str:
    return "<tr>" + "".join(f'<{tag} align="{align}">{escape(cell)}</{tag[:2]}>' for cell in cells) + "</tr>"
