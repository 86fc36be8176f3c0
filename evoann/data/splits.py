"""Training, validation and test rows. A split depends on the data, repeat and seed alone."""

import logging
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from evoann.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from evoann.data.table_options import Scheme, Splitting
from evoann.errors import InputError

log = logging.getLogger(__name__)

CROSS_VALIDATE_BELOW = 500
BLOCKS = 20
_QUANTILES = 10


class Split(NamedTuple):
    """Sorted row positions. A truth table is tested on its training rows, with no validation."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def choose_scheme(dataset: Dataset, wanted: Scheme | Literal["auto"] = "auto") -> Scheme:
    """The way to split `dataset`. A `wanted` scheme that does not suit it is refused."""
    given, timed = dataset.given_split is not None, dataset.moments is not None
    if wanted == "given" and not given:
        raise InputError(f"{dataset.name} has no split of its own. Name a --split-column.")
    if wanted == "time" and not timed:
        raise InputError(f"Splitting {dataset.name} by time needs --by-time, or --order.")
    if wanted in ("hold-out", "k-fold") and timed:
        remedy = "" if dataset.ordering else ", or --independent-rows if time does not matter"
        raise InputError(
            f"A {wanted} split of {dataset.name} would train on rows from the future of its test "
            f"rows. Pass --split time{remedy}."
        )
    if wanted != "auto":
        return wanted
    if given or timed:
        return "given" if given else "time"
    if dataset.truth_table:
        return "training"
    return "k-fold" if len(dataset) < CROSS_VALIDATE_BELOW else "hold-out"


def settled(splitting: Splitting, dataset: Dataset) -> Splitting:
    """`splitting` with the scheme and the number of folds that suit `dataset`."""
    scheme, folds = choose_scheme(dataset, splitting.split), splitting.folds
    if splitting.split == "auto" and scheme in ("hold-out", "k-fold"):
        scheme = "k-fold" if folds else "hold-out" if splitting.test_fraction else scheme
    for name, schemes in (("folds", ("k-fold", "time")), ("test_fraction", ("hold-out", "time"))):
        if getattr(splitting, name) and scheme not in schemes:
            log.warning("%s has a %s split, so %s does not apply.", dataset.name, scheme, name)
    return replace(splitting, split=scheme, folds=folds or (10 if scheme == "time" else 5))


def split_rows(dataset: Dataset, splitting: Splitting, repeat: int, seed: int) -> Split:
    options = dict(vars(splitting))
    return make_split(dataset, repeat, seed, scheme=options.pop("split"), **options)


def make_split(
    dataset: Dataset,
    repeat: int = 0,
    seed: int = 0,
    *,
    scheme: Scheme | Literal["auto"] = "auto",
    test_fraction: float | None = None,
    validation_fraction: float = 0.2,
    folds: int = 5,
    train_fraction: float = 1.0,
) -> Split:
    """The rows of one repeat.

    `validation_fraction` is a share of the rows that are not tested on. `train_fraction` then
    keeps a share of the training rows, and a smaller share is a subset of a larger one.
    Successive repeats test on successive `folds`, or periods of time, and then start again.
    """
    scheme = choose_scheme(dataset, scheme)
    rng = np.random.default_rng([seed, repeat])
    rows, strata = np.arange(len(dataset)), _strata(dataset)
    validation = None
    if scheme == "training":
        return Split(rows, rows[:0], rows)
    if dataset.given_split is not None and scheme == "given":
        parts = dataset.given_split
        rest, test = rows[parts == TRAIN], rows[parts == TEST]
        validation = rows[parts == VALIDATION] if VALIDATION in parts else None
    elif scheme == "time":
        rest, test = _rolling_origin(dataset, repeat % folds, folds, test_fraction)
    elif scheme == "k-fold":
        shared = np.random.default_rng([seed, repeat // folds, folds])
        rest, test = _fold(dataset, strata, repeat % folds, folds, shared)
    else:
        rest, test = _divide(dataset, rows, strata, test_fraction or 0.2, rng)
    if not rest.size or not test.size:
        raise _too_few(dataset, scheme)
    if validation is None:
        rest, validation = _divide(dataset, rest, strata, validation_fraction, rng)
    if train_fraction < 1:
        kept = max(round(train_fraction * len(rest)), 2)
        if dataset.moments is not None:
            rest = np.sort(rest[np.argsort(dataset.moments[rest], kind="stable")[-kept:]])
        else:
            dealt, n_classes = _deal(rest, strata, rng)
            rest = np.sort(dealt[: max(kept, n_classes * (dataset.task == "classification"))])
    return Split(rest, validation, test)


def _too_few(dataset: Dataset, scheme: Scheme) -> InputError:
    """The error for a split with an empty side. The remedy depends on what there are too few of."""
    if scheme == "time" and dataset.moments is not None:
        count = f"different times ({len(np.unique(dataset.moments))})"
        remedy = "Give more, or fewer --folds."
    elif dataset.groups is not None:
        count = f"groups of rows ({len(np.unique(dataset.groups))})"
        is_guessed = dataset.options is None or dataset.options.group is None
        undo = "pass --independent-rows" if is_guessed else "leave out --group"
        remedy = f"Give more groups or fewer --folds, or {undo} to split the rows one by one."
    else:
        count = f"rows ({len(dataset)})"
        remedy = "Give more rows. If these are all the cases that exist, pass --truth-table."
    return InputError(f"{dataset.name} has too few {count} for a {scheme} split. {remedy}")


def describe_test_rows(dataset: Dataset, scheme: Scheme | Literal["auto"] = "auto") -> str:
    """A sentence that says in what way the test rows are new, and so what a test score means."""
    scheme = choose_scheme(dataset, scheme)
    if scheme == "training":
        return "There are no test rows: scores are on the training rows."
    if scheme == "given":
        return "Test rows are those that the table itself marks for testing."
    if scheme == "time":
        order = dataset.ordering.order if dataset.ordering else [getattr(dataset.times, "name", "")]
        return f"Test rows are later in {' and '.join(map(repr, order))} than all training rows."
    if dataset.subject is not None:
        return f"Test rows have values of {dataset.subject!r} that no training row has."
    if dataset.ordering:
        return f"Test rows are whole sequences, new in {dataset.ordering.series!r}."
    drawn = "Test rows are new rows, drawn at random from the same table"
    return f"{drawn}." if dataset.groups is None else f"{drawn}, and not copies of training rows."


def hold_out_rows(dataset: Dataset, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The kept and the held-out rows. The latter are the latest, or else a stratified sample."""
    rng = np.random.default_rng(seed)
    return _divide(dataset, np.arange(len(dataset)), _strata(dataset), fraction, rng)


