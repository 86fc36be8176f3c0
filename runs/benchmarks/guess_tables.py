"""Generated tables for guesses.py: some that leak under a random split, and more that do not.

Each maker takes a random generator and draws its own size, noise and spellings. The target is `y`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd


class Case(NamedTuple):
    table: pd.DataFrame
    subjects: np.ndarray | None = None
    """Rows that share one of these labels must not be on both sides of a split."""
    times: np.ndarray | None = None
    """Test rows must be later than training rows, by these times."""
    wild: str | None = None
    """A column whose wild cells must be clipped."""


Maker = Callable[[np.random.Generator], Case]
LEAKY: dict[str, Maker] = {}
ORDINARY: dict[str, Maker] = {}
HELD_BACK: set[str] = set()
"""The kinds that were added after the rules had been settled."""

SUBJECT_NAMES = [
    "patient",
    "subject_id",
    "patient_nbr",
    "USUBJID",
    "volunteer",
    "cliente",
    "Proband",
    "患者",
    "v7",
]
FACTOR_NAMES = ["product", "household", "customer", "animal", "store_id", "Stadt", "artículo", "v3"]
DATE_NAMES = ["date", "timestamp", "fecha", "Datum", "built", "日付", "v1"]


def kind(among: dict[str, Maker], held_back: bool = False) -> Callable[[Maker], Maker]:
    def register(maker: Maker) -> Maker:
        name = maker.__name__.replace("_", " ")
        among[name] = maker
        if held_back:
            HELD_BACK.add(name)
        return maker

    return register


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def frame(values: np.ndarray, prefix: str = "m") -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix(prefix)


def as_text(codes: np.ndarray) -> list[str]:
    return [f"K{code:03d}" for code in codes]


def as_identifiers(rng, codes: np.ndarray):
    scattered = rng.choice(10**6, codes.max() + 1, replace=False)[codes]
    return pick(rng, codes + 1, scattered, as_text(codes), [f"{x:x}z" for x in scattered])


def members(rng, counts=(20, 30, 60, 100, 300), sizes=(3, 5, 10, 30)) -> np.ndarray:
    """Each row's subject. Subjects have equal or unequal numbers of rows, in order or shuffled."""
    count, size = pick(rng, *counts), pick(rng, *sizes)
    who = np.repeat(np.arange(count), pick(rng, size, 1 + rng.poisson(size - 1, count)))
    return pick(rng, who, rng.permutation(who))


def each(rng, who: np.ndarray, *shape: int) -> np.ndarray:
    """A normal draw for each subject, repeated in its rows."""
    return rng.normal(size=(who.max() + 1, *shape))[who]


def signatures(rng, who: np.ndarray, noises=(0.05, 0.3, 0.6)) -> pd.DataFrame:
    width = pick(rng, 5, 8, 20)
    return frame(each(rng, who, width) + rng.normal(0, pick(rng, *noises), (len(who), width)))


def with_subjects(rng, table: pd.DataFrame, who: np.ndarray, y) -> Case:
    table.insert(pick(rng, 0, table.shape[1]), pick(rng, *SUBJECT_NAMES), as_identifiers(rng, who))
    return Case(table.assign(y=y), subjects=who)


def labels(values: np.ndarray) -> np.ndarray:
    return np.where(values > np.median(values), "high", "low")


def either_task(rng, values: np.ndarray) -> np.ndarray:
    return pick(rng, values, labels(values))


def noisy(rng, signal: np.ndarray, shares=(0.1, 0.2, 0.5)) -> np.ndarray:
    return signal + rng.normal(0, pick(rng, *shares) * np.std(signal), len(signal))


def rows(rng) -> int:
    return pick(rng, 150, 300, 600, 2000)


def walks(rng) -> tuple[pd.DataFrame, pd.DatetimeIndex]:
    count = rows(rng)
    table = frame(rng.normal(size=(count, pick(rng, 2, 3, 10))).cumsum(axis=0))
    dates = pd.date_range("2015-03-02", periods=count, freq=pick(rng, "D", "D", "B", "h", "W"))
    return table.assign(y=rng.normal(size=count).cumsum()), dates


def dated(rng, table: pd.DataFrame, dates, is_leaky: bool) -> Case:
    table = table.assign(**{pick(rng, *DATE_NAMES): dates})
    order = pick(rng, np.arange(len(table)), rng.permutation(len(table)))
    times = np.asarray(dates)[order] if is_leaky else None
    return Case(table.iloc[order].reset_index(drop=True), times=times)


