"""From a saved file back to a model or an estimator. A file names its kind, never a class."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from evoann.data.archive import Location, name_of, read_archive, refusing_damage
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


def load(source: Location) -> Any:
    """The fitted estimator that `save`, or a command's --out, wrote."""
    return _build(source, "estimator")


def load_model(source: Location) -> Model:
    """The model in that file, without its scikit-learn face."""
    return _build(source, "model")


def _build(source: Location, face: str) -> Any:
    archive, name = read_archive(source), name_of(source)
    if archive.kind not in _KINDS:
        raise InputError(
            f"{name} holds a {archive.kind!r}, not a model. Give the file that fit --out wrote."
        )
    cls = resolve_name(f"evoann.{getattr(_KINDS[archive.kind], face)}")
    with refusing_damage(name):
        return cls.from_archive(archive)
