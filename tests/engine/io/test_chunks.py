"""Large files are read in blocks, through pandas where possible. That must change nothing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroloom.engine.errors import InputError
from neuroloom.engine.io import reader
from neuroloom.engine.io.delimited import body
from neuroloom.engine.io.delimited import reader as delimited_reader
from neuroloom.engine.workers import progress_callback
from support.reading import cells, read

ODD_LINES = [
    "",
    ",,,",
    " , ,,",
    "# remark",
    "kind,mass,count,code",
    "oak,1.5",
    "oak,1.5,2,3,4",
    "oak,1.5,2,3,",
    "oak,NA,?,",
    "oak,heavy,3,1",
    "oak,inf,3,1",
    '"two\nlines",1.5,3,1',
    '"open,1.5,3,1',
    '5" pipe,1.5,3,1',
    "NA,NA,NA,NA",
    'oak,"1,200.5",3,1',
    " OAK ,  2.5 ,3,01",
    "oak,1.5,3,001",
    '"a,b",1.5,3,',
    "Total,1,2,3",
    "oak,True,3,1",
    "---",
    "oak,1_0,3,1",
]


def lines(rows):
    random = np.random.default_rng(0)
    return [
        f"{('oak', 'ash')[n % 2]},{random.normal()!r},{random.integers(9999)},{n % 3}" for n in range(rows)
    ]


def outcome(text):
    try:
        table = read(text)
    except InputError as error:
        return str(error)
    return cells(table), table.notes


def use_small_blocks(patch):
    patch.setattr(delimited_reader, "HEAD_CHARACTERS", 2000)
    patch.setattr(body, "BLOCK_CHARACTERS", 1500)
    patch.setattr(body, "MIN_PANDAS_BLOCK", 0)


@settings(max_examples=120)
@given(
    st.lists(st.tuples(st.integers(100, 300), st.sampled_from(ODD_LINES)), max_size=3),
    st.sampled_from([{}, {",": ";", ".": ","}, {",": "\t"}, {",": " "}]),
)
def test_blocks_give_what_line_by_line_reading_gives(oddities, dialect):
    rows = ["kind,mass,count,code", *lines(300)]
    for position, line in oddities:
        rows.insert(position, line)
    text = "\n".join(rows).translate(str.maketrans(dialect))
    whole = outcome(text)
    with pytest.MonkeyPatch.context() as patch:
        use_small_blocks(patch)
        assert outcome(text) == whole


def test_clean_blocks_take_the_fast_path_and_round_correctly(monkeypatch):
    use_small_blocks(monkeypatch)
    parsed, parse = [], body.parse_block
    monkeypatch.setattr(body, "parse_block", lambda *given: parsed.append(parse(*given)) or parsed[-1])
    rows = lines(1000)
    assert read("\n".join(rows)).columns[1].values.tolist() == [float(row.split(",")[1]) for row in rows]
    assert len(parsed) > 10
    assert all(parsed)


def test_progress_rises_to_one_and_can_cancel(monkeypatch):
    use_small_blocks(monkeypatch)
    text, shares = "\n".join(lines(3000)), []
    with progress_callback(shares.append):
        reader.read_pasted(text)
    shares = [share for share in shares if share is not None]
    assert shares == sorted(shares)
    assert (len(set(shares)) > 10, shares[-1]) == (True, 1)

    def cancel(share):
        if share and share > 0.3:
            raise InterruptedError(share)

    with pytest.raises(InterruptedError) as stop, progress_callback(cancel):
        reader.read_pasted(text)
    assert stop.value.args[0] < 0.5