def random_dates(rng, count: int, years: int) -> tuple[pd.DatetimeIndex, np.ndarray]:
    days = rng.integers(0, 365 * years, count)
    return pd.Timestamp("2008-01-01") + pd.to_timedelta(days, "D"), days / 365.2425


@kind(LEAKY)
def subjects_with_coin_flip_labels(rng):
    who = members(rng)
    return with_subjects(rng, signatures(rng, who), who, labels(each(rng, who)))


@kind(LEAKY)
def subjects_that_are_faintly_alike(rng):
    who = members(rng, counts=(60, 100, 300))
    return with_subjects(rng, signatures(rng, who, (1.0, 2.0)), who, labels(each(rng, who)))


@kind(LEAKY)
def subjects_with_an_effect_on_a_quantity(rng):
    who = members(rng)
    table = signatures(rng, who, (0.05, 0.3))
    return with_subjects(rng, table, who, noisy(rng, each(rng, who) + 0.5 * table["m0"]))


@kind(LEAKY)
def subjects_numbered_by_class(rng):
    who = members(rng)
    return with_subjects(rng, signatures(rng, who), who, labels(who))


@kind(LEAKY)
def subjects_with_fixed_traits(rng):
    who = members(rng, counts=(30, 60, 100, 300))
    table = frame(rng.normal(size=(len(who), 3))).assign(
        height=(170 + 9 * each(rng, who)).round(1),
        bmi=(25 + 4 * each(rng, who)).round(1),
        sex=labels(each(rng, who)),
    )
    return with_subjects(rng, table, who, labels(each(rng, who)))


@kind(LEAKY)
def subjects_in_the_index(rng):
    who = members(rng)
    table = signatures(rng, who).assign(y=labels(each(rng, who)))
    return Case(table.set_axis(pd.Index(as_text(who), name=pick(rng, *SUBJECT_NAMES))), who)


@kind(LEAKY)
def copied_rows(rng):
    who = members(rng, counts=(30, 100, 300), sizes=(2, 5))
    table = frame(each(rng, who, pick(rng, 4, 10)).round(pick(rng, 1, 6)))
    return Case(table.assign(y=either_task(rng, each(rng, who))), who)


@kind(LEAKY)
def dated_walks(rng):
    return dated(rng, *walks(rng), True)


@kind(LEAKY)
def walks_with_a_week_or_a_customer(rng):
    table, dates = walks(rng)
    week = np.arange(len(table)) // 7
    extra = pick(rng, week, week % 52, as_text(week), rng.integers(0, 50, len(table)))
    return dated(rng, table.assign(**{pick(rng, "week", "customer_id"): extra}), dates, True)


@kind(LEAKY)
def walks_on_an_index(rng):
    table, dates = walks(rng)
    return Case(table.set_axis(dates), times=dates.to_numpy())


@kind(LEAKY)
def walks_with_numbers_for_times(rng):
    table, _ = walks(rng)
    dates = pd.date_range("2015-03-02", periods=len(table))
    compact, seconds = dates.strftime("%Y%m%d").astype(int), dates.as_unit("s").astype(int)
    times = np.asarray(pick(rng, compact, seconds, np.arange(len(table))))
    return Case(table.assign(**{pick(rng, *DATE_NAMES): times}), times=times)


@kind(LEAKY)
def walks_with_a_class(rng):
    table, dates = walks(rng)
    return dated(rng, table.assign(y=labels(table["y"])), dates, True)


@kind(LEAKY)
def a_wild_cell(rng):
    table = frame(rng.normal(size=(rows(rng), 3)))
    table["y"] = either_task(rng, noisy(rng, table["m0"].to_numpy()))
    table.loc[rng.choice(len(table), pick(rng, 1, 2, 10)), "m0"] = pick(rng, 999_999, -9999)
    return Case(table, wild="m0")


@kind(ORDINARY)
def independent_numbers(rng):
    table = frame(rng.normal(size=(rows(rng), pick(rng, 2, 8, 40))) * 10).round(pick(rng, 0, 3))
    return Case(table.assign(y=either_task(rng, noisy(rng, table["m0"] + table["m1"] ** 2 / 10))))


