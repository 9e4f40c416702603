"""Signs that the held-out rows are no fair sample of new rows, so that their score is too good."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.compute.passes import evaluate
from neuroloom.engine.data import profiling
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import Term
from neuroloom.engine.data.splits import DUPLICATES, group_codes, is_time_like
from neuroloom.engine.data.table import Column
from neuroloom.engine.evaluation.results import Results, cached_for_dataset
from neuroloom.engine.model.metrics import Score
from neuroloom.engine.model.model import Model, encode_examples, one_hot_targets, true_values

MIN_ROWS, MIN_GROUPS, MIN_TIMES = 40, 8, 10
CELLS = 4_000_000
"""Rows × inputs that a check looks at."""
TIME_NAME = re.compile(r"(unix|epoch)?[ _]?(date[ _]?time|time[ _]?(stamp|step)?|date|day|week|period)", re.I)
LIKE_ERRORS, LIKE_WITHOUT_TREND = 0.25, 0.5
SHARED_ANSWER, SAME_ANSWER = 0.5, 0.85
LOST_WITHOUT_MATES = 0.25
MANY_DUPLICATES, SOME_DUPLICATES, DUPLICATES_GAIN = 0.4, 0.05, 0.05


class ScoreWarning(NamedTuple):
    summary: str
    """A few words that follow "but"."""
    text: str
    fix: str = ""
    """The title of the one-click fix, if there is one."""
    changes: Mapping[str, object] = {}
    """The options of `train` with which the fix trains again from new weights: settings, or `ignore`."""


def leakage_warnings(results: Results) -> list[ScoreWarning]:
    dataset, model, held = results.dataset, results.model, results.held_out
    if held is None or dataset.is_goal or len(dataset.non_test_rows()) < MIN_ROWS:
        return []
    by_twins = list(_by_twins(results, held))
    if dataset.split_kind == "file":
        return _by_test_table(model, dataset, bool(by_twins)) or by_twins
    if dataset.split_kind != "random":
        return by_twins
    return _by_time(model, dataset) + (
        cached_for_dataset(_by_group, model, dataset, bool(by_twins)) or by_twins
    )


def _by_test_table(model: Model, dataset: Dataset, has_twins: bool) -> list[ScoreWarning]:
    """No rule deals its rows out, so they may break the one that the others follow."""
    tested, name = dataset.parts == Subset.TEST, dataset.test_table
    if dataset.group and dataset.group != DUPLICATES:
        groups = group_codes(dataset.table.column(dataset.group))
        overlap = np.isin(groups[tested], groups[dataset.non_test_rows()])
        flaw, fresh = f"share their “{dataset.group}” with", f"a new “{dataset.group}”"
    elif dataset.time:
        times = dataset.table.column(dataset.time).values
        overlap = times[tested] < times[dataset.non_test_rows()].max()
        flaw, fresh = f"come earlier by “{dataset.time}” than some of", "later rows"
    else:
        doubts = cached_for_dataset(_by_group, model, dataset, has_twins)
        return [ScoreWarning(f"{name} is too like the training rows", doubt.text) for doubt in doubts]
    text = (
        f"{overlap.sum():,} of the {len(overlap):,} rows of {name} {flaw} the rows that were learned from. "
        f"Expect a lower score for {fresh}."
    )
    return [ScoreWarning(f"{name} overlaps the training rows", text)] if overlap.any() else []


def _split_by(column: Column, rule: str, text: str) -> ScoreWarning:
    name = f"“{column.name}”"
    return ScoreWarning(
        f"a split that ignores {name} flatters it", text, f"Split by {name}", {rule: column.name}
    )


def _likeness(values: Floats, pairs: Bools | slice = slice(None)) -> float:
    """How alike each row of [rows, n] is to the next: 0 for no more than any two are, and 1 for equal."""
    steps, variance = np.diff(values, axis=0)[pairs], values.var(axis=0).sum()
    return float(1 - (steps**2).sum(axis=1).mean() / (2 * variance)) if variance > 0 else 0.0


def ideal_predictions(model: Model, actual: Sequence[Floats]) -> list[Floats]:
    """Returns the `one_hot_targets` of each head."""
    return [one_hot_targets(head.target, truth) for head, truth in zip(model.heads, actual, strict=True)]


def _tamed(model: Model, heads: Sequence[Floats]) -> Floats:
    """The heads side by side, with numbers on one scale, and no few wild ones deciding."""
    values = np.nan_to_num(np.hstack(heads))
    if model.is_classifier:
        return values
    return profiling.z_scores(np.clip(values, *np.quantile(values, [0.01, 0.99], axis=0)))


def _by_time(model: Model, dataset: Dataset) -> list[ScoreWarning]:
    for column in dataset.table.columns:
        is_time = column.type == "date" or (TIME_NAME.fullmatch(column.name) and is_time_like(column))
        if is_time and column.name not in dataset.targets and _errs_alike(model, dataset, column):
            text = (
                f"Rows that are neighbours in “{column.name}” have like errors, and a random split puts "
                "them on both sides. Expect a lower score on later rows."
            )
            return [_split_by(column, "time", text)]
    return []


def _errs_alike(model: Model, dataset: Dataset, column: Column) -> bool:
    rows = np.flatnonzero((dataset.parts != Subset.UNUSED) & ~column.missing)
    times = len(np.unique(column.values[rows]))
    if len(rows) < MIN_ROWS or times < MIN_TIMES:
        return False
    # In a table that is in order of time, so are the hours of one day. Another may be sorted by the answer.
    if np.count_nonzero(np.diff(column.values[rows])) > 1.1 * times:
        rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(column.values[rows], kind="stable")]
    if len(rows) * len(model.features) > CELLS:  # In short runs, so that neighbours stay together.
        rows = rows[np.arange(len(rows)) // 8 % math.ceil(len(rows) * len(model.features) / CELLS) == 0]
    wanted, chance = ideal_predictions(model, true_values(model, dataset, rows)), 4 / math.sqrt(len(rows))

    def likeness() -> float:
        outputs = evaluate(model.schedule, model.parameters, inputs)
        errors = [aim - head.decode(outputs) for aim, head in zip(wanted, model.heads, strict=True)]
        return _likeness(_tamed(model, errors))

    with np.errstate(all="ignore"):
        inputs = model.encode(model.select_columns(dataset.table, rows))
        if likeness() > max(LIKE_ERRORS, chance):
            return True
        # A network can hide a drift by learning it from the date, which is of no use for later dates.
        trend = [n for n, feature in enumerate(model.features) if feature.terms == (Term(column.name),)]
        inputs[:, trend] = inputs[:, trend].mean(axis=0)
        return bool(trend) and likeness() > max(LIKE_WITHOUT_TREND, chance)


def _by_group(model: Model, dataset: Dataset, has_twins: bool) -> list[ScoreWarning]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(dataset.parts != Subset.UNUSED))
    sample = rows[: int(np.clip(CELLS // len(dataset.table.columns), 2000, 100_000))]
    answers = _tamed(model, ideal_predictions(model, true_values(model, dataset, sample)))
    suspects = []
    for column in dataset.table.columns:
        # Every number of a duplicated row comes in a group.
        if column.name in dataset.targets or (
            has_twins and column.is_numeric and column.name in model.sources
        ):
            continue
        shared, is_name = _sharing(replace(column, values=column.values[sample]), answers)
        if shared >= SHARED_ANSWER:
            # A patient's height may mark the same groups as the patient's number, which is the one to name.
            is_whole = column.type != "date" and not (column.values[sample] % 1 > 0).any()
            rank = (
                round(shared, 1),
                is_name,
                column.name not in dataset.inputs,
                not column.is_numeric,
                is_whole,
            )
            suspects.append((rank, shared >= SAME_ANSWER and is_name, column))
    for _, is_plain, column in sorted(suspects, key=lambda one: one[0], reverse=True)[:3]:
        groups = group_codes(column)
        held = dataset.test_table_mask if dataset.test_table else dataset.parts > Subset.TRAINING
        mates = np.isin(groups[held], groups[dataset.parts == Subset.TRAINING]).mean()
        if mates >= 0.5 and (
            is_plain or _lost_without_mates(model, dataset, rows, groups) > LOST_WITHOUT_MATES
        ):
            text = (
                f"Rows with the same “{column.name}” share their answer, and {mates:.0%} of the held-out "
                f"rows have such a row in training. Expect a lower score for a new “{column.name}”."
            )
            return [_split_by(column, "group", text)]
    return []


def _sharing(column: Column, answers: Floats) -> tuple[float, bool]:
    """How alike the answers within the column's groups are, and whether its values are mere names."""
    order = np.flatnonzero(~column.missing)
    order = order[np.argsort(column.values[order], kind="stable")]
    same = np.diff(column.values[order]) == 0
    sizes = np.diff(np.flatnonzero(np.r_[True, ~same, True]))
    if same.sum() < MIN_ROWS / 2 or (sizes > 1).sum() < MIN_GROUPS or sizes.max() > len(order) / 4:
        return 0.0, False
    shared = _likeness(answers[order], same)
    # An amount's next value has a like answer too. A few classes are a cause rather than a list of names.
    is_amount = column.is_numeric and _likeness(answers[order], ~same) > shared / 2
    return shared, not is_amount and len(sizes) >= 2 * MIN_GROUPS + 4


