"""Irredundant sums of products: as formulas, and as circuits of two layers."""

import itertools

import numpy as np

from neuroloom.engine.arrays import Bools, Ints
from neuroloom.engine.errors import InputError
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.circuit import Circuit, ThresholdGate
from neuroloom.engine.logic.expression import GoalFormulas, chain, variable
from neuroloom.engine.logic.solver import Deadline, LinearProgram
from neuroloom.engine.logic.truth import TruthTable

MAX_PRODUCTS = 4096
MAX_INPUTS_COVERED_EXACTLY = 7
COVER_NODES = 50
"""The set cover's limit on branch-and-bound nodes. Unlike a time limit, it gives repeatable answers."""
Product = tuple[tuple[int, int], ...]
"""An AND of literals, each as an input's index and the bit that it must have."""


def _check_product_count(count: int) -> None:
    if count > MAX_PRODUCTS:
        raise InputError(f"As a sum of products this takes more than the limit of {MAX_PRODUCTS:,} products.")


def sum_of_products(target: Ints) -> list[Product]:
    """Returns an irredundant sum of products. Up to 7 inputs, it looks for the fewest products."""
    inputs = len(target).bit_length() - 1
    products = _minato_morreale(_as_integer(target == 1), _as_integer(target != 0), 0, inputs)[0]
    if len(products) > 2 and inputs <= MAX_INPUTS_COVERED_EXACTLY:
        cover = _minimum_prime_cover(target, inputs)
        products = cover if cover and len(cover) <= len(products) else products
    return sorted(products, key=lambda product: (len(product), product))


def as_formulas(table: TruthTable) -> GoalFormulas:
    """Returns each output of the table as a sum-of-products formula."""
    outputs = {}
    for name, target in zip(table.outputs, table.values.T, strict=True):
        products = ([variable(table.inputs[n], not value) for n, value in p] for p in sum_of_products(target))
        outputs[name] = chain("or", [chain("and", literals) for literals in products])
    return GoalFormulas(table.inputs, outputs)


def two_level_circuit(table: TruthTable) -> Circuit:
    """Returns a layer of AND gates, which the outputs share, and an OR for each output.

    A lone literal needs no gate, and a lone product is the output itself.
    """
    hidden: dict[Product, int] = {}
    outputs = []
    for output, target in enumerate(table.values.T):
        products = sum_of_products(target)
        if len(products) == 1:
            outputs.append(_conjunction(products[0])._replace(output=output))
            continue
        weights: dict[int, int] = {}
        for product in products:
            if len(product) == 1:
                weights.update(_conjunction(product).weights)
            else:
                weights[hidden.setdefault(product, len(table.inputs) + len(hidden))] = 1
        outputs.append(ThresholdGate(weights, 1 - sum(weight < 0 for weight in weights.values()), output))
        _check_product_count(len(hidden))
    return Circuit(table.inputs, table.outputs, (*map(_conjunction, hidden), *outputs))


def _conjunction(product: Product) -> ThresholdGate:
    """Returns the gate that fires when every literal of the product holds."""
    return ThresholdGate({n: 2 * value - 1 for n, value in product}, sum(value for _, value in product))


def _as_integer(rows: Bools) -> int:
    """Packs a mask into an integer, with row 0 as the lowest bit."""
    return int.from_bytes(np.packbits(rows, bitorder="little").tobytes(), "little")


def _minato_morreale(lower: int, upper: int, first: int, inputs: int) -> tuple[list[Product], int]:
    """Returns an irredundant cover of at least `lower` and at most `upper`, and the rows that it covers.

    This is Minato and Morreale's ISOP algorithm, over the inputs from `first` on. Each set of rows is an
    integer with a bit per row.
    """
    rows = 1 << (inputs - first)
    if not lower or upper == (1 << rows) - 1:
        return ([()], upper) if lower else ([], 0)
    half = rows // 2
    lower_on, lower_off = lower >> half, lower & ((1 << half) - 1)
    upper_on, upper_off = upper >> half, upper & ((1 << half) - 1)
    when_off, covered_off = _minato_morreale(lower_off & ~upper_on, upper_off, first + 1, inputs)
    when_on, covered_on = _minato_morreale(lower_on & ~upper_off, upper_on, first + 1, inputs)
    uncovered = (lower_off & ~covered_off) | (lower_on & ~covered_on)
    products, covered = _minato_morreale(uncovered, upper_off & upper_on, first + 1, inputs)
    products += [
        ((first, value), *rest) for value, cofactor in enumerate((when_off, when_on)) for rest in cofactor
    ]
    _check_product_count(len(products))
    return products, covered_off | covered | (covered_on | covered) << half


def _minimum_prime_cover(target: Ints, inputs: int) -> list[Product] | None:
    """Returns the cover by prime implicants with the fewest products, then the fewest literals.

    As in Quine–McCluskey, it lists every prime implicant. An integer program then solves the set cover.
    """
    allowed = (target != 0).reshape((2,) * inputs)
    for axis in range(inputs):  # Each axis gets a third place, for "either value".
        allowed = np.concatenate([allowed, allowed.all(axis=axis, keepdims=True)], axis=axis)
    prime = allowed.copy()
    for axis in range(inputs):
        np.moveaxis(prime, axis, 0)[:2] &= ~np.moveaxis(allowed, axis, 0)[2]
    cubes = np.argwhere(prime)
    covers = ((truth.input_patterns(inputs)[target == 1, None] == cubes) | (cubes == 2)).all(axis=2)
    program = LinearProgram(mip_rel_gap=0.0, mip_max_nodes=COVER_NODES)
    taken = program.add_variables(len(cubes), upper=1, cost=100 + (cubes != 2).sum(axis=1), integer=True)
    program.add_constraints((taken, covers), lower=1)
    values = program.solve(Deadline()).values
    if values is None:
        return None
    chosen = values > 0.5
    cover_counts = covers[:, chosen].sum(axis=1)
    if not cover_counts.all() or not covers[cover_counts == 1][:, chosen].any(axis=0).all():
        return None  # It was cut short, and is not irredundant.
    return [
        tuple(itertools.compress(enumerate(cube), np.not_equal(cube, 2))) for cube in cubes[chosen].tolist()
    ]
