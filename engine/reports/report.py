"""The report on a trained model, as sections in the HTML subset that Qt draws, and as one HTML file."""

import html
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from neuroloom.engine.data.dataset import HELPER_COLUMNS, Dataset, Subset
from neuroloom.engine.data.splits import describe_split
from neuroloom.engine.data.synthetic import FormulaParams, ToyParams
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.diagnostics import (
    Verdict,
    all_warnings,
    describe_linear_baseline,
    diagnose,
    overfitting_epoch,
)
from neuroloom.engine.evaluation.results import Results, class_curves, evaluate_model
from neuroloom.engine.evaluation.scoring import training_dataset
from neuroloom.engine.formatting import format_count, format_number, printable, quoted
from neuroloom.engine.inspection.explanations import N_REPEATS, EffectGrid, importance_title
from neuroloom.engine.io import missing
from neuroloom.engine.model import metrics
from neuroloom.engine.model.equation import linear_equations
from neuroloom.engine.model.predictions import missing_value_warnings
from neuroloom.engine.project.editing.cells import EDITED_NOTE
from neuroloom.engine.project.project import Project
from neuroloom.engine.reports.charts import (
    SvgCanvas,
    draw_curves,
    draw_effects,
    draw_importance,
    draw_residuals,
)
from neuroloom.engine.reports.colours import LIGHT
from neuroloom.engine.reports.command import repeat_command
from neuroloom.engine.reports.network_svg import network_svg

WIDTH = 680
MAX_NAMES, MAX_BARS, MAX_EFFECTS, MAX_TARGETS, MAX_MATRIX_CLASSES = 40, 20, 15, 4, 12
STYLE = f"""
h1 {{ font-size: 24px; font-weight: 600; margin: 0 0 4px; }}
h2 {{ font-size: 17px; font-weight: 600; margin: 22px 0 6px; color: {LIGHT.accent}; }}
p {{ margin: 4px 0 8px; }}
ul {{ margin: 4px 0 8px; }}
table {{ border-collapse: collapse; margin: 4px 0 8px; }}
td, th {{ padding: 3px 8px; border-bottom: 1px solid {LIGHT.border}; }}
th {{ font-weight: 600; color: {LIGHT.muted}; }}
.muted {{ color: {LIGHT.muted}; }}
.good {{ color: {LIGHT.good}; font-weight: 600; }}
.doubt {{ color: {LIGHT.warning}; font-weight: 600; }}
.box {{ padding: 10px 14px; border-bottom: none; background-color: {LIGHT.window}; }}
.warn {{ padding: 6px 14px; border-bottom: none; background-color: {LIGHT.warning_soft}; }}
.big {{ font-size: 22px; font-weight: 600; }}
code {{ font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; font-size: 12px; }}
"""
GLOSSARY = {
    "accuracy": "Accuracy is the share of rows that are right.",
    "r2": "R² is 1 for perfect answers, and 0 for always answering the mean.",
    "auc": "One class is rare, so the score is AUC: the chance that a row of that class is ranked above "
    "another. Guessing gives 0.5, and perfect ranking 1.",
    "balanced_accuracy": "Some classes are rare, so the score is balanced accuracy: the share of each "
    "class’s rows that are right, averaged over the classes.",
}


class ReportSection(NamedTuple):
    kind: Literal["lead-in", "text", "svg"]
    """A lead-in stays on the page of what follows it."""
    markup: str
    description: str = ""


def report_title(project: Project) -> str:
    return f"Can {quoted(project.dataset.named_targets)} be predicted?"


def report_sections(project: Project) -> list[ReportSection]:
    data = training_dataset(project) if project.data is not None else None
    if data is None or data.is_goal:
        raise InputError("A report needs a model together with the table that it was trained on.")
    if not (project.weights_matter or project.training.has_started):
        raise InputError("A report needs a trained model, and these weights are still random.")
    results = evaluate_model(project.model(), data, project.settings.balance)
    verdict = diagnose(results, project.settings.balance, overfitting_epoch(project))
    return [
        *_summary(project, results, verdict),
        *_data(results),
        *_scores(results),
        *_errors(results, project.settings.balance),
        *_columns(results),
        *_network(project),
    ]


def _text(words: str) -> str:
    return html.escape(printable(words))


