"""Scoring a file that is spelled otherwise than the training table."""

import pytest

from support.commands import neuroloom

HEADER = "Leaf Size,mass,share,seen,wet,sold\n"
USUAL = HEADER + "1.125,3000,20%,2023-03-10,yes,1\n"


def trained(folder, separator, decimal):
    rows = [
        f"{n % 7}.5|{(n % 5 + 1) * 1000}|{n % 9 * 10}%|2023-{n % 12 + 1:02}-15|{('no', 'yes')[n % 2]}"
        f"|{n % 3 % 2}|{n}.25".replace(".", decimal)
        for n in range(30)
    ]
    text = "\n".join([HEADER.strip().replace(",", "|") + "|y", *rows]).replace("|", separator)
    (folder / "train.csv").write_text(text)
    model = folder / "model.json"
    assert neuroloom("train", folder / "train.csv", "--target", "y", "--epochs", 0, "--out", model).code == 0
    return model


@pytest.fixture(params=[",.", ";,"], ids=["trained with points", "trained with commas"])
def predict(request, tmp_path):
    model = trained(tmp_path, *request.param)

    def predict(text, *flags):
        (tmp_path / "new.csv").write_text(text, encoding="utf-8")
        return neuroloom("predict", model, tmp_path / "new.csv", *flags)

    return predict


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (USUAL, "without their “%”"),
        (HEADER.replace(",", ";") + "1,125;3000;20%;2023-03-10;yes;1\n", "“1,125” as 1.125"),
        (HEADER.replace(",", ";") + "1,125;3.000;20%;2023-03-10;yes;1\n", "“3.000” as 3000"),
        (HEADER.replace(",", ";") + "1,1250;3000;20%;10/03/2023;yes;1\n", "day first"),
        (USUAL.replace("yes", "1"), "merged “1” into “yes”"),
        (USUAL.replace("yes,1", "WAHR,TRUE"), "true as 1"),
        (USUAL.replace("Leaf Size", "leaf_size"), "Took “leaf_size” as the model's “Leaf Size”"),
    ],
)
def test_another_spelling_gives_the_same_answer(predict, text, note):
    result = predict(text)
    assert (result.code, result.out) == (0, predict(USUAL, "--decimal", "point").out)
    assert note in result.err
    assert "Warning" not in result.err


@pytest.mark.parametrize(("cell", "warning"), [("0.2", "looks like fractions"), ("200‰", "is in “‰”")])
def test_another_unit_is_warned_of(predict, cell, warning):
    assert f"Warning: “share” {warning}" in predict(USUAL.replace("20%", cell)).err


def test_a_missing_header_is_named_as_the_cause(predict):
    result = predict(USUAL.removeprefix(HEADER))
    assert result.code == 2
    assert "it has no header" in result.err
    assert "Left out" not in result.err


def test_a_name_that_two_columns_resemble_is_not_guessed(predict):
    result = predict(USUAL.replace("Leaf Size", "leaf_size,leaf.size").replace("1.125", "1,2"))
    assert result.code == 2
    assert "needs: “Leaf Size”. Its columns are “leaf_size”, “leaf.size”" in result.err
