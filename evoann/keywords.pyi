# The options that public functions take as **settings, for editors and type checkers.
# Do not edit. `python -m tests.keywords` writes this from the fields of the settings classes.
# ruff: noqa: E501
# fmt: off
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from pydantic import JsonValue

class HebbClassifier(TypedDict, total=False):
    coding: Literal['binary', 'bipolar'] | None
    learning_rate: float
    positive: Any
    target_coding: Literal['binary', 'bipolar'] | None

class NetworkEstimator(TypedDict, total=False):
    bias: bool
    init: Literal['glorot', 'uniform', 'normal']
    init_scale: float
    recurrent: Literal['elman', 'jordan'] | None
    output: Literal['sigmoid', 'tanh', 'relu', 'softsign', 'linear', 'threshold', 'softmax'] | Literal['auto']
    unit_per_class: bool
    loss: Literal['mse', 'cross-entropy', 'error-rate', 'f1'] | Callable[..., float]
    penalty: float
    class_weight: Literal['balanced'] | Mapping[Any, float] | None
    costs: Any
    neighbours: int | None
    budget: float | Literal['auto'] | None
    max_seconds: float | None
    max_steps: int | None
    target_error: float | None
    target_rms: float | None
    patience: int | None
    pick: Literal['validation', 'final']

class PerceptronClassifier(TypedDict, total=False):
    coding: Literal['binary', 'bipolar'] | None
    learning_rate: float
    positive: Any
    band: float
    max_epochs: int
    keep: Literal['best', 'last']

class RuleClassifier(TypedDict, total=False):
    max_rules: int | None
    hidden: int | None
    restarts: int
    simplicity: float
    balanced: bool

class SelfOrganizingMap(TypedDict, total=False):
    grid: Literal['rectangular', 'hexagonal']
    toroidal: bool
    epochs: int
    training: Literal['batch', 'online']
    init: Literal['pca', 'random']
    radius: float | None
    learning_rate: float
    scale: bool
    clustering: Literal['valleys', 'wins']
    min_wins: int | None

class Cluster(TypedDict, total=False):
    shape: Any
    grid: Literal['rectangular', 'hexagonal']
    toroidal: bool
    epochs: int
    training: Literal['batch', 'online']
    init: Literal['pca', 'random']
    radius: float | None
    learning_rate: float
    scale: bool
    clustering: Literal['valleys', 'wins']
    min_wins: int | None
    clusters: int | None
    sheet: str | int | None
    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    decimal: Literal['.', ','] | None
    thousands: str | None
    encoding: str | None
    missing: str | float | Sequence[str | float]
    not_missing: str | float | Sequence[str | float]
    day_first: bool | None
    merge_labels: bool
    tidy_rows: bool
    categorical: str | int | Sequence[str | int]
    numeric: str | int | Sequence[str | int]
    ignore: str | int | Sequence[str | int]
    clip: Mapping[str, bool]
    rare: int
    target: str | int | Sequence[str | int]
    task: Literal['classification', 'regression'] | None
    weight: str | int | None
    split_column: str | int | None
    group: str | int | None
    by_time: str | int | None
    independent_rows: bool
    truth_table: bool | None
    order: str | int | Sequence[str | int]
    series: str | int | None
    window: int | None
    horizon: int | None
    forecast: Literal['change', 'level']
    whole_sequences: bool | None

