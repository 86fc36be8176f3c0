import pandas as pd
import pytest

from evoann.data.kinds import column_kind
from evoann.data.reading.read_options import ReadOptions
from evoann.data.reading.table import Request
from evoann.data.reading.table import read as read_request
from evoann.errors import InputError

MEASURES = [f"{n}.5" for n in range(20)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1.234", "2.500.000"], [1234, 2500000]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["12,34,567", "1'000"], [1234567, 1000]),
        (["7%", "12.5 %", "0"], [0.07, 0.125, 0]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["1 day", "2 days", "14 days"], [1, 2, 14]),
        ([" $ 1,200.50 ", " $ (12.00)", "$(3.00)", " $ -   "], [1200.5, -12, -3, 0]),
        (["R$ 1.200,50", "R$ 3,25"], [1200.5, 3.25]),
        (["EUR 12.5", "EUR -3"], [12.5, -3]),
        (["\N{MINUS SIGN}3", "4-", "(5)", "+6"], [-3, -4, -5, 6]),
        (["18:30", "6:15:00 PM", "12:00 am"], [18.5, 18.25, 0]),
        (["18.00.00", "09.30.00"], [18, 9.5]),
        (["18.01.04"], [pd.Timestamp("2004-01-18")]),
        (["00501", "90210", "00501"], ["00501", "90210", "00501"]),
        (
            ["9007199254740993", "", "9007199254740992"],
            ["9007199254740993", None, "9007199254740992"],
        ),
        (["1", "2", "4+", "1", "4+", "2"], ["1", "2", "4+", "1", "4+", "2"]),
        (["None", "Mild", "None", ""], ["None", "Mild", "None", None]),
        (["NA", "EU", "APAC", "EU"], ["NA", "EU", "APAC", "EU"]),
        (["NA", "MALE", "FEMALE", "MALE"], [None, "MALE", "FEMALE", "MALE"]),
        (["Na", "K", "Na", "?"], ["Na", "K", "Na", None]),
        (["+", "-", "+", "-"], ["+", "-", "+", "-"]),
        (["AA", "Aa", "aa"] * 2, ["AA", "Aa", "aa"] * 2),
        (["No", "no", "no", "NO ", "yes"], ["no", "no", "no", "no", "yes"]),
        ([">50K", ">50K.", ">50K", "<=50K"], [">50K", ">50K", ">50K", "<=50K"]),
        (["1.2.10", "1.2.11", "1.2.10"], ["1.2.10", "1.2.11", "1.2.10"]),
        (["2024-03-01T12:00:00+02:00", "?"], [pd.Timestamp("2024-03-01 10:00"), None]),
        (["2024/03/01 1:05:00 PM GMT+1"], [pd.Timestamp("2024-03-01 12:05")]),
        (["2024-03-01 13:05 -0330"], [pd.Timestamp("2024-03-01 16:35")]),
        (
            ["March 1, 2024 at 1:05 PM", "01MAR2024:13:05:00"],
            [pd.Timestamp("2024-03-01 13:05")] * 2,
        ),
        (["1/31/48", "1/31/30"], [pd.Timestamp("1948-01-31"), pd.Timestamp("2030-01-31")]),
        (["1/31/69 1:05 PM"], [pd.Timestamp("1969-01-31 13:05")]),
        (["01.02.2024", "2024-03"], [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-03-01")]),
    ],
)
def test_cells_are_read_as_they_were_meant(read_column, cells, expected):
    assert read_column(cells) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.234", "5.678"], r"Row 2, column 'x': '1.234' is ambiguous.*--decimal"),
        (["12", "1,234"], r"Row 3, column 'x': '1,234' is ambiguous.*--decimal"),
        (["01/02/2024", "03/04/2024"], r"Row 2, column 'x': '01/02/2024' is ambig.*--day-first"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "'01/15/2024' is not a date with the day"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "Row 4.*'2024-02-30' is not a date"),
        ([*MEASURES, "about 5"], "Row 22, column 'x': 'about 5' is not a number"),
        (["l2", *MEASURES], "Row 2, column 'x': 'l2' is not a number"),
        ([*MEASURES, "12,5"], "'12,5' is not a number"),
        ([*MEASURES, *["<0.5"] * 9], "'<0.5' is not a number"),
        ([*MEASURES * 5, "twenty", "old", "30ish", "secret"], "'twenty' is not a number"),
        (["0", "1"] * 10 + ["x"], "'x' is not a number"),
        (["5 ms", "6 ms", "3 m"], "'3 m' is not a number"),
        (["5 kg", "6 kg", "300 g"], "'300 g' is not a number"),
        ([*MEASURES, "-inf"], "Row 22, column 'x': '-inf' is infinite"),
        ([*MEASURES, "1e999"], "'1e999' is infinite"),
    ],
)
def test_a_doubtful_cell_is_named(read_column, cells, message):
    with pytest.raises(InputError, match=message):
        read_column(cells)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234"], {"decimal": "."}, [1.234]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["1,234"], {"thousands": ","}, [1234]),
        (["1_234", "5"], {"thousands": "_"}, [1234, 5]),
        (["01/02/2024"], {"day_first": True}, [pd.Timestamp("2024-02-01")]),
        (["01/02/2024"], {"day_first": False}, [pd.Timestamp("2024-01-02")]),
        (["-200,0", "1,5", "-200"], {"missing": -200}, [None, 1.5, None]),
        (["1", "2", "inf", "x"], {"missing": ["inf", "x"]}, [1, 2, None, None]),
        (["NA", "north", "south"], {"not_missing": "NA"}, ["NA", "north", "south"]),
        (["None", "1", "2", "None", "1"], {"not_missing": "None"}, ["None", "1", "2", "None", "1"]),
        (["None", "Mild"], {"missing": "None"}, [None, "Mild"]),
        (["Red", "red", "red"], {"merge_labels": False}, ["Red", "red", "red"]),
        (["007", "012"], {"numeric": "x"}, [7, 12]),
        (["1.0", "2", "?"], {"categorical": 2}, [1, 2, None]),
        (["1", "2", "oops"], {"categorical": "X"}, ["1", "2", "oops"]),
        (["1", "2", "inf"], {"categorical": "x"}, ["1", "2", "inf"]),
        (["0.5", "1.5", "2,5"], {"categorical": "x"}, ["0.5", "1.5", "2,5"]),
        (["1", "2", "oops"], {"ignore": "x"}, ["1", "2", "oops"]),
    ],
)
def test_options_override_guesses(read_column, cells, options, expected):
    assert read_column(cells, **options) == expected


