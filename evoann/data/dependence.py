"""Find rows that are not independent: copies, the rows of one subject, and neighbours in time.

A random split leaks when rows resemble each other and also share a part of the target that the
inputs do not explain. A network can then recognise a test row's relatives and recall their targets.
The evidence is in the cells alone, so no column's name is read. docs/data.md states the rules, and
runs/benchmarks/guesses.py counts how often they are wrong.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoann.data.columns import as_numbers, cycles_shown
from evoann.data.kinds import all_numbers, column_kind
from evoann.data.table_options import PredictionTask
from evoann.data.timeline import numbers_as_dates

_FEWEST_LEVELS = 8
"""Fewer subjects or times than this cannot fill training, validation and test sets."""
_MANY_LEVELS = 50
"""More levels than this suggest a sample from a population, rather than a fixed list."""
_MEASUREMENTS = 4
"""So many measured inputs can tell rows apart. Fewer may only describe a category."""
_STANDARD_ERRORS = 3
_FOLDS = 5
_PLACE = "\0place"  # A name that no other column has.

# These bound the cost on large tables.
_SAMPLE_ROWS, _ROWS_IN_TIME, _PAIRS, _FIRST_ROWS = 20_000, 5000, 1000, 100
_COLUMNS, _ONE_HOT_LEVELS, _SMALL_TABLE = 50, 30, 50_000


class Dependence(NamedTuple):
    """The column that names subjects, or else the column that gives the time, if either does."""

    subject: str | None = None
    time: str | None = None


def find_dependence(
    candidates: Mapping[str, pd.Series],
    inputs: pd.DataFrame,
    targets: pd.DataFrame,
    task: PredictionTask,
    looks_for_time: bool = True,
) -> Dependence:
    """Say which of `candidates`, if any, a split must follow so that it does not leak."""
    labels = [name for name, column in candidates.items() if _is_discrete(column.array)]
    clocks = [name for name, column in candidates.items() if _may_give_times(column)]
    clocks.sort(key=lambda name: candidates[name].dtype.kind != "M")
    if not (labels or clocks):
        return Dependence()
    sample = _Sample(inputs, targets, task)
    if len(sample.rows) < 2 * _FEWEST_LEVELS:
        return Dependence()
    leaks = {name: _leak_within_levels(sample, name, candidates[name]) for name in labels}
    subject = max(leaks, key=leaks.__getitem__) if any(leaks.values()) else None
    subjects = None if subject is None else pd.factorize(sample.of(candidates[subject]))[0]
    for name in clocks[:_COLUMNS] if looks_for_time else ():
        if _leaks_in_time(sample, name, candidates[name], subjects):
            return Dependence(time=name)
    return Dependence(subject=subject)


class _Sample:
    """A random sample of the rows, with their inputs and targets as standardised numbers.

    Of rows with equal inputs it holds one, since copies would make any column look like a subject.
    """

    def __init__(self, inputs: pd.DataFrame, targets: pd.DataFrame, task: PredictionTask) -> None:
        labelled = np.flatnonzero(targets.notna().all(axis=1))
        size = min(len(labelled), _SAMPLE_ROWS)
        rows = np.random.default_rng(0).choice(labelled, size, replace=False)
        shown = inputs.iloc[:, :_COLUMNS].take(rows)
        distinct = np.unique(_equal_rows(shown), return_index=True)[1]
        distinct.sort()
        self.rows, self._inputs = rows[distinct], shown.take(distinct)
        self.share = size / max(len(labelled), 1)
        self._targets, self._task = targets.take(self.rows), task

    def of(self, column: pd.Series) -> pd.Series:
        return column.take(self.rows)

    @cached_property
    def targets(self) -> np.ndarray:
        """(rows, outputs), with a total variance of 1."""
        code = _one_hot if self._task == "classification" else _standardised
        coded = np.hstack([code(column) for _, column in self._targets.items()])
        return coded / (np.sqrt(coded.var(axis=0).sum()) or 1)

    @cached_property
    def target_codes(self) -> np.ndarray:
        return _equal_rows(self._targets)

    @cached_property
    def _coded(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        parts, is_number = [], []
        for _, column in self._inputs.items():
            is_number.append(column_kind(column) in ("numeric", "date"))
            parts.append(_standardised(column) if is_number[-1] else _one_hot(column))
        owners = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        return np.hstack([np.empty((len(self.rows), 0)), *parts]), owners, np.array(is_number, bool)

    def inputs_without(self, name: str, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """Those rows' coded inputs, without column `name`, and which of the inputs are numbers."""
        coded, owners, is_number = self._coded
        kept = (self._inputs.columns.to_numpy(object) != name)[owners]
        return coded[rows][:, kept], is_number[owners][kept]