class Compare(TypedDict, total=False):
    repeats: int
    margin: float | None
    tune: int
    budget: float | Literal['auto'] | None
    max_seconds: float | None
    max_steps: int | None
    target_error: float | None
    target_rms: float | None
    patience: int | None
    pick: Literal['validation', 'final']
    sheet: str | int | None
    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    decimal: Literal['.', ','] | None
    thousands: str | None
    encoding: str | None
    missing: str | float | Sequence[str | float]
    not_missing: str | float | Sequence[str | float]
    day_first: bool | None
    merge_labels: bool
    tidy_rows: bool
    categorical: str | int | Sequence[str | int]
    numeric: str | int | Sequence[str | int]
    ignore: str | int | Sequence[str | int]
    numbers: Literal['standard', '0-1', 'raw', 'thermometer']
    categories: Literal['binary', 'bipolar', 'spaced', 'thermometer']
    code: Mapping[str, Literal['standard', '0-1', 'raw', 'thermometer', 'binary', 'bipolar', 'spaced', 'cycles']]
    cuts: Mapping[str, Sequence[float]]
    levels: Mapping[str, Sequence[str]]
    clip: Mapping[str, bool]
    rare: int
    target: str | int | Sequence[str | int]
    task: Literal['classification', 'regression'] | None
    weight: str | int | None
    split_column: str | int | None
    group: str | int | None
    by_time: str | int | None
    independent_rows: bool
    truth_table: bool | None
    order: str | int | Sequence[str | int]
    series: str | int | None
    window: int | None
    horizon: int | None
    forecast: Literal['change', 'level']
    whole_sequences: bool | None
    split: Literal['hold-out', 'k-fold', 'given', 'training', 'time'] | Literal['auto']
    folds: int | None
    test_fraction: float | None
    validation_fraction: float
    train_fraction: float
    hidden: int | str | Iterable[int]
    activation: Literal['sigmoid', 'tanh', 'relu', 'softsign', 'linear', 'threshold']
    bias: bool
    init: Literal['glorot', 'uniform', 'normal']
    init_scale: float
    recurrent: Literal['elman', 'jordan'] | None
    output: Literal['sigmoid', 'tanh', 'relu', 'softsign', 'linear', 'threshold', 'softmax'] | Literal['auto']
    unit_per_class: bool
    loss: Literal['mse', 'cross-entropy', 'error-rate', 'f1'] | Callable[..., float]
    penalty: float
    class_weight: Literal['balanced'] | Mapping[Any, float] | None
    costs: Any
    neighbours: int | None
    score: Literal['auto', 'accuracy', 'balanced-accuracy', 'f1', 'auc', 'log-loss', 'r2', 'rmse', 'mae']
    task_options: Mapping[str, JsonValue] | None
    survival_bonus: float | Literal['auto']
    short_episodes: bool

class ExplainModel(TypedDict, total=False):
    max_rules: int | None
    tolerance: float
    retrain_budget: int
    generations: int
    population: int
    sheet: str | int | None
    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    decimal: Literal['.', ','] | None
    thousands: str | None
    encoding: str | None
    missing: str | float | Sequence[str | float]
    not_missing: str | float | Sequence[str | float]
    day_first: bool | None
    merge_labels: bool
    tidy_rows: bool
    categorical: str | int | Sequence[str | int]
    numeric: str | int | Sequence[str | int]
    ignore: str | int | Sequence[str | int]

class Fit(TypedDict, total=False):
    budget: float | Literal['auto'] | None
    max_seconds: float | None
    max_steps: int | None
    target_error: float | None
    target_rms: float | None
    patience: int | None
    pick: Literal['validation', 'final']
    sheet: str | int | None
    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    decimal: Literal['.', ','] | None
    thousands: str | None
    encoding: str | None
    missing: str | float | Sequence[str | float]
    not_missing: str | float | Sequence[str | float]
    day_first: bool | None
    merge_labels: bool
    tidy_rows: bool
    categorical: str | int | Sequence[str | int]
    numeric: str | int | Sequence[str | int]
    ignore: str | int | Sequence[str | int]
    numbers: Literal['standard', '0-1', 'raw', 'thermometer']
    categories: Literal['binary', 'bipolar', 'spaced', 'thermometer']
    code: Mapping[str, Literal['standard', '0-1', 'raw', 'thermometer', 'binary', 'bipolar', 'spaced', 'cycles']]
    cuts: Mapping[str, Sequence[float]]
    levels: Mapping[str, Sequence[str]]
    clip: Mapping[str, bool]
    rare: int
    target: str | int | Sequence[str | int]
    task: Literal['classification', 'regression'] | None
    weight: str | int | None
    split_column: str | int | None
    group: str | int | None
    by_time: str | int | None
    independent_rows: bool
    truth_table: bool | None
    order: str | int | Sequence[str | int]
    series: str | int | None
    window: int | None
    horizon: int | None
    forecast: Literal['change', 'level']
    whole_sequences: bool | None
    split: Literal['hold-out', 'k-fold', 'given', 'training', 'time'] | Literal['auto']
    folds: int | None
    test_fraction: float | None
    validation_fraction: float
    train_fraction: float
    hidden: int | str | Iterable[int]
    activation: Literal['sigmoid', 'tanh', 'relu', 'softsign', 'linear', 'threshold']
    bias: bool
    init: Literal['glorot', 'uniform', 'normal']
    init_scale: float
    recurrent: Literal['elman', 'jordan'] | None
    output: Literal['sigmoid', 'tanh', 'relu', 'softsign', 'linear', 'threshold', 'softmax'] | Literal['auto']
    unit_per_class: bool
    loss: Literal['mse', 'cross-entropy', 'error-rate', 'f1'] | Callable[..., float]
    penalty: float
    class_weight: Literal['balanced'] | Mapping[Any, float] | None
    costs: Any
    neighbours: int | None
    task_options: Mapping[str, JsonValue] | None
    survival_bonus: float | Literal['auto']
    short_episodes: bool

