"""Later tables: their rows, their units and their calendars."""

import numpy as np
import pandas as pd
import pytest

NUMBERS = np.arange(1, 200) / 2
FORECAST = ("--order", "day", "--window", 3, "--horizon", 2)


def doubled(unit):
    return pd.DataFrame({"amount": [f"{x}{unit}" for x in NUMBERS], "y": 2 * NUMBERS})


def test_every_row_is_answered_in_order(predicted, rng):
    table = pd.DataFrame(rng.normal(size=(50, 3)), columns=list("aby"))
    table.insert(0, "id", [f"r{x}" for x in range(50)])
    later = {"id": ["r1", None, "r3", "Total"], "a": [1, None, 3, 7], "b": [2, None, 1, 9]}
    assert predicted(table, later)["id"].fillna("").tolist() == ["r1", "", "r3", "Total"]


def test_a_total_among_numbers_is_answered_too(predicted, rng):
    table = pd.DataFrame(rng.normal(size=(50, 3)), columns=list("aby"))
    assert len(predicted(table, {"a": [1, 3, "Total"], "b": [2, 4, 6]})) == 3


@pytest.mark.parametrize(
    ("unit", "cell", "expected"),
    [
        ("%", "62.5%", 125),
        ("%", "62.5", 125),
        (" kg", "30000 g", 60),
        (" kg", "30", 60),
    ],
)
def test_numbers_are_read_in_the_unit_of_training(predicted, unit, cell, expected):
    found = predicted(doubled(unit), {"amount": [cell]})["prediction"]
    assert float(found[0]) == pytest.approx(expected, abs=3)


@pytest.mark.parametrize(("unit", "cell", "words"), [(" kg", "3 lb", "'lb'"), ("%", "0.6", "%")])
def test_a_unit_that_cannot_be_converted_is_refused(predicted, unit, cell, words):
    done = predicted(doubled(unit), {"amount": [cell]})
    assert (done.code, "'amount'" in done.err, words in done.err) == (2, True, True)


def test_signed_labels_stay_as_they_are(predicted):
    table = pd.DataFrame({"x": NUMBERS, "class": np.where(NUMBERS > 50, "+ve", "-ve")})
    assert predicted(table, {"x": [1, 99]})["prediction"].tolist() == ["-ve", "+ve"]


def stamps(end, step, form=None, zone=None):
    days = pd.date_range(end=end, periods=80, freq=step, tz=zone)
    return days.strftime(form) if form else days.map(pd.Timestamp.isoformat)


@pytest.mark.parametrize(
    ("days", "following"),
    [
        (
            stamps("2024-05-31", "B", zone="Europe/Berlin"),
            ["2024-06-03T00:00:00+02:00", "2024-06-04T00:00:00+02:00"],
        ),
        (
            stamps("2024-05-31", "ME", zone="Asia/Tokyo"),
            ["2024-06-30T00:00:00+09:00", "2024-07-31T00:00:00+09:00"],
        ),
        (stamps("2024-05-31", "BME", "%Y-%m-%d"), ["2024-06-28", "2024-07-31"]),
        (stamps("2024-05-01", "BMS", "%Y-%m-%d"), ["2024-06-03", "2024-07-01"]),
        (stamps("2024-06-28", "BQE", "%Y-%m-%d"), ["2024-09-30", "2024-12-31"]),
        (stamps("2024-01-31", "D", "%Y%m%d"), ["20240201", "20240202"]),
        (stamps("2024-01-31", "D", "%d/%m/%Y"), ["01/02/2024", "02/02/2024"]),
        (stamps("2023-12-01", "MS", "%Y%m"), ["202401", "202402"]),
    ],
)
def test_forecasts_follow_the_calendar(predicted, rng, caplog, days, following):
    table = pd.DataFrame({"day": days, "y": rng.normal(size=80)})
    assert predicted(table, table, FORECAST, ["--ahead"])["day"].tolist() == [*days, *following]
    assert "missing" not in caplog.text


def test_blank_months_get_real_forecasts(predicted):
    months = np.arange(132)
    truth = 100 + months + 30 * np.sin(months * np.pi / 6)
    table = pd.DataFrame({"month": pd.date_range("2010", periods=132, freq="MS"), "y": truth})
    fit, blank = ("--order", "month", "--window", 12), table.assign(y=table["y"][:120])
    for found in (
        predicted(table[:120], blank, fit),
        predicted(table[:120], table[:120], fit, ["--ahead", 12]),
    ):
        assert found["prediction"][120:].astype(float).tolist() == pytest.approx(
            truth[120:], abs=12
        )
