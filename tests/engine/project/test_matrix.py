import pytest

from neuroloom.engine.errors import InputError
from neuroloom.engine.project.editing.layers import parse_matrix, place_matrix


@pytest.mark.parametrize(
    "text",
    [
        "0.5\t-1\n2\t0.25\n",
        "0,5\t-1\r\n2\t0,25\r\n\r\n",
        "0.5 −1\n2 1/4",
        "0.5,-1\n2,.25",
        "0,5;-1\n2;0,25",
        "0,5 -1\n2 0,25",
        "[[0.5, -1], [2, 0.25]]",
        "W = np.array([[ 0.5 , -1.  ],\n       [ 2.  ,  0.25]])",
        "[0.5 -1; 2 0.25];",
        r"$\begin{pmatrix} 0.5 & -1 \\ 2 & 0.25 \end{pmatrix}$",
    ],
)
def test_a_matrix_reads_the_same_however_it_is_written(text):
    assert parse_matrix(text) == [[0.5, -1], [2, 0.25]]


@pytest.mark.parametrize(
    ("text", "cause"), [("1 2\n3", "differ in length"), ("1 x", "“x” is not a number"), (" \n", "no numbers")]
)
def test_what_is_no_matrix_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_matrix(text)


def test_a_block_is_turned_only_when_its_shape_says_so():
    assert place_matrix([[1, 2, 3]], [7], [0, 1], (0, 0)) == ({(0, 7): 1, (1, 7): 2, (None, 7): 3}, False)
    assert place_matrix([[1], [2]], [7], [0, 1], (0, 0)) == ({(0, 7): 1, (1, 7): 2}, True)
    cells, is_turned = place_matrix([[1, 2, 3], [4, 5, 6]], [7, 8, 9], [0, 1], (0, 0))
    assert is_turned and cells[0, 9] == 3 and (None, 7) not in cells
    with pytest.raises(InputError, match="room for 1 × 3"):
        place_matrix([[1, 2], [3, 4]], [7], [0, 1], (0, 0))
