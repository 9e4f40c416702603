import math

import pytest

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.errors import InputError
from neuroloom.engine.model.reading import parse_cell


@pytest.mark.parametrize(
    ("source", "text", "value"),
    [
        (Source("a", "number", decimal="."), "1,250", 1250),
        (Source("a", "number", decimal=","), "1,250", 1.25),
        (Source("a", "number", decimal=","), " −0.5", -0.5),
        (Source("a", "date", day_first=True), "02/01/1970", 1),
        (Source("a", "date", day_first=False), "02/01/1970", 31),
        (Source("a", "date"), "1970-02-01", 31),
        (Source("a", "number"), " ", math.nan),
    ],
)
def test_typed_text_is_read_as_the_training_table_was(source, text, value):
    assert parse_cell(source, text) == pytest.approx(value, nan_ok=True)


@pytest.mark.parametrize(("kind", "text"), [("number", "many"), ("number", "inf"), ("date", "02/01/1970")])
def test_what_is_no_value_or_could_be_two_is_refused(kind, text):
    with pytest.raises(InputError, match=text):
        parse_cell(Source("a", kind), text)
