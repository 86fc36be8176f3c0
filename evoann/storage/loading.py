"""From a saved file back to a model or an estimator. A file names its kind, never a class."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from evoann.errors import InputError
from evoann.storage.archive import Archive, Location, name_of, read_archive, refusing_damage


class _Classes(NamedTuple):
    model: str
    estimator: str


# Named, not imported: predicting from the command line must not wait for scikit-learn.
_KINDS = {
    "network": _Classes("tables.model:NetworkModel", "tables.estimators:NetworkEstimator"),
    "policy": _Classes("control.controller:Controller", "control.policy:Policy"),
    "solution": _Classes("functions.experiment:Solution", "functions.experiment:Solution"),
    "module": _Classes("pytorch.model:ModuleWeights", "pytorch.model:ModuleWeights"),
    "som": _Classes("som.model:SomModel", "som.estimator:SelfOrganizingMap"),
    "rules": _Classes("explain.rules.model:RuleModel", "explain.rules.estimator:RuleClassifier"),
    "hebb": _Classes(
        "tables.perceptrons.model:LinearModel", "tables.perceptrons.estimators:HebbClassifier"
    ),
    "perceptron": _Classes(
        "tables.perceptrons.model:LinearModel", "tables.perceptrons.estimators:PerceptronClassifier"
    ),
}


def load(source: Location) -> Any:
    """The fitted estimator that `save`, or a command's --out, wrote."""
    return _build(read_archive(source), name_of(source), "estimator")


def load_model(source: Location) -> Any:
    """The model in that file, without the scikit-learn estimator around it."""
    return _build(read_archive(source), name_of(source), "model")


def model_of(source: Any) -> Any:
    """The model in a file, or in a fitted estimator."""
    if hasattr(source, "_fitted"):
        return source._fitted()
    return source if hasattr(source, "to_archive") else load_model(source)


def estimator_of(archive: Archive) -> Any:
    """The fitted estimator of a model that is in memory."""
    return _build(archive, "the model", "estimator")


def _build(archive: Archive, name: str, role: str) -> Any:
    if archive.kind not in _KINDS:
        raise InputError(
            f"{name} holds a {archive.kind!r}, not a model. Give the file that fit --out wrote."
        )
    cls = resolve_name(f"evoann.{getattr(_KINDS[archive.kind], role)}")
    with refusing_damage(name):
        return cls.from_archive(archive)
