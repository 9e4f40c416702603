"""Words, arithmetic, counts, term lists, LaTeX and functions, against plain Python."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuroloom.engine.errors import InputError
from neuroloom.engine.logic.parsing.parser import parse_goal
from neuroloom.engine.logic.parsing.tokens import FormulaError
from support.circuits import best, by_hand, computes


def bits(number, width):
    return [number >> place & 1 for place in reversed(range(width))]


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("S[2..0] = A[1..0] + B[1..0] + c", lambda a, b, c: bits(a + b + c, 3)),
        ("S[1..0] = A[1:0] - B[1:0] - c", lambda a, b, c: bits(a - b - c, 2)),
        ("S[5..0] = A[1..0] * B[1..0] + c", lambda a, b, c: bits(a * b + c, 6)),
        ("S[3..0] = -3A[1..0] + 2(B[1..0] + c)", lambda a, b, c: bits(-3 * a + 2 * (b + c), 4)),
        ("S[2..0] = A[1..0] + ~B[1..0] + c", lambda a, b, c: bits(a + 3 - b + c, 3)),
        ("S[1..0] = c & A[1..0] | ~c & B[1..0]", lambda a, b, c: bits(a if c else b, 2)),
        ("S[1..0] = (A[1..0] ^ B[1..0]) + c", lambda a, b, c: bits((a ^ b) + c, 2)),
        ("S[1..0] = A[1] + A[0] + B[0]", lambda a, b, c: bits(a // 2 + a % 2 + b % 2, 2)),
        ("A[1..0] != B[1..0] & c", lambda a, b, c: [a != b and c]),
        ("A[1..0] == 2 | B[1..0] == 0b01 | c", lambda a, b, c: [a == 2 or b == 1 or c]),
        ("(A[1..0] > B[1..0]) + c", lambda a, b, c: [a > b or c]),
        ("(A[0] + c)(B[1..0] ≥ 2)", lambda a, b, c: [(a % 2 or c) and b >= 2]),
        ("A[1..0] + c <= B[1..0]", lambda a, b, c: [a + c <= b]),
        ("1 <= count(A[1..0], c) < 3", lambda a, b, c: [1 <= a.bit_count() + c < 3]),
        ("count(A[0] + c, B[0] & c, ~c) == 1", lambda a, b, c: [(a % 2 | c) + (b % 2 & c) + 1 - c == 1]),
        ("2A[0] + B[0] - c >= 2", lambda a, b, c: [2 * (a % 2) + b % 2 - c >= 2]),
        ("S[1..0] = A[1..0] + 1; z = S[1..0] == 0", lambda a, b, c: [*bits(a + 1, 2), a == 3]),
    ],
)
def test_arithmetic_agrees_with_python_in_every_form(text, function):
    read = parse_goal(text, ["A[1]", "A[0]", "B[1]", "B[0]", "c"]).formulas
    wanted = [list(map(int, function(*row))) for row in itertools.product(range(4), range(4), range(2))]
    assert read.truth_table().values.tolist() == wanted
    for form in ("as-written", "two-level", "smallest"):
        assert by_hand(best(read.truth_table(), form, 0.05, read).circuit.to_network()) == wanted
    assert parse_goal("\n".join(read.exact_lines())).formulas == read


AMOUNTS = st.recursive(
    st.sampled_from(["A[1..0]", "B[1..0]", "count(A[0], B[1])", "0", "1", "2", "5", "11"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
    max_leaves=5,
)


@given(AMOUNTS, st.sampled_from(["<", "<=", "==", "!=", ">=", ">"]), AMOUNTS, st.integers(1, 5))
def test_random_arithmetic_is_built_as_python_reckons_it(left, sign, right, width):
    text = f"S[{width - 1}..0] = {left}; y = {left} + 2 {sign} {right}"
    read = parse_goal(text, ["A[1]", "A[0]", "B[1]", "B[0]"]).formulas
    python = f"{left}, {left} + 2 {sign} {right}".replace("[1..0]", "")
    python = python.replace("count(A[0], B[1])", "(A % 2 + B // 2)")
    pairs = (eval(python, {"A": a, "B": b}) for a in range(4) for b in range(4))
    wanted = [[*bits(number, width), int(holds)] for number, holds in pairs]
    assert by_hand(best(read.truth_table(), "as-written", 1, read).circuit.to_network()) == wanted


@pytest.mark.parametrize(
    ("text", "gates"),
    [
        ("A[7..0] > B[7..0]", 1),
        ("A[7..0] == B[7..0]", 2),
        ("S[8..0] = A[7..0] + B[7..0]", 9),
        ("S[4..0] = A[3..0] + B[3..0] + cin", 5),
        ("n[2..0] = count(x[6..0])", 3),
    ],
)
def test_known_constructions_are_proved_smallest(text, gates):
    read = parse_goal(text).formulas
    found = best(read.truth_table(), "smallest", 60, read)
    assert (len(found.circuit.gates), found.proved_smallest) == (gates, True)


def test_a_words_bits_go_from_the_highest_down():
    table = parse_goal("S[1..0] = B[1..0] + A[10..9] + d[1] + d[0]").formulas.truth_table()
    assert table.inputs == ("A[10]", "A[9]", "B[1]", "B[0]", "d[0]", "d[1]")
    assert table.outputs == ("S[1]", "S[0]")
    assert parse_goal("f(c, A[1..0]) = c").formulas.inputs == ("c", "A[1]", "A[0]")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("d[0] ^ d[1]", "d[0] ⊕ d[1]"),
        ("sel(1) & ~sel(0)", "sel(1) ∧ ¬sel(0)"),
        ("x[0]'x[1] + a[b + c]", "(¬x[0] ∧ x[1]) ∨ (a ∧ (b ∨ c))"),
        ("a and(1) or not(0)", "(a ∧ 1) ∨ ¬0"),
        (r"\overline{p} q \lor \bar x_1", "(¬p ∧ q) ∨ ¬x_1"),
        (r"$y = \bar{x}_{1} x_{2} \oplus \neg x_3$", "(¬x_1 ∧ x_2) ⊕ ¬x_3"),
        (r"\[ \overline{A + \overline{B}C} \cdot \left( A \vee B \right) \]", "¬(A ∨ (¬B ∧ C)) ∧ (A ∨ B)"),
        (r"\overline{ab} \to \bar ab", "¬(a ∧ b) → (¬a ∧ b)"),
        (r"\text{rain} \text{ and } p^{\prime} \iff q", "(rain ∧ ¬p) ↔ q"),
        (r"a /\b \/ c", "(a ∧ b) ∨ c"),
        ("Or(And(p, Not(q)), r)", "(p ∧ ¬q) ∨ r"),
        ("nand(a, b, c) and (xor(a, b) or Implies(a, c))", "¬(a ∧ b ∧ c) ∧ ((a ⊕ b) ∨ (a → c))"),
        ("Equivalent(a, b, c)", "(a ↔ b) ∧ (b ↔ c)"),
        ("count(a + b)", "count ∧ (a ∨ b)"),
        ("a + b == c & d", "(a ∨ b) ↔ (c ∧ d)"),
        ("a != b & c", "a ⊕ (b ∧ c)"),
    ],
)
def test_shows_how_it_was_read(text, shown):
    assert parse_goal(text).formulas.lines() == [f"y = {shown}"]


@pytest.mark.parametrize(
    "terms",
    [
        "Σm(0,2,6) + d(4)",
        "sum m(6, 0, 2) + sum d(4)",
        r"\sum m(0, 2, 6) + d(4)",
        "∑(0,2,6)+d(4)",
        "ΠM(1,3,5,7) · D(4)",
        "prod M(1, 3, 5, 7) + d(4)",
    ],
)
def test_term_lists_take_the_first_input_as_the_highest_bit(terms):
    read = parse_goal(f"G(r, q, p) = {terms}").formulas
    table = read.truth_table()
    assert (table.inputs, table.values.ravel().tolist()) == (("r", "q", "p"), [1, 0, 1, 0, -1, 0, 1, 0])
    assert computes(best(table, "as-written", 1, read).circuit.to_network(), table)
    assert best(table, "smallest", 1, read).circuit.equations() == ["G = [−p ≥ 0]"]


def test_each_term_list_follows_its_own_inputs():
    table = parse_goal("f(a, b) = Σm(1); g(b, a) = Σm(1); h = Σm(0-2)").formulas.truth_table()
    assert table.values.T.tolist() == [[0, 1, 0, 0], [0, 0, 1, 0], [1, 1, 1, 0]]


def test_a_cell_overrules_its_formula():
    read = parse_goal("y = a ^ b\ny(a=1, b=1) = 1; y(b=0, a=0) = -").formulas
    assert read.truth_table().values.ravel().tolist() == [-1, 1, 1, 1]
    assert computes(best(read.truth_table(), "as-written", 1, read).circuit.to_network(), read.truth_table())


@pytest.mark.parametrize(
    ("text", "marked", "cause"),
    [
        ("y = A[1..0] + B[1..0]", "A", "this is a number"),
        ("A[0..1] > 1", "A", "highest bit first"),
        ("A[3..0] == 0101", "0101", "binary"),
        ("A[1..0] > 1 + B[1..0] > 2", "> 2", "brackets of its own"),
        ("~A[1..0] > 1", "A", "this is a number"),
        ("A[1..0] > 1 & A(1)", "A(1)", "is a word"),
        ("S[1..0] = A[1..0] & B[2..0]", "A", "differ in width"),
        ("S[1..0] = A[1..0] & 1", "A", "lowest bit or every bit"),
        ("y <= a and b", "<=", "to name a formula"),
        ("-a & b", "-a", "for NOT"),
        ("Maj(a, b, c)", ", b", "commas go in functions"),
        ("y = Σm(0, 1)", "Σ", "inputs named"),
        ("f(a, b) = Σm(4)", "Σ", "no row 4"),
        ("f(a, b) = Σm(1) + d(1)", "Σ", "row 1 is listed"),
        ("f(a, b) = a ^ Σm(1)", "Σ", "stands alone"),
        (r"\overline{a} \frac b", r"\frac", "not one of LaTeX's"),
        ("y = a; z(a=1) = 0", " z", "belongs to no formula"),
        ("A[15..0] * A[15..0] * 9 > 1", "A", "limit"),
        ("y(" + "a=1, " * 60 + "b)", "=", "can only follow"),
        ("f(a) = Σm(0-999999999)", "Σ", "limit"),
    ],
)
def test_what_could_be_misread_is_refused(text, marked, cause):
    with pytest.raises(FormulaError, match=cause) as caught:
        parse_goal(text)
    assert caught.value.position == text.index(marked)


PIECES = "a b A[1..0] d[0] 0 1 2 + - * & | ~ ' ( ) { } , = == < ; count( Or( Σm( \\bar \\overline $ _ y(a=1)="


@given(st.lists(st.sampled_from([*PIECES.split(), " "]), max_size=9).map("".join))
def test_any_mix_is_read_or_refused(text):
    try:
        read = parse_goal(text).formulas
    except InputError:
        return
    again = parse_goal("\n".join(read.exact_lines())).formulas
    assert again.truth_table().values.tolist() == read.truth_table().values.tolist()