def jackknife_blocks(dataset: Dataset, test: np.ndarray, scheme: str) -> np.ndarray | None:
    """The block of each test row, for a jackknife that leaves out one block at a time.

    A row has the same block in every repeat. Splits by time and truth tables need no jackknife.
    """
    if scheme in ("time", "training"):
        return None
    if dataset.moments is not None:
        return np.argsort(np.argsort(dataset.moments[test], kind="stable")) * BLOCKS // len(test)
    groups = test if dataset.groups is None else dataset.groups[test]
    if scheme == "given":
        return pd.factorize(groups)[0] % BLOCKS
    return (pd.util.hash_array(groups) % BLOCKS).astype(int)


def _strata(dataset: Dataset) -> np.ndarray:
    """Each row's class, or its quantile of the first target."""
    _, target = next(dataset.targets.items())
    if dataset.task == "classification":
        return pd.factorize(target.values)[0]
    ranks = np.argsort(np.argsort(np.asarray(target), kind="stable"))
    count = len(ranks) if dataset.groups is None else len(np.unique(dataset.groups))
    return ranks * min(_QUANTILES, max(count // 10, 1)) // len(ranks)


def _deal(rows: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Shuffle `rows` so that every prefix is stratified, and also return the number of strata.

    The first rows are one from each stratum.
    """
    rows = rng.permutation(rows)
    rows = rows[np.argsort(strata[rows], kind="stable")]
    own = strata[rows]
    counts = np.bincount(own)
    rank = np.arange(len(rows)) - (np.cumsum(counts) - counts)[own]
    share = (rank + rng.random(len(counts))[own]) / counts[own]
    order = np.argsort(np.where(rank == 0, -1, share), kind="stable")
    return rows[order], int(np.count_nonzero(counts))


def _divide(
    dataset: Dataset,
    rows: np.ndarray,
    strata: np.ndarray,
    fraction: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Divide `rows` into those that are kept and a held-out `fraction`."""
    if fraction == 0:
        return rows, rows[:0]
    if dataset.moments is not None:
        moments = dataset.moments[rows]
        before = moments < np.sort(moments)[-max(round(fraction * len(rows)), 1)]
        return (rows[before], rows[~before]) if before.sum() > 1 else (rows, rows[:0])
    dealt, n_strata = _deal(_heads(dataset, rows), strata, rng)
    kept = max(len(dealt) - max(round(fraction * len(dealt)), 1), n_strata, 2)
    return _apart(dataset, rows, dealt[kept:])


def _heads(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """One of `rows` from each group. A split places these, and their groups follow them."""
    if dataset.groups is None:
        return rows
    return rows[np.unique(dataset.groups[rows], return_index=True)[1]]


def _apart(dataset: Dataset, rows: np.ndarray, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Divide `rows` into those outside the groups of `heads`, and those inside."""
    groups = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    is_held = np.isin(groups[rows], groups[heads])
    return rows[~is_held], rows[is_held]


def _fold(
    dataset: Dataset, strata: np.ndarray, fold: int, folds: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(len(dataset))
    heads = rng.permutation(_heads(dataset, rows))
    if dataset.task == "classification":  # A class's only row is always trained on.
        heads = heads[np.bincount(strata[heads])[strata[heads]] > 1]
    tested = heads[np.argsort(strata[heads], kind="stable")][fold::folds]
    return _apart(dataset, rows, tested if len(heads) >= folds else heads[:0])


def _rolling_origin(
    dataset: Dataset, fold: int, folds: int, test_fraction: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The training and test rows of one period.

    The test periods go back from the end of the table to its middle. Each is trained on all rows
    whose targets were known when it began.
    """
    assert dataset.moments is not None
    moments, length = dataset.moments, test_fraction or 0.5 / max(folds, 2)
    origin = np.linspace(1 - length, min(0.5, 1 - length), folds)[fold]
    padded = np.append(np.sort(moments), moments.max() + 1)
    first, stop = (padded[round(share * len(moments))] for share in (origin, origin + length))
    # The first test forecast is made `horizon` steps early, when later targets were unknown.
    known = moments <= first - max(dataset.ordering.horizon if dataset.ordering else 1, 1)
    return np.flatnonzero(known), np.flatnonzero((moments >= first) & (moments < stop))