@kind(ORDINARY)
def a_small_count(rng):
    count = rows(rng)
    size = rng.integers(1, pick(rng, 6, 8, 13), count)
    table = pd.DataFrame({pick(rng, *FACTOR_NAMES): size, "income": rng.normal(50, 9, count)})
    return Case(table.assign(y=noisy(rng, 100 * size + table["income"])))


@kind(ORDINARY)
def products_that_set_the_price(rng):
    which = rng.integers(0, pick(rng, 12, 20, 40), rows(rng))
    width, noise = pick(rng, 1, 2, 3), pick(rng, 0, 0.05, 0.2)
    table = frame(each(rng, which, width) + rng.normal(0, noise, (len(which), width)))
    table[pick(rng, *FACTOR_NAMES)] = as_identifiers(rng, which)
    return Case(table.assign(y=noisy(rng, each(rng, which) + table["m0"])))


@kind(ORDINARY)
def a_category_with_many_levels(rng):
    which = rng.integers(0, pick(rng, 20, 60, 150), pick(rng, 600, 2000))
    table = frame(rng.normal(size=(len(which), 4)))
    table[pick(rng, *FACTOR_NAMES)] = as_text(which)
    return Case(table.assign(y=either_task(rng, noisy(rng, each(rng, which) + table["m0"]))))


@kind(ORDINARY)
def age_beside_body_measures(rng):
    age = rng.integers(2, pick(rng, 14, 19, 80), rows(rng))
    measures = [noisy(rng, np.sqrt(age), (0.05, 0.3)) for _ in range(pick(rng, 2, 5))]
    table = frame(np.transpose(measures)).assign(**{pick(rng, "age", "Alter", "edad"): age})
    return Case(table.assign(y=pick(rng, noisy(rng, age**1.5), labels(age))))


