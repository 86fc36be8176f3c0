"""From a study's learners, sweeps and tuning spaces to the methods that its trials run."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

from evoann.errors import InputError, unknown_name
from evoann.learners import LEARNERS, OPERATORS, resolve_learner
from evoann.network.options import LayerOptions
from evoann.study.specification import SHARED_SETTINGS, Study
from evoann.training.experiment import Experiment, Reference
from evoann.training.tuning import draw_candidates, every_candidate, open_space

log = logging.getLogger(__name__)

# Named, not imported: few studies need them.
_REFERENCES = {
    "linear": "evoann.tables.references:Linear",
    "forest": "evoann.tables.references:Forest",
    "som": "evoann.som.model:SomMethod",
    "hebb": "evoann.tables.perceptrons.model:HebbMethod",
    "perceptron": "evoann.tables.perceptrons.model:PerceptronMethod",
}


class Entrant(NamedTuple):
    """One row of the summary: a learner with its settings, or a reference method."""

    label: str
    method: str
    learner: Any
    swept: dict[str, Any] = {}  # noqa: RUF012
    """Its values of the study's `learner.setting` sweeps."""
    space: dict[str, list[Any]] | None = None
    """What to tune it over, if not its own `tuning_space`."""

    def candidates(self, count: int, study: Study, experiment: Experiment) -> list[dict[str, Any]]:
        """The settings to choose among in each trial: none, if it is not tuned."""
        if isinstance(self.learner, Reference):
            return []
        drawn: list[dict[str, Any]] = [{}]
        if count:
            space = self.space or open_space(self.learner, experiment.tuning_space(self.learner))
            drawn = draw_candidates(self.learner, count, study.seed, space=space)
        if "hidden" not in study.space:
            return [] if drawn == [{}] else drawn
        sizes = [LayerOptions(hidden=hidden).hidden for hidden in study.space["hidden"]]
        return [{"hidden": hidden} | settings for hidden in sizes for settings in drawn]

    def operators(self) -> dict[str, Any]:
        """The user's registered operators that it names, which workers must be told of."""
        if isinstance(self.learner, Reference):
            return {}
        values = [self.learner.get_params(), self.space, self.learner.tuning_space]
        return {name: OPERATORS[name] for name in _words(values) if name in OPERATORS}


def enter_learners(study: Study, learners: Sequence[Any]) -> list[Entrant]:
    bases = [_resolve(learner) for learner in learners]
    _check_owners(study, bases)
    entrants = [variant for base in bases for variant in _variants(base, study)]
    labels = [entrant.label for entrant in entrants]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"{twice[0]!r} is among the learners twice. Drop one, or give it a label.")
    return entrants


def warn_of_small_spaces(entrants: list[Entrant], count: int, study: Study) -> None:
    for entrant in entrants:
        if count and not isinstance(entrant.learner, Reference):
            drawn = draw_candidates(entrant.learner, count, study.seed, space=entrant.space)
            if len(drawn) < count:
                log.warning("%s tries all the settings it has: %d.", entrant.label, len(drawn))


def _resolve(learner: Any) -> Entrant:
    settings = dict(learner) if isinstance(learner, Mapping) else {"name": learner}
    if (name := settings.pop("name", None)) is None:
        raise InputError('A learner\'s table needs a name, such as {name = "ga", population = 50}.')
    if isinstance(name, str) and name not in LEARNERS:
        if name not in _REFERENCES:
            raise unknown_name("learner", name, [*LEARNERS, *_REFERENCES])
        label = settings.pop("label", _labelled(name, settings))
        return Entrant(label, name, resolve_name(_REFERENCES[name])(**settings))
    if hasattr(name, "fit") and hasattr(name, "predict"):
        from evoann.tables.references import Estimator

        label = settings.pop("label", type(name).__name__)
        return Entrant(label, label, Estimator(name))
    resolved = resolve_learner(name, **settings)
    return Entrant(resolved.label, resolved.name, resolved)


def _check_owners(study: Study, bases: list[Entrant]) -> None:
    owners = [name for base in bases for name in (base.method, base.label)]
    for name in [*study.sweep, *study.space]:
        owner, setting = split_setting(name)
        dot = bool(owner)
        having = [base.method for base in bases if not dot and hasattr(base.learner, name)]
        if having and name not in SHARED_SETTINGS:
            raise InputError(f"Say whose {name} you mean, such as {having[0]}.{name}.")
        if dot and owner not in owners:
            raise InputError(
                f"{name} is a setting of {owner!r}, which is not among the learners "
                f"({', '.join(base.label for base in bases)}). Add it, or drop the setting."
            )
        if name in study.space and (name in study.sweep or not (dot or setting == "hidden")):
            raise InputError(
                f"Cannot tune {name}. A space holds hidden, or a learner's setting such as "
                "ga.population, and nothing that is also swept."
            )


def _variants(base: Entrant, study: Study) -> Iterator[Entrant]:
    is_reference = isinstance(base.learner, Reference)
    changed: Any = partial(replace if is_reference else resolve_learner, base.learner)
    sweep, space = _owned(base, study.sweep), _unowned(_owned(base, study.space))
    if is_reference and space:
        raise InputError(f"{base.label} is a reference, and is not tuned. Drop it from the space.")
    fixed = {name: values[0] for name, values in _unowned(sweep).items()}
    for name, options in space.items():
        for value in options:  # Only some are drawn, and a bad one must not depend on the draw.
            changed(**fixed | {name: value})
    for values in every_candidate(sweep):
        learner = changed(**_unowned(values))
        swept = {name: value for name, value in values.items() if len(sweep[name]) > 1}
        label = _labelled(base.label, _unowned(swept)) if swept or is_reference else learner.label
        yield Entrant(label, base.method, learner, swept, space or None)


def _labelled(name: str, settings: dict[str, Any]) -> str:
    listed = ", ".join(f"{setting}={cell(value)}" for setting, value in settings.items())
    return f"{name}({listed})" if listed else name


def _owned(base: Entrant, lists: dict[str, list[Any]]) -> dict[str, list[Any]]:
    owners = (base.method, base.label)
    return {name: values for name, values in lists.items() if split_setting(name)[0] in owners}


def split_setting(name: str) -> tuple[str, str]:
    """The learner and its setting: `ga.mutate.sigma` gives `ga` and `mutate.sigma`."""
    found = re.fullmatch(r"(?:(.*?)\.)?((?:(?:select|mate|mutate)\.)?[^.]*)", name)
    assert found is not None
    return found[1] or "", found[2]


def _unowned(settings: dict[str, Any]) -> dict[str, Any]:
    return {split_setting(name)[1]: value for name, value in settings.items()}


def cell(value: Any) -> bool | int | float | str:
    """A setting's value as it stands in a table or a label."""
    if hasattr(value, "tolist"):
        return cell(value.tolist())
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return ",".join(str(cell(item)) for item in value) or "0"
    if isinstance(value, Mapping):
        return " ".join(f"{name}={cell(item)}" for name, item in value.items())
    return "none" if value is None else getattr(value, "__name__", type(value).__name__)


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _words(item)