def _lost_without_mates(model: Model, dataset: Dataset, rows: Ints, groups: Ints) -> float:
    """The share of the answers' variance that nearest rows explain only when of a row's own group."""
    turns = np.random.default_rng(0).permutation(groups.max() + 1)[groups[rows]]
    order = np.argsort(turns, kind="stable")
    # Many groups, each with several rows.
    place = np.arange(len(rows)) - np.searchsorted(turns[order], turns[order])
    rows = rows[order[place < 20][: profiling.MAX_NEIGHBOUR_ROWS]]
    answers = _tamed(model, ideal_predictions(model, true_values(model, dataset, rows)))
    with np.errstate(all="ignore"):
        distances = profiling.pairwise_distances(encode_examples(model, dataset, rows).inputs)

    def error(apart: Floats) -> float:
        return float(
            ((answers - answers[np.argpartition(apart, 2)[:, :3]].mean(axis=1)) ** 2).mean(axis=0).sum()
        )

    lost = error(np.where(groups[rows, None] == groups[rows], np.inf, distances)) - error(distances)
    return lost / (float(answers.var(axis=0).sum()) or 1)


def find_duplicates(columns: Sequence[Floats | Ints], known: Bools, asked: Ints) -> tuple[Bools, float, bool]:
    """Which `asked` rows have a twin among the `known`; the share of them that chance does not explain;
    and whether the columns are so fine or so many that rows seldom agree by nature."""

    def found(cells: Sequence[Floats | Ints]) -> Bools:
        marks = profiling.row_hashes(cells)
        return np.isin(marks[asked], marks[known])

    real, draws = found(columns), np.random.default_rng(0)
    if real.mean() < SOME_DUPLICATES:
        return real, 0.0, False
    by_chance = found([draws.permutation(values) for values in columns])
    sizes = [len(np.unique(values[:5000])) for values in columns]
    is_fine = max(sizes) >= 30 or np.log2(sizes).sum() >= 40
    return real, float(real.mean() - by_chance.mean()), is_fine


