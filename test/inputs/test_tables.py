"""CSV as people save it gives the same numbers, or an error that names the line."""

import numpy as np
import pytest
from refusals import refused

from riem_planner.inputs.tables import parse_table, read_table

ROWS = [[0, 1.5, -2], [0.25, 1e-3, 4]]


def numbers(table):
    return np.column_stack([table.column(index) for index in range(table.width)]).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "t,x,y\n0,1.5,-2\n0.25,1e-3,4\n",
        "t, x, y,\r\n0, 1.5, -2,\r\n\r\n,,,\r\n.25, 1E-03, +4,",
        "sep=;\nt;x;y\n0;1,5;−2\n0,25;0,001;4\n",
        't,x,y\n"0","1,5","-2"\n"0,25","0,001","4"\n',
        "t\tx\ty\n0\t1,5\t-2\n0,25\t0,001\t4\n",
        "t [s]  x [m]  y [m]\n  0  1.5  -2\n0.25  0.001  4\n",
        "Glue bead, left door,,\nrate,500\n\nt,x,y\n0,1.5,-2\n# half way\n0.25,0.001,4\n",
        "# from NumPy\n# t x y\n0 1.5 -2\n0.25 0.001 4\n",
        "t,x,y\ns,[m],-\n0,1.5,-2\n0.25,0.001,4\n",
    ],
)
def test_forms_give_the_same_table(text, tmp_path):
    (tmp_path / "rows.csv").write_bytes(text.encode("utf-16"))
    table = read_table(tmp_path / "rows.csv")
    assert [heading.name for heading in table.headings] == ["t", "x", "y"]
    assert numbers(table) == ROWS


def test_a_header_is_optional():
    table = parse_table("My path\n0,1.5,-2\n0.25,0.001,4\n")
    assert (table.headings, table.lines, numbers(table)) == ((), [2, 3], ROWS)


def test_units_in_headings():
    t, x, turn, rate, plain = parse_table("t_ms,x (mm),a [°],b deg/s^2,c\n1,2,3,4,5").headings
    assert (t.name, t.factor("s"), x.factor("m"), plain.factor("m", 7)) == ("t", 1e-3, 1e-3, 7)
    assert turn.factor("rad") == rate.factor("rad/s²") == np.radians(1)
    with refused("b deg/s^2", "rad/s"):
        rate.factor("rad/s")
    with refused("x (mm)", "rad"):
        x.factor("rad")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("t,x,y\n0,1\n1,2,3\n2,3,4", ["line 2", "'y' is empty"]),
        ("0,1\n1,2,3\n2,3,4", ["line 1", "3 is empty"]),
        ("t,x,y\n0,1,2\n1,nan,3", ["line 3", "'nan'"]),
        ("t,x,y\n0,1,2\n#REF!,2,3", ["line 3", "#REF!"]),
        ("t,x,y\n0,1,2\n1,2,3\n1,2,3,4", ["line 4 has 4 cells"]),
        ("t,x\n0,5,1,5\n1,5,2,5", ["2 names", "semicolons"]),
        ("t;x\n0.5;1,234\n1;2", ["1,234 on line 2", "thousands"]),
        ("t,x,y\n", ["no rows"]),
    ],
)
def test_no_row_is_dropped_or_guessed(text, words):
    with refused(*words):
        numbers(parse_table(text))