def _standardised(column: pd.Series) -> np.ndarray:
    """(rows, 1). The outermost 1% at each end is clipped, and missing cells take the mean."""
    is_date = column_kind(column) == "date"
    values = as_numbers(column, "date") if is_date else column.to_numpy(float, na_value=np.nan)
    is_known = np.isfinite(values)
    coded = np.zeros(len(values))
    if (known := np.sort(values[is_known])).size:
        tail = len(known) // 100
        low, high = known[tail], known[-1 - tail]
        if low < high:
            # Dividing first keeps the squares of huge values finite.
            shares = values[is_known].clip(low, high) / max(-low, high)
            coded[is_known] = (shares - shares.mean()) / (shares.std() or 1)
    return coded[:, None]


def _one_hot(column: pd.Series) -> np.ndarray:
    """(rows, commonest levels), centred, with a total variance of 1."""
    codes = pd.factorize(column.array, use_na_sentinel=False)[0]
    commonest = np.argsort(-np.bincount(codes), kind="stable")[:_ONE_HOT_LEVELS]
    marks = (codes[:, None] == commonest).astype(float)
    return (marks - marks.mean(axis=0)) / (np.sqrt(marks.var(axis=0).sum()) or 1)


def _unexplained(
    inputs: np.ndarray, bends: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Cross-validated errors of a ridge regression on `inputs`, with `bends` too if they help."""
    results = []
    for terms in (inputs, np.hstack([inputs, bends])):
        errors, gram, products = targets.copy(), terms.T @ terms, terms.T @ targets
        for fold in range(_FOLDS):
            held = terms[is_held := folds == fold]
            penalised = gram - held.T @ held + np.eye(len(gram))
            weights = np.linalg.solve(penalised, products - held.T @ targets[is_held])
            errors[is_held] -= held @ weights
        results.append(errors)
    return min(results, key=np.linalg.norm)


def _bends(numbers: np.ndarray) -> np.ndarray:
    """Centred terms that let a regression on standardised `numbers` bend at -1, 0 and 1."""
    hinges = np.hstack([np.abs(numbers - knot) for knot in (-1, 0, 1)])
    return hinges - hinges.mean(axis=0)


def _is_discrete(column: Any) -> bool:
    """Whether a column holds labels or whole numbers."""
    if column.dtype.kind == "f":
        first = np.asarray(column[:_FIRST_ROWS], float)
        return not (np.abs(np.modf(first)[0]) > 0).any()
    return column.dtype.kind != "M"


def _leak_within_levels(sample: _Sample, name: str, column: pd.Series) -> float:
    """How much of the target a row's level gives away, from 0 to 1. 0 unless levels are subjects.

    A product or a city also sets the target of its rows, and must stay an input. So a column only
    counts as naming subjects if it shows two of the four signs below.
    """
    is_number = column_kind(column) == "numeric"
    codes, levels = pd.factorize(sample.of(column), sort=is_number)
    if len(levels) < _FEWEST_LEVELS:
        return 0.0
    mates, neighbours = _pairs(codes)
    shared = _covariance(sample.targets, mates).sum()
    if mates.shape[1] < _FEWEST_LEVELS or shared < _STANDARD_ERRORS / np.sqrt(mates.shape[1]):
        return 0.0
    rows, places = np.unique(np.hstack([mates, neighbours]), return_inverse=True)
    inputs, is_measured = sample.inputs_without(name, rows)
    mates_in, neighbours_in = np.split(places.reshape(2, -1), [mates.shape[1]], axis=1)
    likeness = _likeness(inputs, mates_in)
    if is_number:
        # Children of one age are alike, but so are those of the next age. That is no identity.
        likeness -= np.maximum(_likeness(inputs, neighbours_in), 0)
    is_alike = likeness > 0.4
    is_measured &= np.not_equal(*inputs[mates_in]).mean(axis=0) > 0.5
    is_quantity = is_number and _covariance(sample.targets, neighbours).sum() > shared / 2
    if is_quantity and not is_alike.any():
        return 0.0
    paired = np.unique(mates_in)
    recognised = _share_recognised(inputs[paired][:, is_alike], codes[rows[paired]])
    # A sample of a long table holds fewer of each row's mates than the table does.
    with_mates = np.mean((codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1)) / sample.share
    signs = [
        # The target never changes within a level.
        _agreement(sample.target_codes, mates) > 0.99,
        # There are many levels, and more levels than rows in each.
        len(levels) > max(_MANY_LEVELS, len(codes) / len(levels)),
        # Several measurements vary within a level, but much less than between levels.
        np.sum(is_alike & is_measured) >= _MEASUREMENTS,
        # For most rows, the most similar other row has the same level.
        recognised * min(with_mates, 1) > 0.6,
    ]
    if sum(signs) < 2:
        return 0.0
    inputs, is_measured = sample.inputs_without(name, slice(None))
    errors = _unexplained(inputs, _bends(inputs[:, is_measured]), sample.targets, codes % _FOLDS)
    noise = np.square(errors).sum(axis=1).mean() / np.sqrt(mates.shape[1])
    if _covariance(errors, mates).sum() < max(0.05, _STANDARD_ERRORS * noise):
        return 0.0
    differences = np.square(np.subtract(*sample.targets[mates])).sum(axis=1)
    return float(1 - differences.mean() / 2) * (1 - len(levels) / len(codes))


def _pairs(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two arrays (2, pairs): rows of the same level, and rows of consecutive levels."""
    order = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
    pairs, is_same = np.array([order[:-1], order[1:]]), np.diff(codes[order]) == 0
    mates, neighbours = pairs[:, is_same], pairs[:, ~is_same]
    return _thinned(mates), _thinned(neighbours)


def _thinned(pairs: np.ndarray) -> np.ndarray:
    return pairs[:, :: pairs.shape[1] // _PAIRS + 1]


def _covariance(centred: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each column, the mean product of a pair's two values."""
    return np.einsum("ij,ij->j", *centred[pairs]) / max(pairs.shape[1], 1)


def _likeness(values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each column, the intraclass correlation: 1 if paired rows are equal, 0 if unrelated."""
    within, overall = np.square(np.subtract(*values[pairs])).mean(axis=0), 2 * values.var(axis=0)
    return 1 - np.divide(within, overall, out=np.ones_like(within), where=overall > 1e-12)


def _agreement(codes: np.ndarray, pairs: np.ndarray) -> float:
    """Cohen's kappa of paired rows' codes. 0 if so few pairs might all agree by luck."""
    chance = _chance_of_equal(codes)
    if chance ** pairs.shape[1] > 1e-4:
        return 0.0
    return float(np.equal(*codes[pairs]).mean() - chance) / (1 - chance)


def _chance_of_equal(codes: np.ndarray) -> float:
    return float(np.square(np.bincount(codes) / len(codes)).sum())


def _share_recognised(inputs: np.ndarray, codes: np.ndarray) -> float:
    """The share of rows whose nearest other row, by `inputs`, has the same code."""
    if not inputs.size:
        return 0.0
    asked = np.arange(0, len(inputs), len(inputs) // _FIRST_ROWS + 1)
    distances = np.square(inputs).sum(axis=1) - 2 * inputs[asked] @ inputs.T
    distances[np.arange(len(asked)), asked] = np.inf
    is_nearest = distances <= distances.min(axis=1, keepdims=True) + 1e-9
    hits = (is_nearest & (codes[asked, None] == codes)).sum(axis=1)
    return float(np.mean(hits / is_nearest.sum(axis=1)))


def _may_give_times(column: pd.Series) -> bool:
    """Dates, numbers that spell dates, and numbers by which the rows are sorted."""
    if column.dtype.kind not in "iuf":
        return column.dtype.kind == "M"
    first = np.asarray(column.values[:_FIRST_ROWS], float)
    if numbers_as_dates(first) is not None:
        return True
    steps = np.diff(first)
    if not ((steps >= 0).all() or (steps <= 0).all()):
        return False
    return column.is_monotonic_increasing or column.is_monotonic_decreasing


def _leaks_in_time(
    sample: _Sample, name: str, column: pd.Series, subjects: np.ndarray | None
) -> bool:
    """Whether consecutive times share what trend, seasons, inputs and subjects do not explain."""
    times = sample.of(column).head(_ROWS_IN_TIME)
    is_counter = False
    if times.dtype.kind != "M":
        dates = numbers_as_dates(times.to_numpy(float, na_value=np.nan))
        times, is_counter = (times, True) if dates is None else (dates, False)
    days = times.to_numpy(float, na_value=np.nan) if is_counter else as_numbers(times, "date")
    rows = np.flatnonzero(np.isfinite(days))
    moments, codes = np.unique(days[rows], return_inverse=True)
    if len(moments) < 2 * _FEWEST_LEVELS:
        return False
    inputs, is_number = sample.inputs_without(name, rows)
    inputs_wander = _wander(_means(inputs[:, is_number], codes))
    if is_counter and not inputs_wander:  # It may be a row number, or a sorted dose.
        return False
    both = np.hstack([sample.targets[rows], inputs, _bends(inputs[:, is_number])])
    if subjects is not None:
        both -= _means(both, subjects[rows] + 1)[subjects[rows] + 1]
    trend = _trend_terms(moments, _means(sample.targets[rows], codes))
    if inputs_wander:  # Then a bend in the target is likely to be a random walk's too.
        trend = trend[:, :2]
    smooth = np.hstack([trend, _waves(moments, () if is_counter else cycles_shown(moments))])[codes]
    both -= smooth @ np.linalg.lstsq(smooth, both)[0]
    widths = np.cumsum([sample.targets.shape[1], inputs.shape[1]])
    targets, inputs, bends = np.split(both, widths, axis=1)
    errors = _means(_unexplained(inputs, bends, targets, codes * _FOLDS // len(moments)), codes)
    shared, variance = (errors[1:] * errors[:-1]).sum(), np.square(errors).sum()
    # Removing a trend of k terms from n times lowers the autocorrelation by about k / n.
    threshold = _STANDARD_ERRORS / np.sqrt(len(moments)) - trend.shape[1] / len(moments)
    # Without the second bound, a curve with no noise would count by the error of the splines.
    return bool(shared > max(threshold, 0.15) * variance and shared > 2e-4 * len(moments))


def _means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """(codes, columns): the mean of the rows that have each code."""
    sums = np.zeros((codes.max() + 1, values.shape[1]))
    np.add.at(sums, codes, values)
    return sums / np.maximum(np.bincount(codes), 1)[:, None]


def _wander(series: np.ndarray) -> bool:
    """Whether half the columns move like random walks.

    Apart from any steady drift, a walk moves twice as far in four steps as in one. Noise moves
    equally far, and a smooth curve four times as far.
    """
    moves = (series[lag:] - series[:-lag] for lag in (1, 4))
    one, four = (np.median(np.abs(move - np.median(move, axis=0)), axis=0) for move in moves)
    # A straight line has only rounding errors left, which may have any ratio.
    is_walk = (one > 1e-6) & (1.5 * one < four) & (four < 3 * one)
    return bool(is_walk.size and is_walk.mean() >= 0.5)


def _trend_terms(moments: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(moments, terms): a basis for the trends that a network can learn from a date.

    It is a cubic spline with a knot for every 50 moments, up to 8, and one step of any steepness,
    placed where the mean `targets` before and after differ most.
    """
    low, high = np.quantile(moments, [0.01, 0.99])
    span = ((moments - low) / (high - low)).clip(-0.1, 1.1)[:, None]
    knots = np.quantile(span, np.linspace(0, 1, min(len(moments) // 50, 8) + 2)[1:-1])
    change = np.square(np.cumsum(targets - targets.mean(axis=0), axis=0)[:-1]).sum(axis=1).argmax()
    steps = np.tanh((span - span[change : change + 2].mean()) / [1e-6, 0.03])
    return np.hstack([span ** np.arange(4), np.maximum(span - knots, 0) ** 3, steps])


def _waves(days: np.ndarray, periods: tuple[float, ...]) -> np.ndarray:
    """The sines and cosines of the first three harmonics of each period."""
    angles = 2 * np.pi * np.outer(days, np.outer(1 / np.array(periods), [1, 2, 3]))
    return np.hstack([np.sin(angles), np.cos(angles)])


def has_gradual_effect(
    column: pd.Series, others: pd.DataFrame, targets: pd.DataFrame, task: PredictionTask
) -> bool:
    """Whether a smooth function of `column` explains a part of the target that `others` do not.

    A row number can explain much too, if the table was put together batch by batch. But then the
    target moves in steps. So the function must fit better than the best single step, and its
    errors must not be correlated between neighbouring values of the column.
    """
    sample = _Sample(others.iloc[:, : _COLUMNS - 1].assign(**{_PLACE: column}), targets, task)
    rows = np.flatnonzero(sample.of(column).head(_ROWS_IN_TIME).notna())
    if len(rows) < _FEWEST_LEVELS:
        return False
    numbers = sample.of(column).iloc[rows]
    order = np.argsort(numbers.to_numpy(float), kind="stable")
    rows, line, count = rows[order], _standardised(numbers)[order], len(rows)
    inputs, is_number = sample.inputs_without(_PLACE, rows)
    wanted, bends = sample.targets[rows], _bends(inputs[:, is_number])
    folds = np.arange(count) % _FOLDS
    plain = _unexplained(inputs, bends, wanted, folds)
    change = np.square(np.cumsum(plain - plain.mean(axis=0), axis=0)).sum(axis=1).argmax()
    step = (np.arange(count) > change)[:, None]
    stepped = _unexplained(np.hstack([inputs, 10 * (step - step.mean())]), bends, wanted, folds)
    waves = np.outer((np.arange(count) + 0.5) / count, np.arange(1, min(count // 30, 25) + 1))
    curves = np.hstack([line**2, line**3, np.cos(np.pi * waves)])
    curves -= curves.mean(axis=0)
    # A curve could follow blocks of classes, so a class gets a straight line only.
    sizes = [0] if task == "classification" else [0, 2, curves.shape[1]]
    # The factor of 10 keeps the ridge penalty from shrinking these terms in a short table.
    terms = np.hstack([inputs, 10 * line, line * inputs])
    fits = {
        size: _unexplained(np.hstack([terms, 10 * curves[:, :size]]), bends, wanted, folds)
        for size in sizes
    }
    size, errors = min(fits.items(), key=lambda fit: np.linalg.norm(fit[1]))
    before, with_step, after = (np.square(x).sum() / count for x in (plain, stepped, errors))
    if after >= min(before - max(0.02, 10 * after / count), with_step):
        return False
    # Fitting k terms to n rows lowers the autocorrelation by about k / n.
    threshold = max(_STANDARD_ERRORS / np.sqrt(count), 0.05) - size / count
    # The second bound allows for the error of the fit itself, on a curve with no noise.
    return bool((errors[1:] * errors[:-1]).sum() / count < max(threshold * after, 2e-3))


def find_copies(inputs: pd.DataFrame, targets: pd.DataFrame) -> np.ndarray | None:
    """A number for each row, which it shares with its copies. None if there are no copies.

    Rows of a few categories, such as a city and its region, are equal without being copies. So
    equal inputs must be three times as common as chance gives, and show two of three signs: their
    targets are equal too, there are many different rows, and several inputs are measurements.
    """
    codes = _equal_rows(inputs)
    sizes, count = np.bincount(codes), len(codes)
    # A row that fills a tenth of the table is a common case, not a copy.
    is_copy = (sizes[codes] > 1) & (sizes[codes] <= count / 10)
    if not is_copy.any():
        return None
    if not _are_rarely_equal(inputs, (sizes * (sizes - 1)).sum() / (3 * count * (count - 1))):
        return None
    outcomes = _equal_rows(targets)
    chance = _chance_of_equal(outcomes)
    share_target = np.equal(*outcomes[_pairs(codes)[0]]).mean() - chance >= 0.9 * (1 - chance)
    signs = int(share_target) + int(len(sizes) > _MANY_LEVELS)
    if signs == 1:
        signs += sum(not _is_discrete(column) for column in _columns(inputs)) >= _MEASUREMENTS
    if signs < 2:
        return None
    return pd.factorize(np.where(is_copy, count + codes, np.arange(count)))[0]


def _are_rarely_equal(inputs: pd.DataFrame, bound: float) -> bool:
    """Whether two rows drawn column by column would be equal with a chance of at most `bound`.

    A column that a category determines, as a city does its region, is not drawn separately.
    """
    chance = 1.0
    categories: list[np.ndarray] = []
    for column in _columns(inputs):
        codes, levels = pd.factorize(column, use_na_sentinel=False)
        if len(levels) <= _MANY_LEVELS and len(categories) < _COLUMNS and _is_discrete(column):
            categories.append(codes)
        elif (chance := chance * _chance_of_equal(codes)) <= bound:
            return True
    finest = max(categories, key=np.max, default=None)
    for codes in categories:
        by_level = np.zeros(_MANY_LEVELS, codes.dtype)
        by_level[finest] = codes
        if codes is finest or (by_level[finest] != codes).any():
            chance *= _chance_of_equal(codes)
    return chance <= bound


def _equal_rows(table: pd.DataFrame) -> np.ndarray:
    """A number from 0 for each row, which equal rows share."""
    count = len(table)
    if table.size <= _SMALL_TABLE and all_numbers(table):
        # One hash of each row is quicker than pandas' overhead for each column.
        values = table.to_numpy(np.float64, na_value=np.nan)
        if len(pd.unique(values[:, :1].ravel())) == count:
            return np.arange(count)
        # Give all NaNs the same bits, and both zeros too.
        cells = pd.util.hash_array(np.where(np.isnan(values), np.nan, values + 0.0).ravel())
        factors = pd.util.hash_array(np.arange(1, values.shape[1] + 1)) | np.uint64(1)
        return pd.factorize(cells.reshape(values.shape) @ factors)[0]
    # Only rows that are still tied are read from the next column.
    tied, codes = np.arange(count), np.zeros(count, np.int64)
    for values in _columns(table):
        own, levels = pd.factorize(values[tied], use_na_sentinel=False)
        codes = pd.factorize(codes * len(levels) + own)[0]
        repeats = np.bincount(codes)[codes] > 1
        tied, codes = tied[repeats], codes[repeats]
        if not tied.size:
            return np.arange(count)
    numbers = np.arange(count)
    numbers[tied] = count + codes
    return pd.factorize(numbers)[0]


def _columns(table: pd.DataFrame) -> Iterator[Any]:
    if table.size <= _SMALL_TABLE and all_numbers(table):
        return iter(table.to_numpy(np.float64, na_value=np.nan).T)
    return (column.values for _, column in table.items())


def joined_groups(*groupings: Any) -> np.ndarray | None:
    """A number for each row, shared by rows that any of `groupings` puts together.

    Each grouping is a label for each row, or None. A row with a missing label stands alone.
    """
    joined = None
    for labels in groupings:
        if labels is None:
            continue
        codes = pd.factorize(pd.Series(labels))[0]
        codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
        if joined is None:
            joined = codes
        # A few equal rows can chain most subjects into one group. The earlier grouping then stands.
        elif 2 * len(np.unique(both := _connected(joined, codes))) > len(np.unique(joined)):
            joined = both
    return joined


def _connected(*groupings: np.ndarray) -> np.ndarray:
    labels, before = pd.Series(groupings[0]), None
    while not labels.equals(before):
        before = labels
        for grouping in groupings:
            labels = labels.groupby(grouping).transform("min")
    return labels.to_numpy()
