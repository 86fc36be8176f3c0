"""From a saved file back to a model or an estimator. A file names its kind, never a class."""

import os
from pkgutil import resolve_name
from typing import Any, NamedTuple

from evoann.data.archive import Archive, read_archive, refusing_damage
from evoann.errors import InputError
from evoann.model.contestant import Model


class _Classes(NamedTuple):
    model: str
    estimator: str


# Named, not imported: predicting from the command line must not wait for scikit-learn.
_KINDS = {
    "network": _Classes("model.network:NetworkModel", "estimators.network:NetworkEstimator"),
    "som": _Classes("model.som:SomModel", "estimators.som:SelfOrganizingMap"),
    "rules": _Classes("explain.rules.model:RuleModel", "estimators.rules:RuleClassifier"),
    "hebb": _Classes("model.linear:LinearModel", "estimators.linear:HebbClassifier"),
    "perceptron": _Classes("model.linear:LinearModel", "estimators.linear:PerceptronClassifier"),
}


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator that `save`, or a command's --out, wrote to `path`."""
    archive = read_archive(path)
    return _build(_classes(archive, path).estimator, archive, path)


def load_model(path: str | os.PathLike[str]) -> Model:
    """The model in that file, without its scikit-learn face."""
    archive = read_archive(path)
    return _build(_classes(archive, path).model, archive, path)


def _classes(archive: Archive, path: object) -> _Classes:
    if archive.kind not in _KINDS:
        raise InputError(
            f"{path} holds a {archive.kind!r}, not a model. Give the file that fit --out wrote."
        )
    return _KINDS[archive.kind]


def _build(name: str, archive: Archive, path: object) -> Any:
    cls = resolve_name(f"evoann.{name}")
    with refusing_damage(str(path)):
        return cls.from_archive(archive)
