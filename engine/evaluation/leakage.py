"""Leakage checks: signs that the held-out rows are no fair sample of new rows, and score too well."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.data import profiling
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import Term
from neuroloom.engine.data.splits import DUPLICATES, group_codes, is_time_like
from neuroloom.engine.data.table import Column
from neuroloom.engine.evaluation.results import Results, cached_for_dataset
from neuroloom.engine.model.metrics import Score
from neuroloom.engine.model.model import Model, encode_examples, one_hot_targets, true_values

MIN_ROWS, MIN_GROUPS, MIN_TIMES = 40, 8, 10
MAX_CELLS = 4_000_000
"""Rows × inputs that a check looks at."""
TIME_NAME = re.compile(r"(unix|epoch)?[ _]?(date[ _]?time|time[ _]?(stamp|step)?|date|day|week|period)", re.I)
MIN_AUTOCORRELATION, MIN_WITHOUT_TREND = 0.25, 0.5
MIN_INTRACLASS, HIGH_INTRACLASS = 0.5, 0.85
MIN_GROUP_RELIANCE = 0.25
MANY_DUPLICATES, SOME_DUPLICATES, DUPLICATES_GAIN = 0.4, 0.05, 0.05


class ScoreWarning(NamedTuple):
    """A reason to distrust a score, with its fix if there is one."""

    summary: str
    """A few words that follow "but"."""
    text: str
    fix: str = ""
    """The title of the one-click fix, if there is one."""
    changes: Mapping[str, object] = {}
    """The options of `train` with which the fix trains again from new weights: settings, or `ignore`."""


def leakage_warnings(results: Results) -> list[ScoreWarning]:
    """Returns the warnings about times, groups and duplicates that the split lets through."""
    dataset, model, held = results.dataset, results.model, results.held_out
    if held is None or dataset.is_goal or len(dataset.non_test_rows()) < MIN_ROWS:
        return []
    duplicates = list(_duplicate_warnings(results, held))
    if dataset.split_kind == "file":
        return _test_table_warnings(model, dataset, bool(duplicates)) or duplicates
    if dataset.split_kind != "random":
        return duplicates
    return _time_warnings(model, dataset) + (
        cached_for_dataset(_group_warnings, model, dataset, bool(duplicates)) or duplicates
    )


def _test_table_warnings(model: Model, dataset: Dataset, has_duplicates: bool) -> list[ScoreWarning]:
    """Checks a separate test table. It was not split by the group or time, so it may overlap the rest."""
    tested, name = dataset.subsets == Subset.TEST, dataset.test_table
    if dataset.group and dataset.group != DUPLICATES:
        groups = group_codes(dataset.table.column(dataset.group))
        overlap = np.isin(groups[tested], groups[dataset.non_test_rows()])
        flaw, fresh = f"share their “{dataset.group}” with", f"a new “{dataset.group}”"
    elif dataset.time:
        times = dataset.table.column(dataset.time).values
        overlap = times[tested] < times[dataset.non_test_rows()].max()
        flaw, fresh = f"come earlier by “{dataset.time}” than some of", "later rows"
    else:
        warnings = cached_for_dataset(_group_warnings, model, dataset, has_duplicates)
        return [ScoreWarning(f"{name} is too like the training rows", warning.text) for warning in warnings]
    text = (
        f"{overlap.sum():,} of the {len(overlap):,} rows of {name} {flaw} the rows that were learned from. "
        f"Expect a lower score for {fresh}."
    )
    return [ScoreWarning(f"{name} overlaps the training rows", text)] if overlap.any() else []


def _split_warning(column: Column, rule: str, text: str) -> ScoreWarning:
    """Returns a warning whose fix is to split by a column. `rule` is "time" or "group"."""
    name = f"“{column.name}”"
    return ScoreWarning(
        f"a split that ignores {name} flatters it", text, f"Split by {name}", {rule: column.name}
    )


def _autocorrelation(values: Floats, pairs: Bools | slice = slice(None)) -> float:
    """Returns how alike each row of [rows, n] is to the next: 0 for no more than any two, and 1 for equal.

    It is 1 minus half of von Neumann's ratio, over the chosen pairs of neighbours.
    """
    steps, variance = np.diff(values, axis=0)[pairs], values.var(axis=0).sum()
    return float(1 - (steps**2).sum(axis=1).mean() / (2 * variance)) if variance > 0 else 0.0


def ideal_predictions(model: Model, actual: Sequence[Floats]) -> list[Floats]:
    """Returns the `one_hot_targets` of each head."""
    return [one_hot_targets(head.target, truth) for head, truth in zip(model.heads, actual, strict=True)]


def _winsorised(model: Model, heads: Sequence[Floats]) -> Floats:
    """Stacks the heads side by side. Numbers are clipped and standardised, so that outliers do not decide."""
    values = np.nan_to_num(np.hstack(heads))
    if model.is_classifier:
        return values
    return profiling.z_scores(np.clip(values, *np.quantile(values, [0.01, 0.99], axis=0)))


def _time_warnings(model: Model, dataset: Dataset) -> list[ScoreWarning]:
    """Warns of the first time column along which the model's errors are autocorrelated."""
    for column in dataset.table.columns:
        is_time = column.type == "date" or (TIME_NAME.fullmatch(column.name) and is_time_like(column))
        is_target = column.name in dataset.targets
        if is_time and not is_target and _has_autocorrelated_errors(model, dataset, column):
            text = (
                f"Rows that are neighbours in “{column.name}” have like errors, and a random split puts "
                "them on both sides. Expect a lower score on later rows."
            )
            return [_split_warning(column, "time", text)]
    return []