@kind(ORDINARY)
def cities_and_their_regions(rng):
    city = rng.integers(0, pick(rng, 12, 20, 40, 100), pick(rng, 600, 2000))
    spelled = pick(rng, as_text, np.asarray)
    table = pd.DataFrame({"city": spelled(city), "region": spelled(city // pick(rng, 2, 4, 5))})
    if rng.random() < 0.3:
        table["rooms"] = rng.integers(1, 5, len(city))
    return Case(table.assign(y=either_task(rng, noisy(rng, each(rng, city), (0.5,)))))


@kind(ORDINARY)
def a_smooth_trend_in_a_date(rng):
    dates, years = random_dates(rng, rows(rng), pick(rng, 3, 15))
    share = years / years.max()
    trend = pick(rng, share, np.exp(3 * share), np.tanh(6 * share - 3), (share - 0.4) ** 2)
    table = pd.DataFrame({"mileage": noisy(rng, 1 - share, (0.5, 5))})
    return dated(rng, table.assign(y=either_task(rng, noisy(rng, trend))), dates, False)


@kind(ORDINARY)
def seasons_and_weekdays(rng):
    dates, years = random_dates(rng, rows(rng), pick(rng, 1, 3, 6))
    table = frame(rng.normal(size=(len(dates), 2)))
    signal = np.sin(2 * np.pi * years) + pick(rng, 0, 1) * (dates.day_of_week > 4) + table["m0"]
    return dated(rng, table.assign(y=noisy(rng, signal)), dates, False)


@kind(ORDINARY)
def a_date_that_does_not_matter(rng):
    table = frame(rng.normal(size=(rows(rng), 4)))
    table["y"] = either_task(rng, noisy(rng, table["m0"]))
    return dated(rng, table, random_dates(rng, len(table), pick(rng, 1, 10))[0], False)


@kind(ORDINARY)
def walks_that_explain_the_target(rng):
    table, dates = walks(rng)
    return dated(rng, table.assign(y=noisy(rng, table["m0"] - table["m1"])), dates, False)


@kind(ORDINARY)
def a_customer_that_does_not_matter(rng):
    who = members(rng)
    table = frame(rng.normal(size=(len(who), 4)))
    y = either_task(rng, noisy(rng, table["m0"]))
    return Case(table.assign(**{pick(rng, "cliente", "volunteer", "user"): as_text(who)}, y=y))


@kind(ORDINARY)
def subjects_whose_inputs_explain_the_target(rng):
    who = members(rng)
    table = signatures(rng, who)
    return Case(table.assign(site=as_text(who), y=noisy(rng, table["m0"] + table["m1"])))


@kind(ORDINARY)
def a_few_large_amounts(rng):
    count = rows(rng)
    is_large = np.arange(count) < max(pick(rng, 0.005, 0.03, 0.08) * count, 3)
    amount = np.where(is_large, rng.uniform(500, 5000, count), rng.uniform(5, 25, count))
    fee = amount / 100 + rng.normal(0, pick(rng, 0.01, 0.5), count)
    return Case(pd.DataFrame({"amount": amount, "other": rng.normal(size=count), "y": fee}))


@kind(ORDINARY)
def a_curve_over_a_sorted_grid(rng):
    x = np.linspace(0.5, 10, rows(rng))
    table = pd.DataFrame({"x": x, "other": pick(rng, x**2, np.cos(x), rng.normal(size=len(x)))})
    return Case(table.assign(y=noisy(rng, np.sin(pick(rng, 1, 5) * x), (0.001, 0.2))))


@kind(ORDINARY)
def answers_to_a_survey(rng):
    attitude = rng.normal(size=rows(rng))
    answers = attitude[:, None] + rng.normal(0, 0.7, (len(attitude), pick(rng, 3, 5, 12)))
    return Case(frame((answers + 3).round().clip(1, 5)).assign(y=labels(noisy(rng, attitude))))


@kind(LEAKY)
def subjects_among_irrelevant_and_missing_cells(rng):
    who = members(rng)
    table = signatures(rng, who).join(frame(rng.normal(size=(len(who), 15)), "noise"))
    table = table.mask(rng.random(table.shape) < 0.05).assign(
        ward=as_text(rng.integers(0, 4, len(who)))
    )
    return with_subjects(rng, table, who, rng.choice(list("abc"), who.max() + 1)[who])


@kind(LEAKY)
def subjects_enrolled_one_after_another(rng):
    who = members(rng)
    days = 5 * who + rng.integers(0, 60, len(who))
    table = signatures(rng, who).assign(visit=pd.Timestamp("2019") + pd.to_timedelta(days, "D"))
    return with_subjects(
        rng, table, who, pick(rng, labels(each(rng, who)), noisy(rng, each(rng, who)))
    )


@kind(LEAKY)
def subjects_of_whom_few_return(rng):
    count = pick(rng, 300, 1000)
    who = rng.permutation(np.repeat(np.arange(count), rng.geometric(0.7, count)))
    return with_subjects(rng, signatures(rng, who), who, labels(each(rng, who)))


@kind(LEAKY)
def a_dozen_subjects_with_many_rows(rng):
    who = members(rng, counts=(10, 12, 16), sizes=(40, 200))
    return with_subjects(rng, signatures(rng, who), who, either_task(rng, each(rng, who)))


@kind(LEAKY)
def an_oversampled_rare_class(rng):
    count = rows(rng)
    is_rare = np.arange(count) < count // 10
    who = np.r_[np.arange(count), rng.choice(np.flatnonzero(is_rare), count // 2)]
    table = frame(each(rng, who, 5) * 20).round(pick(rng, 0, 2))
    return Case(table.assign(y=np.where(is_rare[who], "fraud", "fine")), who)


@kind(LEAKY)
def walks_of_several_stores(rng):
    stores, days = pick(rng, 3, 10, 25), pick(rng, 60, 200)
    table = frame(rng.normal(size=(days, stores, 4)).cumsum(axis=0).reshape(-1, 4))
    table = table.rename(columns={"m3": "y"}).assign(store=as_text(np.tile(range(stores), days)))
    return dated(rng, table, pd.date_range("2021", periods=days).repeat(stores), True)


@kind(LEAKY)
def walks_with_drift_and_noise(rng):
    table, dates = walks(rng)
    y = noisy(rng, table["y"].to_numpy(), (0.05, 0.15)) + pick(rng, 0, 0.1) * np.arange(len(table))
    return dated(rng, table.assign(y=y), dates, True)


@kind(LEAKY)
def short_monthly_walks(rng):
    months = pd.period_range("2012-01", periods=pick(rng, 48, 72, 120), freq="M")
    table = frame(rng.normal(size=(len(months), 4)).cumsum(axis=0)).rename(columns={"m3": "y"})
    return Case(table.set_axis(pick(rng, months, months.to_timestamp())), times=months.asi8)


@kind(ORDINARY)
def rows_sorted_by_class(rng):
    label = np.sort(rng.integers(0, pick(rng, 2, 3, 10), rows(rng)))
    table = signatures(rng, label, (0.5, 2)).assign(batch=np.arange(len(label)) // 400)
    return Case(table.iloc[:, : None if len(label) > 400 else -1].assign(y=as_text(label)))


@kind(ORDINARY)
def a_factorial_design_with_replicates(rng):
    levels = [np.linspace(0.5, 3, pick(rng, 3, 5, 9)) for _ in range(pick(rng, 2, 3))]
    grid = np.stack(np.meshgrid(*levels, indexing="ij"), axis=-1).reshape(-1, len(levels))
    grid = np.repeat(grid, pick(rng, 2, 4), axis=0)
    return Case(frame(grid).assign(y=noisy(rng, grid.prod(axis=1))))


@kind(ORDINARY)
def counts_and_a_rare_class(rng):
    table = frame(rng.poisson(rng.choice([3, 30, 3000], 8), (pick(rng, 600, 2000), 8)))
    risk = noisy(rng, table["m0"].to_numpy(float), (0.01, 0.5))
    return Case(table.assign(y=np.where(risk > np.quantile(risk, 0.95), "yes", "no")))


@kind(ORDINARY)
def species_and_their_measurements(rng):
    species = rng.integers(0, pick(rng, 3, 7, 15), rows(rng))
    table = signatures(rng, species, (0.6, 1.0)).iloc[:, : pick(rng, 3, 5)]
    return Case(table.assign(kind=as_text(species), y=noisy(rng, each(rng, species) + table["m0"])))


@kind(ORDINARY)
def districts_with_a_population(rng):
    which = rng.integers(0, pick(rng, 15, 30, 50, 80), pick(rng, 600, 2000))
    table = pd.DataFrame({"district": as_text(which), "area": rng.normal(90, 20, len(which))})
    table["population"] = rng.integers(2000, 90_000, which.max() + 1)[which]
    return Case(table.assign(y=noisy(rng, table["area"] * (5 + each(rng, which)))))


@kind(ORDINARY)
def a_price_that_rose_on_one_day(rng):
    dates, years = random_dates(rng, rows(rng), pick(rng, 2, 8))
    table = pd.DataFrame({"size": rng.normal(size=len(dates))})
    y = noisy(rng, table["size"] + 2 * (years > rng.uniform(0.2, 0.8) * years.max()))
    return dated(rng, table.assign(y=y), dates, False)


@kind(ORDINARY)
def demand_that_follows_the_weather(rng):
    dates = pd.date_range("2016", periods=pick(rng, 365, 730, 1500))
    spells = pd.Series(rng.normal(0, 8, len(dates))).ewm(alpha=0.3).mean()
    warmth = 12 - 10 * np.cos(2 * np.pi * dates.day_of_year.to_numpy() / 365) + spells
    y = noisy(rng, pick(rng, (warmth - 15) ** 2, np.abs(warmth - 15), warmth), (0.2, 0.5))
    return dated(rng, pd.DataFrame({"warmth": warmth, "y": y}), dates, False)


@kind(ORDINARY)
def cars_by_make_and_year(rng):
    count = rows(rng)
    make, year = rng.integers(0, pick(rng, 10, 35), count), np.sort(rng.integers(1990, 2024, count))
    power = (120 + 30 * each(rng, make) + year - 1990 + rng.normal(0, 15, count)).round()
    table = pd.DataFrame({"make": as_text(make), "built": year, "power": power})
    table["mileage"] = ((2025 - year) * rng.gamma(9, 1400, count)).round()
    return Case(
        table.assign(y=noisy(rng, power * np.exp(0.3 * each(rng, make) + (year - 2024) / 9)))
    )


@kind(LEAKY, held_back=True)
def recordings_of_speakers(rng):
    """Correlated measurements, of which a few factors belong to the speaker."""
    who = members(rng, counts=(24, 40, 80), sizes=(6, 25))
    factors = each(rng, who, 6) + rng.normal(0, pick(rng, 0.2, 0.5), (len(who), 6))
    table = frame(np.exp(factors @ rng.normal(0, 0.3, (6, pick(rng, 10, 70)))))
    age = (50 + 15 * each(rng, who)).round()
    return with_subjects(rng, table, who, pick(rng, age, np.where(age > 60, "ill", "well")))


@kind(LEAKY, held_back=True)
def subjects_whose_labels_sometimes_change(rng):
    who = members(rng)
    return with_subjects(rng, signatures(rng, who), who, labels(noisy(rng, each(rng, who))))


@kind(LEAKY, held_back=True)
def prices_at_irregular_times(rng):
    count = rows(rng)
    table = frame(100 * np.exp(rng.standard_t(4, (count, 4)).cumsum(axis=0) / 50))
    seconds = pd.to_timedelta(rng.integers(1, 90_000, count).cumsum(), "s")
    return dated(rng, table.rename(columns={"m3": "y"}), pd.Timestamp("2022") + seconds, True)


@kind(LEAKY, held_back=True)
def slowly_changing_sensors(rng):
    count = rows(rng)
    table = frame(rng.normal(size=(count, 6))).ewm(alpha=pick(rng, 0.02, 0.1), adjust=False).mean()
    dates = pd.date_range("2023", periods=count, freq="10min")
    return dated(rng, table.rename(columns={"m5": "y"}), dates, True)


@kind(ORDINARY, held_back=True)
def salaries_by_job_and_date_of_hire(rng):
    dates, years = random_dates(rng, rows(rng), pick(rng, 8, 15))
    job = rng.integers(0, pick(rng, 9, 25, 45), len(dates))
    table = pd.DataFrame(
        {"job": as_text(job), "grade": job % 5, "age": (noisy(rng, 50 - years, (1,))).round()}
    )
    y = noisy(rng, np.exp(0.3 * each(rng, job) - 0.04 * years))
    return dated(rng, table.assign(y=y), dates, False)


@kind(ORDINARY)
def orders_of_catalogue_items(rng):
    item = rng.integers(0, pick(rng, 15, 30, 45), pick(rng, 600, 2000))
    table = pd.DataFrame({"sku": as_identifiers(rng, item), "brand": as_text(item // 3)})
    table["grams"] = rng.integers(50, 5000, item.max() + 1)[item]
    table["count"] = rng.integers(1, 6, len(item))
    y = table["count"] * np.exp(each(rng, item) / 2)
    return Case(table.assign(y=pick(rng, y.to_numpy(), noisy(rng, y.to_numpy()))))


@kind(ORDINARY, held_back=True)
def hourly_load_by_the_clock(rng):
    dates = pd.date_range("2024", periods=pick(rng, 400, 1000, 3000), freq="h")
    hour = dates.hour.to_numpy()
    load = np.exp(-((hour - 8) ** 2) / 12) + 1.5 * np.exp(-((hour - 18) ** 2) / 16)
    table = pd.DataFrame({"hour": hour, "wind": rng.gamma(2, 3, len(hour))})
    table = table.iloc[:, pick(rng, 0, 1) :].assign(y=noisy(rng, load, (0.2, 0.5)))
    return dated(rng, table, dates, False)


@kind(ORDINARY, held_back=True)
def a_score_with_a_pass_mark(rng):
    score = rng.integers(0, pick(rng, 30, 100, 400), rows(rng))
    table = frame(
        np.transpose([noisy(rng, score, (0.1, 1)).round() for _ in range(pick(rng, 1, 6))])
    )
    bands = np.digitize(score, np.quantile(score, pick(rng, [0.6], [0.2, 0.4, 0.6, 0.8])))
    return Case(table.assign(score=score, y=as_text(bands)))


@kind(ORDINARY, held_back=True)
def skewed_sizes_and_their_costs(rng):
    size = rng.lognormal(0, pick(rng, 1, 2, 2.5), rows(rng))
    y = size * rng.normal(3, 0.3, len(size))
    return Case(pd.DataFrame({"size": size, "distance": rng.random(len(size)), "y": y}))


@kind(ORDINARY, held_back=True)
def pupils_in_schools(rng):
    school = members(rng, counts=(15, 40, 120), sizes=(10, 30))
    table = frame(0.5 * each(rng, school, 5) + rng.normal(size=(len(school), 5)))
    y = noisy(rng, table["m0"].to_numpy() + 0.5 * each(rng, school), (0.5,))
    return Case(table.assign(school=as_identifiers(rng, school), y=either_task(rng, y)))
