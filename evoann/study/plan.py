"""From a study to its trials. Every mistake that can be found before training is found here."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from evoann import __version__
from evoann.compute.user_code import reachable
from evoann.errors import InputError
from evoann.settings import check_names, names_of, picked
from evoann.study.environment import versions
from evoann.study.kinds import kind_of, locate, own_settings, refuse_unused
from evoann.study.methods import Entrant, cell, enter_learners, split_setting, warn_of_small_spaces
from evoann.study.record import RESULT_COLUMNS
from evoann.study.specification import MAX_TRIALS, SHARED_SETTINGS, Design, Study
from evoann.study.trial import Recipe, Trial
from evoann.training.experiment import Experiment, Reference, Repeat, Run
from evoann.training.fingerprint import captured_values, fingerprint, holds_code, source_hash
from evoann.training.learner import Learner
from evoann.training.stopping import Stopping
from evoann.training.tuning import applied, every_candidate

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

    part: tuple[int, int] = (1, 1)
    """Which of how many equal stretches of the trials this run covers."""

    def pending(self, finished: set[str]) -> list[Trial]:
        """Each missing trial once. A reference's is listed under every network, but is the same."""
        trials = list({trial.recipe.key: trial for trial in self.trials}.values())
        number, count = self.part
        own = trials[(number - 1) * len(trials) // count : number * len(trials) // count]
        return [trial for trial in own if trial.recipe.key not in finished]

    def shard(self, text: str) -> "Plan":
        found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(text).strip())
        if not (found and 1 <= int(found[1]) <= int(found[2])):
            raise InputError(f"--shard takes K/N, from 1/N to N/N, such as 3/8, not {text!r}.")
        return replace(self, part=(int(found[1]), int(found[2])))


class _Stage(NamedTuple):
    """One data set under one value of each shared sweep."""

    name: str
    source: Any
    condition: dict[str, Any]
    design: Design
    stopping: Stopping
    kind: type[Experiment]
    settings: dict[str, Any]
    """Those that `kind` declares."""
    has_repeats: bool
    """Whether the study says how many repeats it wants."""


def make_plan(study: Study) -> Plan:
    _check_size(_largest_grid(study))
    entrants = enter_learners(study, study.learners) if study.learners else []
    stages, cache = _stages(study), dict[Any, Any]()
    _check_size(sum(stage.design.repeats for stage in stages) * max(len(entrants), 1))
    experiments = []
    for stage in stages:
        with _naming(stage, stages):
            experiments.append(stage.kind.load(stage.source, stage.name, stage.settings, cache))
    usual = list(dict.fromkeys(name for one in experiments for name in one.learners))
    entrants = entrants or enter_learners(study, usual)
    tuned, trials = _tuning_effort(study, stages, entrants), list[Trial]()
    for stage, experiment in zip(stages, experiments, strict=True):
        field = [x for x in entrants if study.learners or x.method in experiment.learners]
        field += [Entrant(one.label, one.label, one) for one in experiment.baselines]
        with _naming(stage, stages):
            trials += _trials(study, stage, experiment, field)
    described = [
        (stage, replace(one.info, margin=stage.design.margin))
        for stage, one in zip(stages, experiments, strict=True)
    ]
    datasets = {stage.name: info for stage, info in described}
    name = study.name or "+".join(datasets)[:80]
    description = {
        "name": name,
        "planned": len(trials),
        "datasets": {name: asdict(info) for name, info in datasets.items()},
        "variants": [
            ({"dataset": stage.name, **stage.condition}, asdict(info))
            for stage, info in described
            if info != datasets[stage.name]
        ],
        "learners": list(dict.fromkeys(trial.place["learner"] for trial in trials)),
        "varied": [name for name, values in study.sweep.items() if len(values) > 1],
        "tuned": tuned,
        "setup": _shared_setup(study, stages, experiments, tuned),
        "specification": replace(study, name=name).to_toml(),
        "environment": versions(),
    }
    files = [stage.source for stage in stages if isinstance(stage.source, Path)]
    return Plan(name, trials, description, files)


def _shared_setup(
    study: Study, stages: list[_Stage], experiments: list[Experiment], tuned: int
) -> str:
    """A hash that is equal for two studies that differ only in their learners and repeats."""
    shared = [
        (stage.name, stage.condition, stage.stopping, experiment.identity(Learner()))
        for stage, experiment in zip(stages, experiments, strict=True)
    ]
    source = source_hash(reachable(shared), with_handlers=False)
    return fingerprint((shared, source, study.seed, tuned, study.space.get("hidden"), __version__))


def _largest_grid(study: Study) -> int:
    sizes: dict[str, int] = {}
    for name, values in study.sweep.items():
        owner = split_setting(name)[0]
        sizes[owner] = sizes.get(owner, 1) * len(values)
    return sizes.pop("", 1) * max(sizes.values(), default=1)


def _check_size(trials: int) -> None:
    if trials > MAX_TRIALS:
        raise InputError(
            f"This study has over {MAX_TRIALS:,} trials. Sweep fewer values, or repeat less."
        )


