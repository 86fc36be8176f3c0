"""What comes long after the sampled rows is read, or refused, just as it would be at the start."""

import pytest

from evoann.data.reading import delimited
from evoann.errors import InputError

START = "zip;size;label;n\n" + "".join(f"{10000 + n};{n};{'ab'[n % 2]};1\n" for n in range(300))
END = "10001;1;a;1\n" * 3


@pytest.fixture(params=[delimited.BLOCK_CHARACTERS, 1000], ids=["small", "large"], autouse=True)
def _block_size(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", request.param)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("00501;1;a;1", ["00501", 1, "a", 1]),
        ("10001;0,5;a;1", [10001, 0.5, "a", 1]),
        ("10001;12345678901234567891;a;1", [10001, "12345678901234567891", "a", 1]),
        ('10001;1; "x;y";1', [10001, 1, "x;y", 1]),
        ('10001;1;"x\ny";1', [10001, 1, "x y", 1]),
        ("10001;1;Zoë;1", [10001, 1, "Zoë", 1]),
        ("# a note\n\n;;;\nzip;size;label;n\n10001;7;a;1", [10001, 7, "a", 1]),
    ],
)
def test_a_late_surprise_is_read(read, line, expected):
    frame = read(f"{START}{line}\n{END}".encode("cp1252"))
    assert (len(frame), frame.iloc[300].tolist()) == (304, expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("10001;1.000;a;1", "Row 302, column 'size': '1.000' is ambiguous"),
        ("10001;oops;a;1", "Row 302, column 'size': 'oops' is not a number"),
        ("10001;inf;a;1", "Row 302, column 'size': 'inf' is infinite"),
        ("10001;1;a", "Row 302.*has 3 cells where the table has 4"),
        ("10001;1;a;1;", "Row 302.*has 5 cells where the table has 4"),
        ('10001;1;"a;1\n10002;2;"b";1', "Row 302 opens a quotation mark"),
    ],
)
def test_a_late_fault_is_refused(read, line, message):
    with pytest.raises(InputError, match=message):
        read(f"{START}{line}\n{END}")


NUMBERS = "a,b,c\n" + "1,2.5,3\n" * 300 + "{}\n" + "4,5,6\n" * 3


@pytest.mark.parametrize("line", ["", ",,", "# 1,2,", "a,b,c"])
def test_a_table_of_numbers_alone_skips_late_remarks(read, line):
    assert read(NUMBERS.format(line)).equals(read(NUMBERS.replace("{}\n", "")))


@pytest.mark.parametrize("line", ["1,2", "1,2,3,4", "1,x,3", '1,"2,3'])
def test_a_table_of_numbers_alone_refuses_late_faults(read, line):
    with pytest.raises(InputError, match="Row 302"):
        read(NUMBERS.format(line))


def test_codes_after_words_keep_their_zeros(read):
    frame = read("n,code\n" + "1,a\n" * 300 + "1,007\n" * 600_000, categorical="code")
    assert frame["code"].cat.categories.tolist() == ["007", "a"]


def test_a_wide_table_is_read_like_a_narrow_one(read):
    names = [f"x{n}" for n in range(600)]
    rows = [["EU", "007", "1", "10001", *["0.5"] * 596] for _ in range(40)]
    rows[-1][:5] = ["NA", "008", "n/a", "00501", "12345678901234567891"]
    frame = read("".join(",".join(row) + "\n" for row in [names, *rows]), ignore="x4")
    assert frame.iloc[-1, [0, 1, 3, 5]].tolist() == ["NA", "008", "00501", 0.5]
    assert (frame["x1"][0], frame["x2"].isna().sum(), list(frame)) == ("007", 1, names)


def test_lines_may_be_longer_than_any_cell(read):
    assert read(("a" * 50_000 + ",") * 3 + "b\n1,2,3,4\n").shape == (1, 4)
    with pytest.raises(InputError, match="a cell of over"):
        read("x" * 200_000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["±°µ€§¶", "ÉÉàñ1é", "“x”"])
def test_text_need_not_look_like_prose(read, encoding, label):
    frame = read(f"{label},n\n{label},1\n".encode(encoding))
    assert frame.to_dict("list") == {label: [label], "n": [1]}


def test_windows_text_is_noticed_however_late(read):
    assert read(("a,b\n" + "1,x\n" * 20_000 + "2,é\n").encode("cp1252"))["b"].iloc[-1] == "é"
