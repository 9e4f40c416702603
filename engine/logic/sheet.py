"""One page to hand in: the circuit, its thresholds and the checked truth table."""

import base64
import math
import tempfile
from collections.abc import Iterable
from html import escape
from pathlib import Path

import numpy as np

from neuroloom.engine.formats.registry import Renderer
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.check import GOAL_MARKS, Check, check_model
from neuroloom.engine.logic.describe import describe_neuron, neuron_numbers, weighted_sum
from neuroloom.engine.network.generations import generations
from neuroloom.engine.project import Project
from neuroloom.engine.words import count, short_number

MOST_ROWS = 128
MOST_NEURONS = 60
PAGE_WIDTH, FIGURE_HEIGHT = 680, 330
STYLE = f"""
body {{ font-family: sans-serif; font-size: 12px; color: #1c2430; }}
body {{ max-width: {PAGE_WIDTH}px; margin: 0 auto; }}
h1 {{ font-size: 20px; }} h2 {{ font-size: 14px; margin: 14px 0 4px 0; }}
table.lined {{ border-collapse: collapse; margin-bottom: 10px; }}
table.lined td, table.lined th {{ border: 1px solid #c5ccd6; padding: 1px 7px; }}
th {{ background-color: #eef1f5; }} td.wrong {{ background-color: #fbdcd7; font-weight: bold; }}
"""


def sheet_html(project: Project, render_figure: Renderer) -> str:
    """A self-contained page."""
    checked = check_model(project.model(), project.data)
    assert checked is not None
    with tempfile.TemporaryDirectory() as folder:
        render_figure(project, Path(folder, "circuit.png"))
        picture = Path(folder, "circuit.png").read_bytes()
    width, height = (int.from_bytes(picture[start : start + 4]) for start in (16, 20))  # PNG's header
    scale = min(PAGE_WIDTH / width, FIGURE_HEIGHT / height)
    title = escape(f"A perceptron circuit for {', '.join(checked.outputs)}")
    formula = escape(project.formula).replace("\n", "<br>")
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style></head><body>
<h1>{title}</h1>
{f"<p>Goal: {formula}</p>" if formula else ""}
<p align="center"><img alt="The circuit" width="{width * scale:.0f}" height="{height * scale:.0f}"
src="data:image/png;base64,{base64.b64encode(picture).decode()}"></p>
<h2>Neurons</h2>
<p>A step neuron gives 1 when its weighted sum is at least its threshold τ, and otherwise 0.</p>
{_neurons(project)}
<h2>Truth table</h2>
<p>{escape(checked.verdict() or "No goal was set to check it against.")}</p>
{_truth_table(checked)}
</body></html>
"""


def _neurons(project: Project) -> str:
    network = project.network
    ids = [i for group in generations(network)[1:] for i in group]
    rows = [_row("th", ["Neuron", "Weighted sum", "Threshold τ", "Computes"], "left")]
    for i in ids[:MOST_NEURONS]:
        weights, threshold = neuron_numbers(network, i)
        total = weighted_sum([(network.name(source), weight) for source, weight in weights.items()])
        caption = describe_neuron(network, i) or network.neuron(i).activation
        cells = [network.name(i), total, short_number(threshold, 6), caption]
        rows.append(_row("td", cells, "left"))
    more = f"<p>And {count(len(ids) - MOST_NEURONS, 'more neuron')}.</p>" if len(ids) > MOST_NEURONS else ""
    return _table(rows) + more


def _truth_table(checked: Check) -> str:
    """In blocks side by side. Of a long table, the wrong rows and the first ones."""
    tabulation, goal, patterns = checked.tabulation, checked.goal, truth.patterns(len(checked.inputs))
    assert tabulation is not None
    is_wrong = np.isin(np.arange(len(patterns)), checked.wrong_rows)
    shown = np.sort(np.argsort(~is_wrong, kind="stable")[:MOST_ROWS])
    titles = [*checked.inputs, *tabulation.outputs]
    titles += [*(f"goal {name}" for name in goal.outputs), ""] if goal else []
    rows = []
    for row in shown.tolist():
        cells = [str(bit) for bit in patterns[row]]
        cells += [tabulation.spell(checked.rows[row], output) for output in range(len(tabulation.outputs))]
        if goal:
            cells += [*(GOAL_MARKS[value] for value in goal.values[row].tolist()), checked.mark(row)]
        rows.append(_row('td class="wrong"' if is_wrong[row] else "td", cells))
    block_width = sum(18 + 8 * max(len(title), 1) for title in titles)
    blocks = max(1, min(PAGE_WIDTH // block_width, len(rows) // 8))
    size = math.ceil(len(rows) / 2 ** int(math.log2(blocks)))
    tables = (
        _table([_row("th", titles), *rows[start : start + size]]) for start in range(0, len(rows), size)
    )
    part = f"<p>Of {len(patterns):,} rows, {len(shown)} are shown: any wrong ones, and the first.</p>"
    side_by_side = "".join(f'<td valign="top" style="padding-right: 12px">{table}</td>' for table in tables)
    return f"<table><tr>{side_by_side}</tr></table>{part if len(shown) < len(patterns) else ''}"


def _table(rows: list[str]) -> str:
    return '<table class="lined" cellspacing="0">\n' + "\n".join(rows) + "\n</table>"


def _row(tag: str, cells: Iterable[str], align: str = "center") -> str:
    return "<tr>" + "".join(f'<{tag} align="{align}">{escape(cell)}</{tag[:2]}>' for cell in cells) + "</tr>"
