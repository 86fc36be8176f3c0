"""From a study to its trials. Every mistake that can be found before training is found here."""

import logging
import os
import secrets
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evoann.data.dataset import Dataset, load_dataset
from evoann.data.options import DataOptions
from evoann.data.sources import is_built_in, source_name
from evoann.data.splits import choose_scheme
from evoann.errors import InputError
from evoann.study.design import MAX_TRIALS, Design
from evoann.study.environment import versions
from evoann.study.methods import (
    Entrant,
    baselines,
    cell,
    enter_learners,
    warn_of_small_spaces,
)
from evoann.study.record import CURVE_COLUMNS, SCORE_COLUMNS, DatasetInfo
from evoann.study.specification import SHARED_SETTINGS, Setup, Study, check_names
from evoann.study.trial import Recipe, Splitting, Trial
from evoann.tables.tuning import TunedMethod, every_candidate
from evoann.training.fingerprint import fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    name: str
    trials: list[Trial]
    """Learners take turns, so that a machine's changing load falls on all alike."""
    description: dict[str, Any]
    """What a `StudyRecord` says beside its tables."""
    files: list[Path]
    """The tables that were read."""

    def pending(self, finished: set[str]) -> list[Trial]:
        """Each missing trial once. A reference's is listed under every network, but is the same."""
        trials = {trial.recipe.key: trial for trial in self.trials}
        return [trial for key, trial in trials.items() if key not in finished]


class _Stage(NamedTuple):
    """One data set under one value of each shared sweep."""

    name: str
    source: Any
    condition: dict[str, Any]
    setup: Setup


def make_plan(study: Study) -> Plan:
    _check_size(_largest_grid(study))
    entrants = enter_learners(study)
    stages = list(_stages(study))
    _check_size(sum(stage.setup.design.repeats for stage in stages) * len(entrants))
    tuned = _tuning_effort(study, stages, entrants)
    trials: list[Trial] = []
    datasets: dict[str, DatasetInfo] = {}
    for stage, dataset, digest in _loaded(stages):
        try:
            splitting = _splitting(dataset, stage.setup.design)
            field = [*entrants, *baselines(dataset)]
            trials += _trials(study, stage, dataset, digest, splitting, field)
        except InputError as error:
            raise _about(stage, error, stages) from None
        datasets[stage.name] = _describe(dataset, digest, splitting)
    name = study.name or "+".join(datasets)[:80]
    description = {
        "name": name,
        "planned": len(trials),
        "datasets": {name: asdict(info) for name, info in datasets.items()},
        "learners": list(dict.fromkeys(trial.place["learner"] for trial in trials)),
        "varied": [name for name, values in study.sweep.items() if len(values) > 1],
        "tuned": tuned,
        "specification": replace(study, name=name).to_toml(),
        "environment": versions(),
    }
    files = [stage.source for stage in stages if isinstance(stage.source, Path)]
    return Plan(name, trials, description, files)


def _largest_grid(study: Study) -> int:
    sizes: dict[str, int] = {}
    for name, values in study.sweep.items():
        owner = name.rpartition(".")[0]
        sizes[owner] = sizes.get(owner, 1) * len(values)
    return sizes.pop("", 1) * max(sizes.values(), default=1)


def _check_size(trials: int) -> None:
    if trials > MAX_TRIALS:
        raise InputError(
            f"This study has over {MAX_TRIALS:,} trials. Sweep fewer values, or repeat less."
        )


def _stages(study: Study) -> Iterator[_Stage]:
    sweep = {name: values for name, values in study.sweep.items() if "." not in name}
    sources = [entry["source"] for entry in study.data if isinstance(entry["source"], str)]
    words = [name for name in sweep if any(f"{{{name}}}" in source for source in sources)]
    _check_sweep(sweep, words)
    for entry, name in zip(study.data, _names(study, words), strict=True):
        own = {key: value for key, value in entry.items() if key not in ("source", "name")}
        seen = []
        for values in every_candidate(sweep):
            filled = {word: cell(values[word]) for word in words}
            values = {key: value for key, value in values.items() if key in SHARED_SETTINGS}
            setup = Setup.of(study.shared | own | values)
            condition = filled | {key: cell(setup.value(key)) for key in values}
            if condition in seen:
                raise InputError(f"The sweep holds {cell(condition)} twice. Drop one.")
            seen.append(condition)
            yield _Stage(name, _locate(entry["source"], filled, study.folder), condition, setup)


def _check_sweep(sweep: dict[str, list[Any]], words: list[str]) -> None:
    check_names(sweep, [*SHARED_SETTINGS, *words])
    for name in {"repeats", "tune"} & set(sweep):
        raise InputError(f"{name} cannot be swept. Give it one value.")
    budgets = sweep.get("budget", [])
    if len(budgets) > 1 and {"auto", "none"} & set(map(cell, budgets)):
        raise InputError("A swept budget takes numbers only.")
    for word in {"dataset", "learner", "repeat", "key", *SCORE_COLUMNS, *CURVE_COLUMNS} & set(
        words
    ):
        raise InputError(
            f"{{{word}}} in a source would hide a column of results. Use another word."
        )


