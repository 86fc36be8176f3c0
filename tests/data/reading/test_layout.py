import pytest

from evoann.errors import InputError


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("a,b\nx,y\nx,z\n", ["a", "b"], 2),
        ("p,p,s\ne,x,s\np,x,y\n", ["column 1", "column 2", "column 3"], 3),
        ("1,2,3\n2,3,4\n3,4,5\n4,5,6\n", ["column 1", "column 2", "column 3"], 4),
        ("1,,\n2,3,4\n3,4,5\n", ["column 1", "column 2", "column 3"], 3),
        ("0,1,2\n5.1,3.5,1.4\n4.9,3,1.4\n4.7,3.2,1.3\n", ["0", "1", "2"], 3),
        ("land,2019,2020,2021\na,5,4,3\nb,6,2,1\nc,4,4,9\n", ["land", "2019", "2020", "2021"], 3),
        (",a\n0,1.5\n1,2.5\n", ["column 1", "a"], 2),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n"3" 1 2\n', ["column 1", "a", "b"], 3),
        ("x,x,x (2)\n1,2,3\n", ["x", "x (3)", "x (2)"], 1),
        ('"a\nb",c\n1,"two\nlines"\n2,x\n', ["a b", "c"], 2),
        ("#,name\n1,a\n2,b\n", ["#", "name"], 2),
        ("colour,n\n#ff0000,1\n#00ff00,\n", ["colour", "n"], 2),
        ("a,b,c\n#N/A,,\n1,2,3\n", ["a", "b", "c"], 2),
        ("level\n1,5\n2,25\n", ["level"], 2),
        ("first name\nAnn\nBo\n", ["first name"], 2),
        ('a,b\n5" disk,1\n3" disk,2\n', ["a", "b"], 2),
        ("a,b\nx;y,1\nz;w,2\n", ["a", "b"], 2),
        ("1,5 2,5\n3,5 4,5\n", ["column 1", "column 2"], 2),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n", ["a", "b"], 1),
        ("x,y\n1,1\n1,1\n2,2\n", ["x", "y"], 3),
        ("film,year,n\nUp,2009,7\nHeat,1995,2\nTotal Recall,1990,3\n", ["film", "year", "n"], 3),
        ("sex,n\nTotal,9\nmale,4\nTotal,5\nmale,3\n", ["sex", "n"], 4),
        ("grade,n\ngood,9\npoor,4\naverage,5\n", ["grade", "n"], 3),
        ("id,n\n1,9\n2,4\nTOTAL:,13\n", ["id", "n"], 2),
    ],
)  # fmt: skip
def test_the_table_is_found(read, content, names, rows):
    frame = read(content)
    assert (list(frame.columns), len(frame)) == (names, rows)


def test_options_override_the_layout(read):
    assert list(read("1,2\n3,4\n", header=True)) == ["1", "2"]
    assert read("a,b\nc,d\n", header=False).shape == (2, 2)
    assert read("a,b\n1,2\nc,d\n3,4\n", skip_rows=2).to_dict("list") == {"c": [3], "d": [4]}
    assert len(read("part,n\nleg,4\ntop,1\nTotal,5\n", tidy_rows=False)) == 3
    assert list(read("a:b\n1:2\n", delimiter=":")) == ["a", "b"]
    assert read("a,b\nжил,1\n".encode("cp1251"), encoding="cp1251")["a"][0] == "жил"


def test_a_dirty_first_row_is_not_taken_for_units(read):
    with pytest.raises(InputError, match="Row 2, column 'n': 'five'"):
        read("name,n\nAnn,five\nBo,6\nCy,7\nDi,8\n")


def test_errors_count_the_rows_of_the_file(read):
    with pytest.raises(InputError, match="Row 8, column 'b'"):
        read("Title\n\na,b\n1,2\n\n# note\n3,4\n5,x\n7,8\n")