def _stages(study: Study) -> list[_Stage]:
    sweep = {name: values for name, values in study.sweep.items() if "." not in name}
    sources = [entry["source"] for entry in study.data if isinstance(entry["source"], str)]
    words = [name for name in sweep if any(f"{{{name}}}" in source for source in sources)]
    _check_sweep(sweep, words)
    stages: list[_Stage] = []
    for entry, name in zip(study.data, _names(study, words), strict=True):
        own = {key: value for key, value in entry.items() if key not in ("source", "name")}
        conditions = []
        for point in every_candidate(sweep):
            filled = {word: cell(point[word]) for word in words}
            swept = {key: value for key, value in point.items() if key in SHARED_SETTINGS}
            source = locate(entry["source"], filled, study.folder)
            kind, values = kind_of(source), study.shared | own | swept
            # A swept or tuned setting must apply to every problem, or trials would come out twice.
            varied = [*swept, *study.space.keys() & {"hidden"}]
            refuse_unused([*own, *varied], {name: kind}, Design, Stopping)
            groups: list[Any] = [
                picked(group, values) for group in (Design, Stopping, *kind.settings)
            ]
            parsed = {key: vars(group)[key] for group in groups for key in names_of(type(group))}
            condition = filled | {key: cell(parsed[key]) for key in swept}
            if condition in conditions:
                raise InputError(f"The sweep holds {cell(condition)} twice. Drop one.")
            conditions.append(condition)
            design, stopping = groups[:2]
            settings = own_settings(kind, values)
            stages.append(
                _Stage(
                    name, source, condition, design, stopping, kind, settings, "repeats" in values
                )
            )
    refuse_unused(study.shared, {stage.name: stage.kind for stage in stages}, Design, Stopping)
    return stages


def _check_sweep(sweep: dict[str, list[Any]], words: list[str]) -> None:
    check_names(sweep, [*SHARED_SETTINGS, *words])
    if fixed := {"repeats", "tune", "score", "margin"} & set(sweep):
        raise InputError(f"{min(fixed)} cannot be swept. Give it one value.")
    budgets = sweep.get("budget", [])
    if len(budgets) > 1 and {"auto", "none"} & set(map(cell, budgets)):
        raise InputError("A swept budget takes numbers only.")
    if taken := {"dataset", "learner", "repeat", "key", "step", *RESULT_COLUMNS} & set(words):
        raise InputError(
            f"{{{min(taken)}}} in a source would hide a column of results. Use another word."
        )


def _names(study: Study, words: list[str]) -> list[str]:
    """A name for each data set. Two files of one name are told apart by a number."""
    names: list[str] = []
    for entry in study.data:
        stem = str(entry.get("name") or kind_of(entry["source"]).name_of(entry["source"]))
        for word in words:
            stem = stem.replace(f"{{{word}}}", "").strip("-_ ") or word
        numbered = (f"{stem}-{number}" for number in range(2, len(names) + 3))
        names.append(next(name for name in (stem, *numbered) if name not in names))
    return names


@contextmanager
def _naming(stage: _Stage, stages: list[_Stage]) -> Iterator[None]:
    """Say which data set an error is about, if there are several."""
    try:
        yield
    except InputError as error:
        is_alone = stages[0].name == stages[-1].name
        raise (error if is_alone else InputError(f"{stage.name}: {error}")) from None


def _tuning_effort(study: Study, stages: list[_Stage], entrants: list[Entrant]) -> int:
    counts = {stage.design.tune for stage in stages}
    if len(counts) > 1:
        raise InputError("tune must be the same for every data set. Set it once, for the study.")
    (count,) = counts
    if not count and any("." in name for name in study.space):
        raise InputError("A space needs `tune`: how many of its settings each learner may try.")
    warn_of_small_spaces(entrants, count, study)
    return max(count, 1) * len(study.space["hidden"]) if "hidden" in study.space else count


def _trials(
    study: Study, stage: _Stage, experiment: Experiment, entrants: list[Entrant]
) -> Iterator[Trial]:
    entries = []
    for entrant in entrants:
        method, candidates = (
            entrant.learner,
            entrant.candidates(stage.design.tune, study, experiment),
        )
        first = Repeat(0, study.seed)
        if isinstance(method, Reference):
            experiment.check_reference(method)
            stopping = Stopping()  # No limit applies to it, so none may change its key.
        else:
            stopping = stage.stopping
            for candidate in candidates or [{}]:
                experiment.check(applied(Run(method, stopping, first), candidate), bool(candidates))
        recipe = Recipe(entrant.method, method, candidates, stopping, entrant.operators(), first)
        place = {"dataset": stage.name, "learner": entrant.label, **stage.condition}
        place |= {name: cell(value) for name, value in entrant.swept.items()}
        parts = [place["dataset"], experiment.identity(method), list(recipe)]
        objects = list(reachable(parts))
        source, whole = source_hash(objects, with_handlers=False), source_hash(objects)
        handlers = "" if whole == source else whole
        recipe = recipe._replace(has_code=holds_code(parts), handlers=handlers)
        # A reference cannot be replayed, so all its text and its variables count as settings.
        is_replayed = not isinstance(method, Reference)
        code = (source, {}) if is_replayed else (whole, captured_values(reachable(method)))
        entries.append((place, recipe, fingerprint([parts, *code])[:12]))
    repeats = None if stage.has_repeats else experiment.default_repeats
    for number in range(repeats or stage.design.repeats):
        for place, recipe, stem in entries:
            numbered = recipe._replace(repeat=Repeat(number, study.seed), key=f"{stem}-{number}")
            yield Trial(place | {"repeat": number}, experiment, numbered)