def _paragraph(words: str, style: str = "") -> str:
    return f'<p class="{style}">{_text(words)}</p>' if words else ""


def _heading(title: str, words: str = "") -> ReportSection:
    return ReportSection("lead-in", f"<h2>{_text(title)}</h2>{_paragraph(words)}")


def _boxes(cells: Iterable[str], style: str = "box", *, across: bool = False) -> ReportSection:
    inner = ("" if across else "</tr><tr>").join(f'<td class="{style}">{cell}</td>' for cell in cells)
    return ReportSection("text", f'<table width="100%"><tr>{inner}</tr></table>')


def _table(
    lines: Sequence[Sequence[str]], shade: Callable[[int, int], str] = lambda r, c: ""
) -> ReportSection:
    """The first line is the heading. `shade` gives a cell's colour, if it has one."""

    def cell(number: int, place: int) -> str:
        tag, colour = "td" if number else "th", shade(number, place)
        looks = f'align="{"right" if place else "left"}"' + (f' bgcolor="{colour}"' if colour else "")
        return f"<{tag} {looks}>{_text(lines[number][place])}</{tag}>"

    rows = ("".join(cell(number, place) for place in range(len(line))) for number, line in enumerate(lines))
    return ReportSection("text", f'<table width="100%"><tr>{"</tr><tr>".join(rows)}</tr></table>')


def _chart(description: str, draw: Callable[[SvgCanvas], object], height: int = 0) -> ReportSection:
    sheet = SvgCanvas(WIDTH, height)
    draw(sheet)
    return ReportSection("svg", sheet.svg(), description)


def _summary(project: Project, results: Results, verdict: Verdict) -> Iterator[ReportSection]:
    (part, outcome), data = max(results.subsets.items()), results.dataset
    source = f"From {format_count(len(results.model.sources), 'column')} of {data.table.name}, by a neural network."
    yield ReportSection("text", f"<h1>{_text(report_title(project))}</h1>{_paragraph(source, 'muted')}")
    said = _paragraph(verdict.text, "good" if verdict.kind == "good" else "doubt")
    yield ReportSection("text", _paragraph(_in_plain_words(results, part)) + said)
    trivial = "Always the commonest class" if outcome.model.is_classifier else "Always the mean"
    rivals = {"This model": results.subsets, "A linear model": results.linear, trivial: results.baselines}
    measure = results.metric
    cards = (
        f'<span class="big">{measure.format_value(each[part].metric_value(measure))}</span> {measure.title}<br>{name}'
        for name, each in rivals.items()
        if each
    )
    yield _boxes(cards, across=True)
    yield ReportSection(
        "text", _paragraph(f"{GLOSSARY[measure.key]} {describe_linear_baseline(results)}", "muted")
    )
    if warnings := all_warnings(project, verdict):
        yield _heading("Warnings")
        yield from (_boxes([_text(warning)], "warn") for warning in warnings)


def _in_plain_words(results: Results, part: Subset) -> str:
    outcome, baseline = results.subsets[part], results.baselines[part]
    kind = "that it learned from" if part == Subset.TRAINING else "that were kept from its training"
    start = f"Of {format_count(len(outcome.rows), 'row')} {kind}"
    if outcome.model.is_classifier:
        words = f"{start}, it gets {outcome.correct:,} right."
        rare = [s for s in outcome.class_scores(0) if s.name == metrics.rare_class(results.dataset)]
        if rare and rare[0].rows:
            name, rows, precision, recall = rare[0]
            words += (
                f" It finds {round((recall or 0) * rows):,} of the {format_count(rows, 'row')} of “{name}”"
            )
            words += "." if precision is None else f", and is right {precision:.0%} of the times it says so."
        return words
    own, trivial = (score.metric_value(metrics.METRICS["mae"], 0) for score in (outcome, baseline))
    if own is None or trivial is None:
        return ""
    return (
        f"{start}, its “{outcome.model.heads[0].target.name}” is off by {format_number(own)} on average. "
        f"Always answering the mean is off by {format_number(trivial)}."
    )


