"""Berkeley PLA files, as Espresso reads them."""

import re

import numpy as np

from neuroloom.engine.errors import InputError
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.truth import DONT_CARE, TruthTable
from neuroloom.engine.words import format_count

MAX_CUBES = 200_000
INPUT_MARKS, OUTPUT_MARKS = "01-2", "01-~234"
SET_MARKS = {"f": (b"1", b"4"), "d": (b"-", b"2"), "r": (b"0",)}
"""The output marks that add rows to the function, to its don't-cares, and to the rest."""
PLA_TYPES = ("f", "r", "fd", "fr", "dr", "fdr")
IGNORED_PLA_KEYWORDS = (".model", ".name", ".phase", ".pair")
"""`.phase` and `.pair` tell Espresso how to minimise, and leave the function as it is."""


def parse_pla(text: str, name: str) -> TruthTable:
    """`.type` says which sets the file lists. It is "fd" by default, where a 0 says nothing."""
    settings: dict[str, list[str]] = {}
    pieces: list[tuple[str, str]] = []
    listing = ""
    for number, line in enumerate(text.splitlines(), 1):
        words, place = line.partition("#")[0].replace("|", " ").split(), f"{name}, line {number:,}"
        keyword = words[0].lower() if words else ""
        if keyword in (".e", ".end"):
            settings.pop(".p", None)  # The file is whole, whatever it promised.
            break
        if keyword in (".i", ".o", ".ilb", ".ob", ".type", ".p"):
            settings[keyword], listing = settings.get(keyword, []) + words[1:], keyword
        elif keyword.startswith(".") and keyword not in IGNORED_PLA_KEYWORDS:
            raise InputError(f"{place}: “{words[0]}” is not supported; only plain two-valued PLAs are.")
        elif words and keyword not in IGNORED_PLA_KEYWORDS:
            marks = "".join(words).lower().replace("x", "-")
            if listing in (".ilb", ".ob") and re.search("[a-z]", keyword) and _lacks_names(settings, listing):
                settings[listing] += words  # A long list of names wraps, too.
            else:
                pieces.append((place, marks))
    input_count, output_count = (_size(settings, keyword, name) for keyword in (".i", ".o"))
    truth.check_table_size(input_count, output_count)
    cubes = _unwrapped(pieces, input_count + output_count)
    if len(cubes) > MAX_CUBES:
        raise InputError(f"{name} has {len(cubes):,} rows; the limit is {MAX_CUBES:,}.")
    promised = "".join(settings.get(".p", []))
    if re.fullmatch(r"[0-9]{1,9}", promised) and int(promised) > len(cubes):
        raise InputError(f"{name} promises {promised} rows and has {len(cubes):,}. Was it cut short?")
    inputs = _names(settings, ".ilb", [f"x{n + 1}" for n in range(input_count)], name)
    numbered = [f"y{n + 1}" for n in range(output_count)]
    outputs = _names(settings, ".ob", numbered if output_count > 1 else ["y"], name)
    if len({*inputs, *outputs}) < input_count + output_count:
        raise InputError(f"{name} gives one name to two of its inputs and outputs.")
    kind = "".join(settings.get(".type", ["fd"])).lower()
    if kind not in PLA_TYPES:
        raise InputError(f"{name} has the type “{kind}”; use {', '.join(PLA_TYPES)}.")
    for place, marks in cubes:
        _check_cube(place, marks, input_count, output_count)
    grid = np.frombuffer("".join(marks for _, marks in cubes).encode(), "S1").reshape(
        -1, input_count + output_count
    )
    given = np.select([grid[:, :input_count] == b"0", grid[:, :input_count] == b"1"], [0, 1], DONT_CARE)
    ones, cares_not, zeros = (
        truth.cover_cubes(given, np.isin(grid[:, input_count:], marks) & (key in kind), name)
        for key, marks in SET_MARKS.items()
    )
    unlisted = 0 if "r" not in kind else 1 if "f" not in kind else DONT_CARE
    table = TruthTable(
        inputs, outputs, np.select([cares_not, ones, zeros], [DONT_CARE, 1, 0], unlisted).astype(np.int8)
    )
    for row, output in np.argwhere(ones & zeros)[:1].tolist():
        raise InputError(f"{name} gives {outputs[output]} both 0 and 1 for {table.format_row(row)}.")
    return table


def _lacks_names(settings: dict[str, list[str]], listing: str) -> bool:
    declared = "".join(settings.get(listing[:2], []))
    return bool(re.fullmatch("[0-9]{1,9}", declared)) and len(settings[listing]) < int(declared)


def _unwrapped(pieces: list[tuple[str, str]], width: int) -> list[tuple[str, str]]:
    """A row may run over several lines, but ends with one: a row that is only too short is left so."""
    cubes: list[tuple[str, str]] = []
    for place, marks in pieces:
        if cubes and len(cubes[-1][1]) + len(marks) <= width:
            cubes[-1] = cubes[-1][0], cubes[-1][1] + marks
        else:
            cubes.append((place, marks))
    return cubes


def _size(settings: dict[str, list[str]], keyword: str, name: str) -> int:
    words = set(settings.get(keyword, []))
    if len(words) != 1 or not re.fullmatch(r"[1-9][0-9]{0,8}", min(words)):
        what = "inputs" if keyword == ".i" else "outputs"
        raise InputError(f"{name} needs one line with its number of {what}, such as “{keyword} 3”.")
    return int(min(words))


def _names(settings: dict[str, list[str]], keyword: str, numbered: list[str], name: str) -> tuple[str, ...]:
    names = settings.get(keyword, numbered)
    if len(names) != len(numbered):
        raise InputError(
            f"{name}: “{keyword}” lists {format_count(len(names), 'name')}, not {len(numbered)}."
        )
    return tuple(names)


def _check_cube(place: str, marks: str, inputs: int, outputs: int) -> None:
    if len(marks) != inputs + outputs:
        expected = f"{format_count(inputs, 'input')} and {format_count(outputs, 'output')}"
        raise InputError(f"{place} has {format_count(len(marks), 'mark')}, but the file declares {expected}.")
    if odd := set(marks[:inputs]).difference(INPUT_MARKS) | set(marks[inputs:]).difference(OUTPUT_MARKS):
        raise InputError(f"{place}: “{min(odd)}” is out of place. Use 0, 1 and -, or ~ for an output.")
