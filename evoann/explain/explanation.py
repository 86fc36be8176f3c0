"""`evoann.explain_model` and `evoann.prune`: the command `explain`, from Python."""

import copy
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.errors import InputError
from evoann.explain import diagram, plots
from evoann.explain import page as folder
from evoann.explain.analysis import Analysis, network_of
from evoann.explain.options import ExplainOptions
from evoann.explain.rows import labelled_rows
from evoann.plotting.files import check_folder
from evoann.storage.loading import load
from evoann.tables.later_tables import conform_for, read_for
from evoann.tables.model import NetworkModel


class Explanation(Analysis):
    """Tables, plots and pruned models. Each is worked out when it is first asked for."""

    estimator: Any
    sources: tuple[object, ...]

    plot_sensitivity = plots.plot_sensitivity
    plot_responses = plots.plot_responses
    plot_importance = plots.plot_importance
    plot_pruning = plots.plot_pruning

    @property
    def pruned(self) -> Any:
        """The estimator after stepwise pruning."""
        return self._as_estimator(self.pruning.model)

    @property
    def evolved(self) -> Any:
        """The estimator with the fewest links on NSGA-II's front whose scores hold."""
        return self._as_estimator(self.front.model)

    def plot_network(self, *, pruned: bool = False, ax: Axes | None = None) -> Figure:
        return diagram.plot_network(self.pruning.model if pruned else self.network, ax=ax)

    def to_html(self) -> str:
        return folder.explanation_page(self, self.network.targets.names[0])

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the folder that `evoann explain` writes. Returns the page's path."""
        check_folder(Path(path), folder.EXPLANATION_FILES, self.sources)
        return folder.write_explanation(self, Path(path), self.network.targets.names[0])

    def _as_estimator(self, model: NetworkModel) -> Any:
        estimator = copy.copy(self.estimator)
        estimator.model_ = model
        return estimator


def explain_model(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    learner: Any = None,
    seed: int = 0,
    **options: Any,
) -> Explanation:
    """Explain a fitted network estimator, or a model file.

    X is a frame, an array, a file or a built-in name; without y, it must hold the target.
    `learner` retrains during pruning, and `options` are those of `ExplainOptions`.
    """
    estimator = load(model) if isinstance(model, str | os.PathLike) else model
    estimator = getattr(estimator, "network_", estimator)
    if hasattr(estimator, "fit") and not hasattr(estimator, "model_"):
        raise InputError(f"This {type(estimator).__name__} is no fitted evoann network. Fit one.")
    network = network_of(getattr(estimator, "model_", None))
    targets = None if y is None else pd.DataFrame(np.atleast_1d(y))
    weights = None if sample_weight is None else np.asarray(sample_weight, float)
    dataset = labelled_rows(network, _table(network, X), targets, weights)
    explanation = Explanation(network, dataset, ExplainOptions(**options), learner, seed)
    explanation.estimator, explanation.sources = estimator, (model, X)
    return explanation


def prune(model: Any, X: Any, y: Any = None, **options: Any) -> Any:
    """A copy of `model` with as few links as its validation scores allow. See `explain_model`."""
    return explain_model(model, X, y, **options).pruned


def _table(network: NetworkModel, X: Any) -> pd.DataFrame:
    if isinstance(X, str | os.PathLike):
        return read_for(network, os.fspath(X))
    if isinstance(X, pd.DataFrame):
        return conform_for(network, X)
    values, names = np.asarray(X), network.coding.names
    if values.ndim < 2 or values[:1].size != len(names):
        raise InputError(f"Give a DataFrame, or an array with the model's {len(names)} columns.")
    frame = pd.DataFrame(values.reshape(len(values), -1), columns=names)
    return conform_for(network, frame.infer_objects())