def _data(results: Results) -> Iterator[ReportSection]:
    data, used = results.dataset, list(results.model.sources)
    size = f"{data.table.name} has {format_count(int((~data.test_table_mask).sum()), 'row')}."
    yield _heading("The data", f"{size} The model reads {quoted(used, MAX_NAMES)}.")
    reasons: dict[str, list[str]] = {}
    for column in data.table.columns:
        is_added = column.left_out in HELPER_COLUMNS
        if not is_added and column.name not in (*used, *data.named_targets):
            reason = "the rows are split by it" if column.name == data.group else column.left_out
            reasons.setdefault(reason or "not chosen as an input", []).append(column.name)
    notes = [f"Left out {quoted(names, MAX_NAMES)}: {reason}." for reason, names in reasons.items()]
    notes += [*data.notes(), *missing_value_warnings(results.model, data.table), *_table_notes(data, used)]
    items = "".join(f"<li>{_text(note)}</li>" for note in notes)
    yield ReportSection("text", f"<ul>{items}</ul>" if notes else _paragraph("No column was left out."))
    jobs = {
        Subset.TRAINING: "train the model",
        Subset.VALIDATION: "check it along the way",
        Subset.TEST: "test it",
    }
    shares = ", ".join(
        f"{format_count(len(one.rows), 'row')} {jobs[part]}" for part, one in results.subsets.items()
    )
    yield _heading("How the rows were split")
    yield ReportSection("text", _paragraph(f"{describe_split(data)} {shares}."))


def _table_notes(data: Dataset, used: Sequence[str]) -> Iterator[str]:
    """What a reader must know of the table's origin. Its own notes quote the file, so they stay out."""
    table = data.table
    if FormulaParams.from_table(table) or ToyParams.from_table(table):
        yield "The rows were generated, not measured."
    if EDITED_NOTE in table.notes:
        yield EDITED_NOTE
    if table.options.header is not None:
        columns = [table.column(name) for name in (*used, *data.named_targets)]
        yield from (
            missing.describe_sentinels(name, values)
            for name, values in missing.find_sentinels(columns).items()
        )
        yield "Any lines that were skipped in reading the file are not counted here."


def _scores(results: Results) -> Iterator[ReportSection]:
    words = "The last column counts: the model was fitted to the others." if results.held_out else ""
    yield _heading("Scores", words)
    yield _table(results.table, lambda number, place: LIGHT.accent_soft if number == 1 else "")


def _errors(results: Results, balanced: bool) -> Iterator[ReportSection]:
    part, outcome = max(results.subsets.items())
    for head, target in enumerate(one.target for one in outcome.model.heads[:MAX_TARGETS]):
        rows = f"the {part.name.lower()} rows of “{target.name}”"
        if not target.classes:
            words = f"Residuals on {rows}. Each dot is a row; the nearer the dashed line, the better."
            yield _heading("Where it goes wrong", words)
            yield _chart("Residuals", partial(draw_residuals, outcome=outcome, head=head), 240)
            continue
        yield from _confusion(outcome, head, rows)
        threshold = target.cutoff
        sought = metrics.positive_class(results.dataset, target.classes)
        if len(target.classes) == 2 and (curves := class_curves(outcome, head, sought)):
            words = (
                f"It answers “{target.classes[1]}” from a probability of {threshold:g} on, which the large "
                f"dots mark. The curves are those of “{target.classes[sought]}”. The first two show what "
                "other thresholds would give. The third shows whether its probabilities come true, as they "
                "do on the dashes."
            )
            if balanced:
                words += " Here they are meant to be too high for a rare class, since classes were balanced."
            yield ReportSection("lead-in", _paragraph(words))
            yield _chart(
                "ROC, precision–recall and calibration",
                partial(draw_curves, curves=curves, threshold=threshold if sought else 1 - threshold),
                200,
            )


