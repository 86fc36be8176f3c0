"""Deciding which of a store's trials a study may reuse.

A trial's key covers its settings, its data and the source text of the user's code. What that code
does can change without any of those, so stored trials that involve it are replayed first.
"""

import io
import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from evoann.compute.compiling import working_seconds
from evoann.errors import InputError
from evoann.storage.archive import read_archive
from evoann.study.plan import Plan
from evoann.study.store import Entry, Store, stem_of
from evoann.study.trial import Trial, start_trial
from evoann.training.description import is_reference
from evoann.training.fingerprint import holds_code
from evoann.training.replay import REPLAY_SECONDS, Check, Evidence, check, sample

log = logging.getLogger(__name__)


def begin_study(plan: Plan, store: Store, command: str) -> None:
    """Make `plan` the store's study, and set aside the stored trials that no longer hold."""
    description = plan.description | {"command": command}
    if plan.part != (1, 1):
        description["samples"] = _samples(plan.trials)
    earlier, others = _earlier_learners(plan, store)
    reuse = _Reuse(store)
    for trials in _grouped(plan.trials, lambda trial: id(trial.experiment)):
        if any(trial.recipe.has_code for trial in trials):
            others = reuse.check_experiment(trials, others)
    if reuse.by_source:
        log.warning(
            "Trials of %s are reused without a replay that confirms them, since your code is noisy "
            "or slow. Its source text and variables are the same. If you have changed something "
            "else, such as a file that it reads, use another folder.",
            ", ".join(dict.fromkeys(reuse.by_source)),
        )
    if labels := list(dict.fromkeys(place["learner"] for _, place in others)):
        log.info("The report also shows %s, from an earlier run of this study.", ", ".join(labels))
        description |= {
            "learners": labels + plan.description["learners"],
            "varied": list(dict.fromkeys(earlier["varied"] + plan.description["varied"])),
            "planned": len(others) + len(plan.trials),
            "command": f"{earlier['command']}\n{command}".strip(),
        }
    entries = others + [(trial.recipe.key, trial.place) for trial in plan.trials]
    store.set_aside(reuse.outdated)
    store.begin(description, entries)


def _earlier_learners(plan: Plan, store: Store) -> tuple[dict[str, Any], list[Entry]]:
    """The store's last study, and its trials of other learners on the same data and settings."""
    earlier, entries = store.read_plan()
    if earlier.get("setup") != plan.description["setup"]:
        return earlier, []
    finished, repeats = store.finished_keys(), max(one.place["repeat"] for one in plan.trials)
    return earlier, [
        (key, place)
        for key, place in entries
        if place["learner"] not in plan.description["learners"] and place["repeat"] <= repeats
        if key in finished
    ]


class _Reuse:
    """Replays stored trials, and collects the keys of those that no longer hold."""

    def __init__(self, store: Store) -> None:
        self.store, self.finished = store, store.finished_keys()
        self.outdated: set[str] = set()
        self.by_source: list[str] = []
        self.sampled: set[int] = set()
        """The experiments on which all of one trial's candidates have been scored again."""

    def check_experiment(self, trials: list[Trial], others: list[Entry]) -> list[Entry]:
        """Check one experiment's trials. Returns those of `others` that may stay in the study."""
        learners = [trial for trial in trials if not is_reference(trial.recipe.method)]
        stored = [x for x in learners if x.recipe.has_code and x.recipe.key in self.finished]
        has_changed = False
        for alike in _grouped(stored, lambda trial: stem_of(trial.recipe.key)):
            found = self._check_learner(alike)
            if found.change:
                has_changed = found.is_in_problem
                self._set_aside(trials if has_changed else alike, found.change)
            if has_changed:
                break
        if not holds_code(trials[0].experiment.identity(trials[0].recipe.method)):
            return others
        condition = _condition(trials[0].place)
        own = [entry for entry in others if _condition(entry[1]) == condition]
        if not has_changed and (stored or self._confirms(own, learners)):
            return others
        # References and other learners cannot be replayed here, and no replay has shown that the
        # problem is unchanged. So their trials are not reused.
        self.outdated |= {trial.recipe.key for trial in trials} & self.finished
        return [entry for entry in others if entry not in own]

    def _check_learner(self, trials: list[Trial]) -> Check:
        """Replay the first trial, and score the results of the others while that is quick."""
        began = working_seconds()
        for trial in trials:
            found = self._check(trial.recipe.key, trial, with_steps=trial is trials[0])
            if found.by_source and not found.change:
                self.by_source.append(f"{trial.place['learner']} on {trial.place['dataset']}")
            if found != Check() or working_seconds() - began > REPLAY_SECONDS:
                break
        return found

    def _confirms(self, others: list[Entry], trials: list[Trial]) -> bool:
        """Whether other learners' stored results score as they did, on these trials' problem."""
        by_repeat = {trial.place["repeat"]: trial for trial in trials}
        firsts = [alike[0] for alike in _grouped(others, lambda entry: stem_of(entry[0]))]
        return bool(firsts and by_repeat) and not any(
            self._check(key, by_repeat[place["repeat"]], with_steps=False).change
            for key, place in firsts
            if self.store.read("evidence", key)
        )

    def _check(self, key: str, trial: Trial, with_steps: bool) -> Check:
        with self.store.refusing_damage():
            stream = io.BytesIO(self.store.read("evidence", key))
            evidence = Evidence.from_archive(read_archive(stream))
        if evidence.handlers not in ("", trial.recipe.handlers):
            return Check("the `except` clauses of your code have changed")
        if id(trial.experiment) in self.sampled:
            evidence = evidence.shortened()
        self.sampled.add(id(trial.experiment))
        if not with_steps:
            evidence = replace(evidence, steps=evidence.steps[:0], covers_learner=True)
        try:
            return check(evidence, partial(start_trial, trial), compares_source=False)
        except Exception as error:  # A temporary failure must not discard stored trials.
            raise InputError(
                f"The stored trials of {trial.place['learner']} on {trial.place['dataset']} cannot "
                f"be checked, since your code now raises {type(error).__name__}: {error}. "
                "Correct that, or choose another folder."
            ) from error

    def _set_aside(self, trials: list[Trial], change: str) -> None:
        self.outdated |= {trial.recipe.key for trial in trials} & self.finished
        learners = ", ".join(dict.fromkeys(trial.place["learner"] for trial in trials))
        log.warning("Training %s on %s anew: %s.", learners, trials[0].place["dataset"], change)


def _samples(trials: list[Trial]) -> dict[str, dict[str, Any]]:
    """Some values of the user's code, by which shards that ran other code are told apart."""
    samples = {}
    for trial, *_ in _grouped(trials, lambda trial: stem_of(trial.recipe.key)):
        if trial.recipe.has_code and not is_reference(trial.recipe.method):
            try:
                values = sample(partial(start_trial, trial))
            except Exception:  # The trials themselves will record this failure.
                continue
            if trial.recipe.handlers:
                values["except clauses"] = trial.recipe.handlers
            samples[stem_of(trial.recipe.key)] = values
    return samples


def _condition(place: dict[str, Any]) -> dict[str, Any]:
    """A trial's data set and shared settings."""
    return {k: x for k, x in place.items() if k not in ("learner", "repeat") and "." not in k}


def _grouped(items: Iterable[Any], key: Any) -> list[list[Any]]:
    groups: dict[object, list[Any]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
