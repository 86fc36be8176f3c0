"""Loading a saved model or estimator. A file names only its kind, never a class to import."""

import os
from pkgutil import resolve_name
from typing import Any, NamedTuple

from evoann.errors import InputError
from evoann.storage.archive import Archive, PathOrStream, name_of, read_archive, refusing_damage


class _Classes(NamedTuple):
    model: str
    estimator: str


# Classes are imported on demand, so that the predict command does not import scikit-learn.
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


def load(source: PathOrStream) -> Any:
    """Load a saved model as a fitted estimator.

    Loading never runs code from the file. Parameters that were functions, such as callbacks or a
    loss of your own, are not stored, so set them again before another `fit`.

    Parameters
    ----------
    source : str, path or binary file
        A file written by an estimator's `save`, or by a command's ``--out``.

    Returns
    -------
    estimator
        An object of the kind that was saved, such as a `NetworkClassifier`, `NetworkRegressor`,
        `Policy`, `SelfOrganizingMap` or `RuleClassifier`.

    Raises
    ------
    InputError
        If the file is damaged, holds no model, or has a newer format than this version reads.

    Examples
    --------
    >>> import evoann, tempfile
    >>> model = evoann.HebbClassifier().fit([[1], [-1]], ["yes", "no"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.evoann")
    ...     loaded = evoann.load(f"{folder}/model.evoann")
    >>> loaded.predict([[1]]).tolist()
    ['yes']
    """
    return _build(read_archive(source), name_of(source), "estimator")


def load_model(source: PathOrStream) -> Any:
    """The model in that file, without the scikit-learn estimator around it."""
    return _build(read_archive(source), name_of(source), "model")


def model_of(source: Any) -> Any:
    """The model in `source`, which is a file, a fitted estimator, or the model itself."""
    if hasattr(source, "_fitted"):
        return source._fitted()
    if hasattr(source, "to_archive"):
        return source
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        raise InputError(
            f"Give a model file or one of evoann's fitted estimators, not {type(source).__name__}."
        )
    return load_model(source)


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