def _confusion(outcome: metrics.Score, head: int, rows: str) -> Iterator[ReportSection]:
    counts, scores = outcome.confusion_matrix(head), outcome.class_scores(head)
    words = "Recall is how much of a class is found, and precision how often that answer is right."
    shares = [["–" if one is None else f"{one:.1%}" for one in (s.recall, s.precision)] for s in scores]
    if len(scores) > MAX_MATRIX_CLASSES:
        yield _heading("Where it goes wrong", f"The confusion of classes on {rows}. {words}")
        others = counts - np.diag(counts.diagonal())
        taken = [f"{scores[one.argmax()].name} ({one.max():,})" if one.any() else "" for one in others]
        lines = [[s.name, f"{s.rows:,}", taken[n], *shares[n]] for n, s in enumerate(scores)]
        yield _table([["Class", "Rows", "Most often taken for", "Recall", "Precision"], *lines])
        return

    def shade(number: int, place: int) -> str:
        if not (number and 0 < place <= len(scores) and counts[number - 1, place - 1]):
            return ""
        return LIGHT.ramp[3] if number == place else LIGHT.ramp[1]

    yield _heading("Where it goes wrong", f"The confusion matrix on {rows}. {words}")
    lines = [
        [s.name, *(f"{n:,}" for n in counts[number]), *shares[number]] for number, s in enumerate(scores)
    ]
    yield _table([["Actual ↓  Predicted →", *(s.name for s in scores), "Recall", "Precision"], *lines], shade)


def _columns(results: Results) -> Iterator[ReportSection]:
    model, ranked = results.model, list(results.importances)
    words = (
        f"Importance: the longer the bar, the more the model relies on the column. "
        f"{importance_title(model)}, ± the deviation over {N_REPEATS} shuffles. It is measured on rows that "
        "were not held back for the test, so a model that overfits can rely on noise."
    )
    cut = f" The first {MAX_BARS} of {len(ranked):,} columns are shown." if len(ranked) > MAX_BARS else ""
    yield _heading("Which columns matter", words + cut)
    leading = {name: results.importances[name] for name in ranked[:MAX_BARS]}
    yield _chart("Importance of each column", partial(draw_importance, importances=leading))
    profile = EffectGrid(model, results.dataset)
    for head, target in enumerate(one.target for one in model.heads[:MAX_TARGETS]):
        what = f"“{target.name}”"
        if target.classes:
            which = f"“{target.classes[1]}”" if len(target.classes) == 2 else "each class"
            what = f"the probability of {which} in {what}"
        words = (
            f"Effects on {what} as one column varies, with the others held at their usual values. "
            "They show what the model has learned, which need not be cause and effect."
        )
        effects = profile.effects(model, {}, head, ranked[:MAX_EFFECTS])
        yield _heading("What each column does", words)
        height = 130 * -(-len(effects) // 5)
        yield _chart("Effect of each column", partial(draw_effects, effects=effects, target=target), height)


def _network(project: Project) -> Iterator[ReportSection]:
    model = project.model()
    sizes = "-".join(map(str, model.schedule.layer_sizes))
    weights = format_count(project.network.edge_count, "weight")
    words = f"Its layers are {sizes}, with {weights}. Blue weights are positive, and orange ones negative."
    if project.settings.balance and model.is_classifier:
        words += " The classes counted equally in training."
    yield _heading("The network", words)
    yield ReportSection("svg", network_svg(project), "The network")
    yield from (_boxes([f"<code>{_text(equation)}</code>"]) for equation in linear_equations(model))
    remark, command = repeat_command(project)
    yield _heading("To repeat the run", remark)
    yield _boxes([f"<code>{html.escape(command, quote=False)}</code>"])


PAGE_STYLE = f"""
body {{ font: 14px/1.5 system-ui, sans-serif; color: {LIGHT.text}; background: {LIGHT.surface};
  max-width: {WIDTH}px; margin: 32px auto; padding: 0 16px; overflow-wrap: break-word; }}
section {{ overflow-x: auto; break-inside: avoid; }}
section.lead-in {{ break-after: avoid; }}
svg {{ display: block; margin: 6px auto; max-width: 100%; max-height: 520px; height: auto; }}
code {{ white-space: pre-wrap; overflow-wrap: anywhere; user-select: all; }}
"""


def write(project: Project, path: Path) -> None:
    body = "\n".join(map(_section, report_sections(project)))
    head = (
        '<meta charset="utf-8">\n<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(report_title(project))}</title>\n<style>{STYLE}{PAGE_STYLE}</style>"
    )
    page = f'<!DOCTYPE html>\n<html lang="en">\n<head>\n{head}\n</head>\n<body>\n{body}\n</body>\n</html>\n'
    path.write_text(page, encoding="utf-8", errors="replace")


def _section(block: ReportSection) -> str:
    named = f' role="img" aria-label="{block.description}"' if block.description else ""
    return f'<section class="{block.kind}"{named}>{block.markup}</section>'