def _has_autocorrelated_errors(model: Model, dataset: Dataset, column: Column) -> bool:
    rows = np.flatnonzero((dataset.subsets != Subset.UNUSED) & ~column.missing)
    times = len(np.unique(column.values[rows]))
    if len(rows) < MIN_ROWS or times < MIN_TIMES:
        return False
    # In a table that is in order of time, so are the hours of one day. Another may be sorted by the answer.
    if np.count_nonzero(np.diff(column.values[rows])) > 1.1 * times:
        rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(column.values[rows], kind="stable")]
    if len(rows) * len(model.features) > MAX_CELLS:  # In short runs, so that neighbours stay together.
        rows = rows[np.arange(len(rows)) // 8 % math.ceil(len(rows) * len(model.features) / MAX_CELLS) == 0]
    ideal, chance = ideal_predictions(model, true_values(model, dataset, rows)), 4 / math.sqrt(len(rows))

    def autocorrelation() -> float:
        errors = [truth - values for truth, values in zip(ideal, model.predict_encoded(inputs), strict=True)]
        return _autocorrelation(_winsorised(model, errors))

    with np.errstate(all="ignore"):
        inputs = model.encode(model.select_columns(dataset.table, rows))
        if autocorrelation() > max(MIN_AUTOCORRELATION, chance):
            return True
        # A network can hide a trend by learning it from the date, which is of no use for later dates.
        trend = [n for n, feature in enumerate(model.features) if feature.terms == (Term(column.name),)]
        inputs[:, trend] = inputs[:, trend].mean(axis=0)
        return bool(trend) and autocorrelation() > max(MIN_WITHOUT_TREND, chance)


def _group_warnings(model: Model, dataset: Dataset, has_duplicates: bool) -> list[ScoreWarning]:
    """Warns of a column whose groups share their target and lie on both sides of the split."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(dataset.subsets != Subset.UNUSED))
    sample = rows[: int(np.clip(MAX_CELLS // len(dataset.table.columns), 2000, 100_000))]
    answers = _winsorised(model, ideal_predictions(model, true_values(model, dataset, sample)))
    suspects = []
    for column in dataset.table.columns:
        # Every number of a duplicated row comes in a group.
        if column.name in dataset.targets or (
            has_duplicates and column.is_numeric and column.name in model.sources
        ):
            continue
        sampled = replace(column, values=column.values[sample])
        correlation, is_identifier = _intraclass_correlation(sampled, answers)
        if correlation >= MIN_INTRACLASS:
            # A patient's height may mark the same groups as the patient's number, which is the one to name.
            is_whole = column.type != "date" and not (sampled.values % 1 > 0).any()
            is_unused = column.name not in dataset.inputs
            rank = round(correlation, 1), is_identifier, is_unused, not column.is_numeric, is_whole
            suspects.append((rank, correlation >= HIGH_INTRACLASS and is_identifier, column))
    for _, is_obvious, column in sorted(suspects, key=lambda suspect: suspect[0], reverse=True)[:3]:
        groups = group_codes(column)
        held = dataset.test_table_mask if dataset.test_table else dataset.subsets > Subset.TRAINING
        overlap = np.isin(groups[held], groups[dataset.subsets == Subset.TRAINING]).mean()
        if overlap >= 0.5 and (
            is_obvious or _loss_without_own_group(model, dataset, rows, groups) > MIN_GROUP_RELIANCE
        ):
            text = (
                f"Rows with the same “{column.name}” share their answer, and {overlap:.0%} of the held-out "
                f"rows have such a row in training. Expect a lower score for a new “{column.name}”."
            )
            return [_split_warning(column, "group", text)]
    return []


def _intraclass_correlation(column: Column, answers: Floats) -> tuple[float, bool]:
    """Returns how alike the targets are within the column's groups, and whether it is an identifier."""
    order = np.flatnonzero(~column.missing)
    order = order[np.argsort(column.values[order], kind="stable")]
    same = np.diff(column.values[order]) == 0
    sizes = np.diff(np.flatnonzero(np.r_[True, ~same, True]))
    if same.sum() < MIN_ROWS / 2 or (sizes > 1).sum() < MIN_GROUPS or sizes.max() > len(order) / 4:
        return 0.0, False
    correlation = _autocorrelation(answers[order], same)
    # An amount's next value has a similar target too. A few classes are a cause rather than a list of names.
    is_amount = column.is_numeric and _autocorrelation(answers[order], ~same) > correlation / 2
    return correlation, not is_amount and len(sizes) >= 2 * MIN_GROUPS + 4


def _loss_without_own_group(model: Model, dataset: Dataset, rows: Ints, groups: Ints) -> float:
    """Returns the share of the targets' variance that nearest neighbours explain only from the same group."""
    shuffled = np.random.default_rng(0).permutation(groups.max() + 1)[groups[rows]]
    order = np.argsort(shuffled, kind="stable")
    # Many groups, each with several rows.
    rank = np.arange(len(rows)) - np.searchsorted(shuffled[order], shuffled[order])
    rows = rows[order[rank < 20][: profiling.MAX_NEIGHBOUR_ROWS]]
    answers = _winsorised(model, ideal_predictions(model, true_values(model, dataset, rows)))
    with np.errstate(all="ignore"):
        distances = profiling.pairwise_distances(encode_examples(model, dataset, rows).inputs)

    def error(matrix: Floats) -> float:
        predicted = answers[np.argpartition(matrix, 2)[:, :3]].mean(axis=1)
        return float(((answers - predicted) ** 2).mean(axis=0).sum())

    lost = error(np.where(groups[rows, None] == groups[rows], np.inf, distances)) - error(distances)
    return lost / (float(answers.var(axis=0).sum()) or 1)


def find_duplicates(
    columns: Sequence[Floats | Ints], known: Bools, queried: Ints
) -> tuple[Bools, float, bool]:
    """Finds the `queried` rows that duplicate one of the `known` rows.

    Returns their mask, the share of the rows that chance does not explain, and whether the columns are so
    fine or so many that rows seldom agree by nature.
    """

    def matches(cells: Sequence[Floats | Ints]) -> Bools:
        hashes = profiling.duplicate_keys(cells)
        return np.isin(hashes[queried], hashes[known])

    is_duplicate, rng = matches(columns), np.random.default_rng(0)
    if is_duplicate.mean() < SOME_DUPLICATES:
        return is_duplicate, 0.0, False
    by_chance = matches([rng.permutation(values) for values in columns])
    sizes = [len(np.unique(values[:5000])) for values in columns]
    is_fine = max(sizes) >= 30 or np.log2(sizes).sum() >= 40
    return is_duplicate, float(is_duplicate.mean() - by_chance.mean()), is_fine


def _held_out_duplicates(model: Model, dataset: Dataset) -> tuple[Bools, float, bool]:
    cells = model.select_columns(dataset.table)
    held = np.concatenate([dataset.rows(Subset.VALIDATION), dataset.rows(Subset.TEST)])
    return find_duplicates(list(cells.values()), dataset.subsets == Subset.TRAINING, held)


def _duplicate_warnings(results: Results, held: Score) -> Iterator[ScoreWarning]:
    """Warns if held-out rows that duplicate training rows are many, or lift the score."""
    is_duplicate, excess, is_fine = cached_for_dataset(_held_out_duplicates, results.model, results.dataset)
    if excess < SOME_DUPLICATES or is_duplicate.sum() < 5:
        return
    others = held.take(~is_duplicate) if (~is_duplicate).sum() >= MIN_ROWS / 2 else None
    is_lifted = False
    if others is not None and held.value is not None and others.value is not None:
        margin = 3 * held.standard_error(held.value) * math.sqrt(is_duplicate.sum() / len(others.rows))
        is_lifted = held.value - others.value > max(DUPLICATES_GAIN, margin)
    if is_lifted or (excess >= MANY_DUPLICATES and is_fine):
        text = (
            f"{is_duplicate.sum():,} of the {len(is_duplicate):,} held-out rows have twins in training, "
            "duplicates with the same inputs, so they test memory."
        ) + (f" The others score {others}." if is_lifted else "")
        warning = ScoreWarning("twin rows flatter it", text)
        if results.dataset.split_kind == "random":
            warning = warning._replace(fix="Keep twins together", changes={"group": DUPLICATES})
        yield warning