class Inspect(TypedDict, total=False):
    sheet: str | int | None
    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    decimal: Literal['.', ','] | None
    thousands: str | None
    encoding: str | None
    missing: str | float | Sequence[str | float]
    not_missing: str | float | Sequence[str | float]
    day_first: bool | None
    merge_labels: bool
    tidy_rows: bool
    categorical: str | int | Sequence[str | int]
    numeric: str | int | Sequence[str | int]
    ignore: str | int | Sequence[str | int]
    numbers: Literal['standard', '0-1', 'raw', 'thermometer']
    categories: Literal['binary', 'bipolar', 'spaced', 'thermometer']
    code: Mapping[str, Literal['standard', '0-1', 'raw', 'thermometer', 'binary', 'bipolar', 'spaced', 'cycles']]
    cuts: Mapping[str, Sequence[float]]
    levels: Mapping[str, Sequence[str]]
    clip: Mapping[str, bool]
    rare: int
    target: str | int | Sequence[str | int]
    task: Literal['classification', 'regression'] | None
    weight: str | int | None
    split_column: str | int | None
    group: str | int | None
    by_time: str | int | None
    independent_rows: bool
    truth_table: bool | None
    order: str | int | Sequence[str | int]
    series: str | int | None
    window: int | None
    horizon: int | None
    forecast: Literal['change', 'level']
    whole_sequences: bool | None

class Predict(TypedDict, total=False):
    sheet: str | int | None
    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    decimal: Literal['.', ','] | None
    thousands: str | None
    encoding: str | None
    missing: str | float | Sequence[str | float]
    not_missing: str | float | Sequence[str | float]
    day_first: bool | None
    merge_labels: bool
    tidy_rows: bool
    categorical: str | int | Sequence[str | int]
    numeric: str | int | Sequence[str | int]
    ignore: str | int | Sequence[str | int]

class Prune(TypedDict, total=False):
    tolerance: float
    retrain_budget: int
    sheet: str | int | None
    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    decimal: Literal['.', ','] | None
    thousands: str | None
    encoding: str | None
    missing: str | float | Sequence[str | float]
    not_missing: str | float | Sequence[str | float]
    day_first: bool | None
    merge_labels: bool
    tidy_rows: bool
    categorical: str | int | Sequence[str | int]
    numeric: str | int | Sequence[str | int]
    ignore: str | int | Sequence[str | int]

class ReadTable(TypedDict, total=False):
    sheet: str | int | None
    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    decimal: Literal['.', ','] | None
    thousands: str | None
    encoding: str | None
    missing: str | float | Sequence[str | float]
    not_missing: str | float | Sequence[str | float]
    day_first: bool | None
    merge_labels: bool
    tidy_rows: bool
    categorical: str | int | Sequence[str | int]
    numeric: str | int | Sequence[str | int]
    ignore: str | int | Sequence[str | int]

class Rules(TypedDict, total=False):
    max_rules: int | None
    hidden: int | None
    restarts: int
    simplicity: float
    balanced: bool
    sheet: str | int | None
    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    decimal: Literal['.', ','] | None
    thousands: str | None
    encoding: str | None
    missing: str | float | Sequence[str | float]
    not_missing: str | float | Sequence[str | float]
    day_first: bool | None
    merge_labels: bool
    tidy_rows: bool
    categorical: str | int | Sequence[str | int]
    numeric: str | int | Sequence[str | int]
    ignore: str | int | Sequence[str | int]
    numbers: Literal['standard', '0-1', 'raw', 'thermometer']
    categories: Literal['binary', 'bipolar', 'spaced', 'thermometer']
    code: Mapping[str, Literal['standard', '0-1', 'raw', 'thermometer', 'binary', 'bipolar', 'spaced', 'cycles']]
    cuts: Mapping[str, Sequence[float]]
    levels: Mapping[str, Sequence[str]]
    clip: Mapping[str, bool]
    rare: int
    target: str | int | Sequence[str | int]
    task: Literal['classification', 'regression'] | None
    weight: str | int | None
    split_column: str | int | None
    group: str | int | None
    by_time: str | int | None
    independent_rows: bool
    truth_table: bool | None
    order: str | int | Sequence[str | int]
    series: str | int | None
    window: int | None
    horizon: int | None
    forecast: Literal['change', 'level']
    whole_sequences: bool | None