def _names(study: Study, words: list[str]) -> list[str]:
    """A name for each data set. Two files of one name are told apart by a number."""
    names: list[str] = []
    for entry in study.data:
        source = entry["source"]
        if not isinstance(source, str | os.PathLike | pd.DataFrame):
            raise InputError(
                f"Data must be a DataFrame, a file or a built-in name, not {type(source).__name__}."
            )
        stem = str(entry.get("name") or source_name(source))
        for word in words:
            stem = stem.replace(f"{{{word}}}", "").strip("-_ ") or word
        numbered = (f"{stem}-{number}" for number in range(2, len(names) + 3))
        names.append(next(name for name in (stem, *numbered) if name not in names))
    return names


def _locate(source: Any, filled: dict[str, Any], folder: Path) -> Any:
    if not isinstance(source, str | os.PathLike):
        return source
    text = os.fspath(source)
    for word, value in filled.items():
        text = text.replace(f"{{{word}}}", str(value))
    path = folder / Path(text).expanduser()
    return text if is_built_in(text) and not path.is_file() else path


def _loaded(stages: list[_Stage]) -> Iterator[tuple[_Stage, Dataset, str]]:
    """Each stage with its data set and that one's fingerprint. Stages share them where they can."""
    known: list[tuple[tuple[str, object, DataOptions], Dataset, str]] = []
    for stage in stages:
        source = stage.source if isinstance(stage.source, str | Path) else None
        identity = (stage.name, source, stage.setup.data)
        if not any(identity == other for other, _, _ in known):
            if stages[0].name != stages[-1].name:
                log.info("Reading %s", stage.name)
            try:
                dataset = load_dataset(stage.source, stage.setup.data, name=stage.name)
            except InputError as error:
                raise _about(stage, error, stages) from None
            known.append((identity, dataset, dataset.fingerprint()))
        yield next((stage, data, digest) for other, data, digest in known if other == identity)


def _about(stage: _Stage, error: InputError, stages: list[_Stage]) -> InputError:
    return error if stages[0].name == stages[-1].name else InputError(f"{stage.name}: {error}")


def _tuning_effort(study: Study, stages: list[_Stage], entrants: list[Entrant]) -> int:
    counts = {stage.setup.design.tune for stage in stages}
    if len(counts) > 1:
        raise InputError("tune must be the same for every data set. Set it once, for the study.")
    (count,) = counts
    if not count and any("." in name for name in study.space):
        raise InputError("A space needs `tune`: how many of its settings each learner may try.")
    warn_of_small_spaces(entrants, count, study)
    return max(count, 1) * len(study.space["hidden"]) if "hidden" in study.space else count


def _splitting(dataset: Dataset, design: Design) -> Splitting:
    scheme = choose_scheme(dataset, design.split)
    if design.split == "auto" and scheme in ("hold-out", "k-fold"):
        scheme = "k-fold" if design.folds else "hold-out" if design.test_fraction else scheme
    for name, schemes in (("folds", ("k-fold", "time")), ("test_fraction", ("hold-out", "time"))):
        if getattr(design, name) and scheme not in schemes:
            log.warning("%s has a %s split, so %s does not apply.", dataset.name, scheme, name)
    return Splitting(
        scheme,
        design.folds or (10 if scheme == "time" else 5),
        design.test_fraction,
        design.validation_fraction,
        design.train_fraction,
    )


def _trials(
    study: Study,
    stage: _Stage,
    dataset: Dataset,
    digest: str,
    splitting: Splitting,
    entrants: list[Entrant],
) -> Iterator[Trial]:
    repeats = stage.setup.design.repeats
    origins = min(repeats, splitting.folds) if splitting.scheme == "time" else 1
    validates = all(
        splitting.rows(dataset, at, study.seed).validation.size for at in range(origins)
    )
    entries = []
    for entrant in entrants:
        contestant = entrant.contestant(stage.setup, study)
        contestant.check(dataset)
        if isinstance(contestant, TunedMethod) and not (validates or dataset.truth_table):
            raise InputError("Tuning chooses on validation rows. Raise the validation fraction.")
        operators = entrant.operators()
        recipe = Recipe(entrant.method, contestant, operators, splitting, digest, study.seed)
        place = {"dataset": stage.name, "learner": entrant.label, **stage.condition}
        place |= {name: cell(value) for name, value in entrant.swept.items()}
        entries.append((place, recipe, _stem(stage, recipe, dataset)))
    for repeat in range(repeats):
        for place, recipe, stem in entries:
            numbered = recipe._replace(repeat=repeat, key=f"{stem}-{repeat}")
            yield Trial(place | {"repeat": repeat}, dataset, numbered)


def _stem(stage: _Stage, recipe: Recipe, dataset: Dataset) -> str:
    """The part of a key that all repeats share."""
    # These change no score, but stored predictions and models hold them.
    rows = [
        dataset.inputs.index.to_numpy(),
        list(dataset.ids),
        dataset.table_columns,
        dataset.reading,
    ]
    if stem := fingerprint([stage.name, rows, list(recipe)]):
        return stem[:12]
    log.warning(
        "%s holds something that cannot be fingerprinted, so its trials are never reused.",
        recipe.contestant.label,
    )
    return secrets.token_hex(6)


def _describe(dataset: Dataset, digest: str, splitting: Splitting) -> DatasetInfo:
    return DatasetInfo(
        task=dataset.task,
        rows=len(dataset),
        targets=list(dataset.targets.columns),
        classes=[str(label) for label in dataset.classes],
        scheme=splitting.scheme,
        folds=splitting.folds if splitting.scheme in ("k-fold", "time") else None,
        ordered=dataset.ordering is not None,
        notes=list(dataset.notes),
        fingerprint=digest,
    )
