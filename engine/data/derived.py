"""Inputs written as text: a column, `column=class`, or a power, product, ratio, sine, cosine or logarithm."""

import re
from collections.abc import Iterable, Iterator, Sequence

from neuroloom.engine.data import fitting, lags
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import Feature, Term
from neuroloom.engine.data.matching import class_key
from neuroloom.engine.data.table import Column, Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.functions.terms import TERM_FUNCTIONS
from neuroloom.engine.words import format_number

MAX_POWER = 9
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
FUNCTIONS = {"sin": "sin", "cos": "cos", "log": "log", "ln": "log"}


def format_power(base: str, exponent: int) -> str:
    """'x²'."""
    return base if exponent == 1 else base + "".join(SUPERSCRIPTS[int(digit)] for digit in str(exponent))


def power_feature(dataset: Dataset, name: str, exponent: int, *, standardised: bool = False) -> Feature:
    """xⁿ, or z(x)ⁿ of the standardised column. Raw powers of years are too alike to be told apart."""
    if not 1 <= exponent <= MAX_POWER:
        raise InputError(f"A power or degree must lie between 1 and {MAX_POWER}, not {exponent}.")
    name = _number_column(dataset, name).name
    term = Term(name, power=exponent)
    if standardised:
        return Feature(format_power(f"z({name})", exponent), (fitting.standardise_term(dataset, term),))
    return Feature(format_power(name, exponent), (term,))


def product_feature(first: Feature, second: Feature) -> Feature:
    return Feature(f"{first.label} × {second.label}", (*first.terms, *second.terms))


def ratio_feature(dataset: Dataset, above: Feature, below: str) -> Feature:
    """It is 0 where the column `below` is."""
    name = _number_column(dataset, below).name
    return Feature(f"{above.label}/{name}", (*above.terms, Term(name, "inverse")))


def ramp_feature(name: str, start: float, end: float) -> Feature:
    """0 up to `start`, 1 from `end` on, and a straight line between."""
    label = f"{name} from {format_number(start, 4)} to {format_number(end, 4)}"
    return Feature(label, (Term(name, "ramp", shift=start, divisor=end - start),))


def function_feature(dataset: Dataset, name: str, function: str, *, plus_one: bool = False) -> Feature:
    column = _number_column(dataset, name)
    values = column.values[dataset.rows(Subset.TRAINING)]
    if TERM_FUNCTIONS[function].needs_positive and (values + plus_one <= 0).any():
        advice = "" if (values <= -1).any() else f" Use log({column.name}+1)."
        lowest = column.format_value(values[values <= 0].min())
        raise InputError(f"A logarithm needs numbers above 0, and “{column.name}” holds {lowest}.{advice}")
    label = TERM_FUNCTIONS[function].template.format(f"{column.name}+1" if plus_one else column.name)
    return Feature(label, (Term(column.name, function, shift=-1.0 if plus_one else 0.0),))


def polynomial_features(dataset: Dataset, features: Sequence[Feature], degree: int) -> list[Feature]:
    """The features, each plain number followed by its powers up to `degree`, in place of any it had."""
    if not 1 <= degree <= MAX_POWER:
        raise InputError(f"The degree must lie between 1 and {MAX_POWER}, not {degree}.")
    expanded = []
    for feature in features:
        term, *others = feature.terms
        if others or term.function != "value":
            expanded.append(feature)
        elif term.power == 1:
            expanded.append(feature)
            # Every power of a two-valued column says what the column says.
            if len(dataset.unique_training_values(term.column)) > 2:
                exponents = range(2, degree + 1)
                expanded += [power_feature(dataset, term.column, n, standardised=True) for n in exponents]
    return expanded


def parse_features(dataset: Dataset, texts: Iterable[str]) -> tuple[Dataset, list[Feature]]:
    """The inputs that these texts stand for, and the dataset with a column for each lag among them."""
    features = []
    for text in texts:
        for written in list(lags.LAG_PATTERN.finditer(text)):
            if not dataset.table.find(written[0]):
                dataset, column = lags.add_lag_column(dataset, written[1], int(written[2] or 1))
                text = text.replace(written[0], column.name)
        if (whole := dataset.table.find(text)) and whole.lag and whole.type == "category":
            features += fitting.column_features(dataset, whole)
        else:
            features.append(parse_feature(dataset, text))
    return dataset, features


