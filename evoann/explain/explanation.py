"""`evoann.explain_model` and `evoann.prune`: the command `explain`, from Python."""

import copy
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.data.columns import as_numbers
from evoann.data.kinds import find_columns
from evoann.data.reading.options import ReadOptions
from evoann.data.sources import as_pandas
from evoann.errors import InputError
from evoann.explain import diagram, page, plots
from evoann.explain.analysis import Analysis, network_of
from evoann.explain.options import ExplainOptions
from evoann.explain.rows import labelled_rows
from evoann.settings import grouped
from evoann.storage.folders import check_folder
from evoann.storage.loading import load, load_model
from evoann.tables.later_tables import table_for
from evoann.tables.model import NetworkModel


class Explanation(Analysis):
    """Tables, plots and pruned models. Each is worked out when it is first asked for."""

    sources: tuple[Any, ...]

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
        return page.explanation_page(self, self._name)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the folder that `evoann explain` writes. Returns the page's path."""
        check_folder(Path(path), page.EXPLANATION_FILES, self.sources)
        return page.write_explanation(self, Path(path), self._name)

    @property
    def _name(self) -> str:
        is_file = isinstance(self.sources[0], str | os.PathLike)
        return Path(self.sources[0]).stem if is_file else self.network.targets.names[0]

    @cached_property
    def estimator(self) -> Any:
        """The network as it was given."""
        given = self.sources[0]
        estimator = load(given) if isinstance(given, str | os.PathLike) else given
        return getattr(estimator, "network_", estimator)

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
    target: Any = (),
    weight: str | None = None,
    out: str | os.PathLike[str] | None = None,
    learner: Any = None,
    seed: int = 0,
    **options: Any,
) -> Explanation:
    """Explain a fitted network estimator, or a model file.

    X is a frame, an array, a file or a built-in name; without y, it must hold the target, and
    `target` and `weight` may name its columns. `out` is a folder to `save` in. `learner` retrains
    during pruning, and `options` are those of `ExplainOptions` and of `read_table`.
    """
    settings, reading = grouped(options, ExplainOptions, ReadOptions)
    if out:
        check_folder(Path(out), page.EXPLANATION_FILES, (model, X))
    is_file = isinstance(model, str | os.PathLike)
    if hasattr(model, "fit") and not hasattr(model, "model_"):
        raise InputError(f"This {type(model).__name__} is no fitted evoann network. Fit one.")
    network = network_of(load_model(model) if is_file else getattr(model, "model_", None))
    whole = table_for(network, X, reading, cells=None)
    table = whole.values
    targets = None if y is None else pd.DataFrame(np.atleast_1d(as_pandas(y)))
    weights = None if sample_weight is None else np.asarray(sample_weight, float)
    if target:
        targets = table[find_columns(table, [target] if isinstance(target, str) else target)]
    if weight:
        weights = as_numbers(table[find_columns(table, [weight])[0]], "numeric")
    dataset = labelled_rows(network, table, targets, weights)
    explanation = Explanation(network, dataset, settings, learner, seed)
    explanation.sources, explanation.table = (model, X), whole
    if out:
        explanation.save(out)
    return explanation


def prune(model: Any, X: Any, y: Any = None, **options: Any) -> Any:
    """A copy of `model` with as few links as its validation scores allow. See `explain_model`."""
    return explain_model(model, X, y, **options).pruned