def test_other_columns_settle_marks_and_dates(read):
    frame = read("a;b;c;d\n1.234;0,5;01/02/2024;25/02/2024\n")
    assert frame.iloc[0, :3].tolist() == [1234, 0.5, pd.Timestamp("2024-02-01")]
    assert frame.attrs["reading"] == {"day_first": True}
    assert read("a,b\n1.234,5\n")["a"][0] == 1.234


def test_thousands_are_not_taken_for_decimals_on_another_columns_word(read):
    with pytest.raises(InputError, match="'1,360' is ambiguous"):
        read("a;b\n2,6;1,360\n2,2;972\n1,6;955\n")


def test_names_and_mixed_codes_are_text(read):
    rows = (f"Ann {n},{'PC ' * (n % 4 == 0)}{1000 + n},{'ab'[n % 2]}\n" for n in range(40))
    frame = read("name,ticket,group\n" + "".join(rows))
    assert [column_kind(frame[name]) for name in frame] == ["text", "text", "categorical"]


def test_a_few_answers_in_own_words_leave_a_column_categorical(read):
    answers = ["Car", "Bus"] * 30 + [f"I walk on {n} days" for n in range(3)]
    frame = read("n,way\n" + "".join(f"1,{answer}\n" for answer in answers))
    assert column_kind(frame["way"]) == "categorical"


def test_scattered_remarks_are_text_even_if_one_repeats(read):
    remarks = ["Not enough blood"] * 40 + [f"Was seen on day {n}" for n in range(3)] + [""] * 90
    frame = read("n,m,remark\n" + "".join(f"1,2,{remark}\n" for remark in remarks))
    assert column_kind(frame["remark"]) == "text"


def test_numbers_that_become_labels_are_told(read):
    frame = read("n,lead\n" + "".join(f"1,{cell}\n" for cell in MEASURES + ["ND"] * 30))
    assert "'lead' mixes numbers and labels" in frame.attrs["notes"][0]


def test_a_code_is_known_after_a_spreadsheet_dropped_its_zeros(saved):
    path = saved("zip,n\n2134,1\n90210,2\n")
    frame = read_file(path, kinds={"zip": "categorical"}, levels={"zip": ["02134", "90210"]})
    assert frame["zip"].tolist() == ["02134", "90210"]


def test_true_and_false_are_known_as_one_and_zero(saved):
    path = saved("vip,n\n1,1\n0,2\n")
    frame = read_file(path, kinds={"vip": "categorical"}, levels={"vip": ["False", "True"]})
    assert frame["vip"].tolist() == ["True", "False"]


KINDS = {"region": "categorical", "rooms": "categorical", "Floor area": "numeric", "id": "text"}
LEVELS = {"region": ["North", "NA"], "rooms": ["2", "4+"]}


@pytest.mark.parametrize(
    "content",
    [
        "region,rooms,Floor area,id\nNA,2,,1.50\n",
        "ID;floor_area;Rooms;region;note\n1.50;?;2.0;NA;01/02/2024\n",
        "NA,2,,1.50\n",
        [list(KINDS), ["NA", 2, None, "1.50"]],
    ],
)
def test_one_row_is_read_as_in_training(saved, content):
    frame = read_file(saved(content), kinds=KINDS, levels=LEVELS)
    assert {name: column_kind(frame[name]) for name in KINDS} == KINDS
    assert frame.loc[0, ["region", "rooms", "id"]].tolist() == ["NA", "2", "1.50"]
    assert frame["Floor area"].isna().all()


@pytest.mark.parametrize("content", ["e,x,s\n", "x,s\n"])
def test_one_row_of_labels_is_data_if_training_had_no_header(saved, content):
    kinds = {"column 2": "categorical", "column 3": "categorical"}
    assert read_file(saved(content), kinds=kinds)[list(kinds)].to_numpy().tolist() == [["x", "s"]]


def read_file(path, **request):
    return read_request(path, ReadOptions(), Request(**request)).values
