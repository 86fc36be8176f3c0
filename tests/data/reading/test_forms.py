"""One table, saved in many ways, always gives one frame."""

import datetime
import unicodedata

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.data.reading import delimited, read_table

NAMES = ["city", "price", "units", "day", "paid", "zip"]
ROWS = [
    ["Zürich", 1234.5, 12000, datetime.date(2024, 1, 31), True, "01234"],
    ["New York", -22.75, 3400, datetime.date(2024, 2, 1), False, "90210"],
    ["Zürich", None, 56, datetime.date(2024, 3, 2), True, "00501"],
    ["Oslo", 4.5, 1234567, datetime.date(2024, 3, 20), False, "10001"],
    ["Zürich", 0.07, 7800, datetime.date(2024, 4, 2), True, "01234"],
    ["Oslo", -6000.5, 900, datetime.date(2024, 5, 13), False, "90210"],
]
EXPECTED = pd.DataFrame(ROWS, columns=NAMES).astype(
    {"city": "category", "day": "datetime64[us]", "paid": "category", "zip": "category"}
)
EUROPEAN = str.maketrans(",.", ".,")


def text(delimiter=",", number=str, day=str, missing="", quote=" ,", rows=ROWS, header=True):
    def cell(value):
        forms = {float: number, int: number, datetime.date: day, type(None): lambda _: missing}
        written = forms.get(type(value), str)(value)
        needed = quote == "all" or (delimiter[0] in quote and delimiter[0] in written)
        return f'"{written}"' if needed else written

    return "".join(delimiter.join(map(cell, row)) + "\n" for row in [NAMES] * header + rows)


def with_line(line, place):
    lines = text().splitlines()
    return "\n".join([*lines[:place], line, *lines[place:]]) + "\n"


TOTALS = ["Total", -4784.18, 1258723, None, None, None]
FORMS = {
    "plain": text(),
    "semicolons": text(";"),
    "tabs": text("\t"),
    "pipes": text("|"),
    "runs of spaces": text("   ", missing="?"),
    "a space after each comma": text(", ", quote="all"),
    "all quoted": text(quote="all"),
    "windows line ends": text().replace("\n", "\r\n"),
    "mac line ends": text().replace("\n", "\r"),
    "no last line end": text().rstrip(),
    "utf-8 with a mark": text().encode("utf-8-sig"),
    "utf-16": text("\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + text()).encode("utf-16-be"),
    "windows text": text().encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", text()),
    "decimal commas": text(";", number=lambda x: str(x).translate(EUROPEAN)),
    "quoted decimal commas": text(number=lambda x: str(x).translate(EUROPEAN)),
    "thousands commas": text(number="{:,}".format),
    "thousands points": text(";", number=lambda x: f"{x:,}".translate(EUROPEAN)),
    "thousands spaces": text(";", number=lambda x: f"{x:,}".replace(",", "\xa0")),
    "exponents": text(number="{:.9e}".format),
    "currency": text(number=lambda x: f"(${-x:,})" if x < 0 else f"${x:,}"),
    "day first": text(day="{:%d/%m/%Y}".format),
    "month first": text(day="{:%m/%d/%y}".format),
    "dotted dates": text(day="{:%d.%m.%Y}".format),
    "month names": text(day="{:%b %d, %Y}".format),
    **{f"{mark} for missing": text(missing=mark) for mark in ("NA", "n/a", "None", "#N/A", " ")},
    "stray spaces and case": text().replace("Zürich,0.07", " zürich ,0.07").replace("True", "TRUE"),
    "title": "Sales, by city\n\n" + text(),
    "padded title": "Sales report,,,,,\n,,,,,\n" + text(),
    "details": "Exported:,2024-06-01\nRows,6\n\n" + text(),
    "comments": '# made by "export, v2\n' + with_line("# second, half", 4),
    "commented header": "# " + text(),
    "group names": "Where,Amounts,,,Other,\n" + text(),
    "units": with_line(",EUR,pieces,,,", 1),
    "survey questions and keys": with_line(
        "Where?,What price?,How many?,When?,Paid?,Zip code\n{Q1},{Q2},{Q3},{Q4},{Q5},{Q6}", 1
    ),
    "dashes for units": with_line(",-,-,,,", 1),
    "blank rows": with_line("", 3) + ",,,,,\n  \n\n",
    "repeated header": with_line(",".join(NAMES), 4),
    "footnote": text() + "\nSource: our own books\n",
    "totals": text(rows=[*ROWS, TOTALS]),
    "unlabelled totals": text(rows=[*ROWS, [None, *TOTALS[1:]]]),
    "subtotals": with_line("Spring total,1211.75,15400,,,", 3),
    "averages": text() + "Average,-956.6,209787.2,,,\n",
    "empty columns": text(";").replace("\n", ";;\n"),
    "closing delimiter in the rows": text().replace("\n", ",\n").replace("zip,", "zip"),
    "closing delimiter in the header": text().replace("zip", "zip,"),
    "separator line": "sep=;\n" + text(";"),
    "workbook": [NAMES, *ROWS],
    "workbook with trimmings": [["Sales"], [], *([None, *row] for row in [NAMES, *ROWS, TOTALS])],
    "workbook of text": [line.split("\t") for line in text("\t").splitlines()],
}


@pytest.mark.parametrize("block", [delimited.BLOCK_CHARACTERS, 60], ids=["small", "large"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_frame(read, monkeypatch, form, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    pd.testing.assert_frame_equal(read(FORMS[form]), EXPECTED, check_exact=True)


def test_every_form_gives_the_same_trials(saved):
    paths = [saved(content, f"{place}.csv") for place, content in enumerate(FORMS.values())]
    settings = {"learners": ["ga"], "budget": 200, "repeats": 1, "truth_table": True}
    results = evoann.compare(paths, target="paid", n_jobs=1, progress=False, **settings)
    errors = results.trials["train_mse"]
    assert len(errors) == len(FORMS)
    assert errors.nunique(dropna=False) == 1 and errors.notna().all()


@pytest.mark.parametrize("content", [text(header=False), "Sales\n" + text(";", header=False), ROWS])
def test_a_table_without_a_header_keeps_every_row(read, content):
    expected = EXPECTED.set_axis([f"column {n}" for n in range(1, 7)], axis=1)
    pd.testing.assert_frame_equal(read(content), expected)


def test_each_guess_is_logged_with_its_override(read, caplog):
    content = "Sales\n" + text(";", lambda x: str(x).translate(EUROPEAN), "{:%d/%m/%Y}".format)
    with caplog.at_level("INFO", "evoann"):
        notes = read(content.encode("cp1252")).attrs["notes"]
    assert notes == caplog.messages
    for flag in ("--encoding", "--delimiter", "--skip-rows", "--decimal", "--no-day-first"):
        assert sum(flag in note for note in notes) == 1


def test_floats_come_back_to_the_last_bit(read):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    for content in frame.to_csv(index=False), frame.to_csv(index=False, sep=";", decimal=","):
        pd.testing.assert_frame_equal(read(content), frame, check_exact=True)


def test_public_tables_have_their_published_shapes(shared_data):
    sources = pd.read_csv(shared_data / "SOURCES.tsv", sep="\t")
    for path, rows, columns in sources[["path", "rows", "columns"]].itertuples(index=False):
        frame = read_table(shared_data / path)
        if path.endswith(".dt") and frame.attrs["task"] == "classification":
            columns -= frame["class"].nunique() - 1
        assert frame.shape == (rows, 15 if "AirQuality" in path else columns), path