def _held_twins(model: Model, dataset: Dataset) -> tuple[Bools, float, bool]:
    cells = model.select_columns(dataset.table)
    held = np.concatenate([dataset.rows(Subset.VALIDATION), dataset.rows(Subset.TEST)])
    return find_duplicates(list(cells.values()), dataset.parts == Subset.TRAINING, held)


def _by_twins(results: Results, held: Score) -> Iterator[ScoreWarning]:
    found, excess, is_fine = cached_for_dataset(_held_twins, results.model, results.dataset)
    if excess < SOME_DUPLICATES or found.sum() < 5:
        return
    whole, others = held, held.take(~found) if (~found).sum() >= MIN_ROWS / 2 else None
    gains = False
    if others is not None and whole.value is not None and others.value is not None:
        luck = 3 * held.standard_error(whole.value) * math.sqrt(found.sum() / len(others.rows))
        gains = whole.value - others.value > max(DUPLICATES_GAIN, luck)
    if gains or (excess >= MANY_DUPLICATES and is_fine):
        text = (
            f"{found.sum():,} of the {len(found):,} held-out rows have twins in training, duplicates with "
            "the same inputs, so they test memory."
        ) + (f" The others score {others}." if gains else "")
        doubt = ScoreWarning("twin rows flatter it", text)
        can_fix = results.dataset.split_kind == "random"
        yield doubt._replace(fix="Keep twins together", changes={"group": DUPLICATES}) if can_fix else doubt