def parse_feature(dataset: Dataset, text: str) -> Feature:
    feature = find_feature(dataset, text)
    if feature is None:
        raise InputError(
            f"“{text}” is no input that {dataset.table.name} can give. With a and b for number columns, "
            "write a^2, z(a)^2, a*b, a/b, sin(a), cos(a), log(a), log(a+1) or lag(a,1)."
        )
    return feature


def find_feature(dataset: Dataset, text: str) -> Feature | None:
    """What a label stands for. A column's own name comes first, whatever signs it holds."""
    if feature := _factor(dataset, text):
        return feature
    for sign in re.finditer(r"[*×·]", text):
        first, second = _factor(dataset, text[: sign.start()]), _factor(dataset, text[sign.end() :])
        if first and second:
            return product_feature(first, second)
    for sign in re.finditer(r"[/÷]", text):
        above, below = _factor(dataset, text[: sign.start()]), text[sign.end() :]
        if above and dataset.table.find(below):
            return ratio_feature(dataset, above, below)
    # The other inputs that a column gives by itself: a date's cycles, and the pool of rare classes.
    columns = (c for c in dataset.table.columns if text.startswith(c.name) and c.name not in dataset.targets)
    features = (feature for column in columns for feature in fitting.column_features(dataset, column))
    return next((feature for feature in features if feature.label == text), None)


def parse_label(table: Table, label: str) -> Iterator[tuple[Column, str | None]]:
    """The ways to read a label as `column` or `column=class`. Either part may itself hold an equals sign."""
    if column := table.find(label):
        yield column, None
    for position, character in enumerate(label):
        if character == "=" and (column := table.find(label[:position])):
            classes, written = column.as_category().classes, label[position + 1 :]
            alike = (name for name in classes if class_key(name) == class_key(written))
            if (name := written if written in classes else next(alike, None)) is not None:
                yield column, name


def _factor(dataset: Dataset, text: str) -> Feature | None:
    def is_column(name: str) -> bool:
        return dataset.table.find(name) is not None

    if feature := _plain(dataset, text):
        return feature
    text = text.strip()
    if call := re.fullmatch(r"(sin|cos|log|ln) ?\((.+?)( ?\+ ?1)?\)", text, re.IGNORECASE):
        function = FUNCTIONS[call[1].lower()]
        if call[3] and is_column(call[2] + call[3]):
            return function_feature(dataset, call[2] + call[3], function)
        if is_column(call[2]):
            return function_feature(dataset, call[2], function, plus_one=bool(call[3]))
    if parts := re.fullmatch(rf"(.+?) ?(?:(?:\^|\*\*) ?([0-9]{{1,3}})|([{SUPERSCRIPTS}]))", text):
        base, exponent = parts[1], int(parts[2]) if parts[2] else SUPERSCRIPTS.index(parts[3])
        if is_column(base):
            return power_feature(dataset, base, exponent)
        if base.startswith("z(") and base.endswith(")") and is_column(base[2:-1]):
            return power_feature(dataset, base[2:-1], exponent, standardised=True)
    return None


def _plain(dataset: Dataset, label: str) -> Feature | None:
    for column, class_name in parse_label(dataset.table, label):
        if column.name in dataset.targets:
            continue
        if class_name is not None:
            return fitting.indicator_feature(column.name, class_name)
        if column.is_numeric:
            return fitting.plain_feature(column.name)
        if len(column.classes) == 2:
            return fitting.indicator_feature(column.name, column.classes[1])
    return None


def _number_column(dataset: Dataset, name: str) -> Column:
    column = dataset.table.column(name)
    if column.name in dataset.targets:
        raise InputError(f"“{column.name}” is the target, so no input may be made from it.")
    if not column.is_numeric:
        raise InputError(f"“{column.name}” holds text, and a derived input needs numbers.")
    return column
