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
from evoann.data.dataset import Dataset
from evoann.data.kinds import find_columns
from evoann.data.reading.read_options import ReadOptions
from evoann.data.reading.table import Table
from evoann.data.sources import as_pandas
from evoann.errors import InputError, unknown_name
from evoann.explain import diagram, influence, page, plots
from evoann.explain.explain_options import ExplainOptions, RuleOptions
from evoann.explain.pruning import (
    Judge,
    Pruning,
    choose_learner,
    prune_by_evolution,
    prune_stepwise,
)
from evoann.explain.rows import divide, labelled_rows
from evoann.explain.rules.api import RuleAssessment
from evoann.explain.rules.extraction import refuse_unsuited, rules_for_network
from evoann.explain.rules.model import RuleModel
from evoann.settings import grouped
from evoann.storage.folders import check_folder
from evoann.storage.loading import load, load_model
from evoann.tables.later_tables import table_for
from evoann.tables.model import NetworkModel
from evoann.tables.scores import score_predictions


class Explanation:
    """Tables, plots and pruned models. Each is worked out when it is first asked for.

    `sources` are the model and the data as the user gave them, and `table` is that data as read.
    """

    def __init__(
        self,
        network: NetworkModel,
        dataset: Dataset,
        table: Table,
        sources: tuple[Any, Any],
        options: ExplainOptions,
        learner: Any,
        seed: int,
    ) -> None:
        self.network, self.options, self.seed = network, options, seed
        self.sources, self._table = sources, table
        self.parts = divide(network, dataset, seed)
        self._judge = Judge(network, self.parts, options.tolerance)
        self._learner = choose_learner(self._judge, learner)

    @cached_property
    def _sensitivity(self) -> influence.Sensitivity:
        return influence.sensitivity(self.network, self.parts.test.inputs)

    @property
    def sensitivity(self) -> pd.DataFrame:
        """How far each attribute alone moves the output for the average row."""
        return self._sensitivity.ranking

    @property
    def responses(self) -> dict[str, pd.DataFrame]:
        """For each attribute, the outputs as it varies in the average row."""
        return self._sensitivity.responses

    def response(self, attribute: str) -> pd.DataFrame:
        if attribute not in self.responses:
            raise unknown_name("attribute", attribute, self.responses)
        return self.responses[attribute]

    def mean_response(self, attribute: str) -> pd.DataFrame:
        """The outputs averaged over the rows, with `attribute` set to each value in all of them."""
        values, rng = self.response(attribute).index, np.random.default_rng(self.seed)
        return influence.partial_dependence(self.network, self.parts.whole, values, rng)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """How far balanced accuracy or R² falls when each attribute is shuffled."""
        rng = np.random.default_rng(self.seed)
        return influence.permutation_importance(self.network, self.parts.test, rng)

    @cached_property
    def members(self) -> pd.DataFrame:
        """The average row of each class, with the class's size and the network's answer."""
        return influence.average_members(self.network, self.parts.whole)

    @cached_property
    def pruning(self) -> Pruning:
        """Step by step, with retraining."""
        return prune_stepwise(self._judge, self._learner, self.options, self.seed)

    @cached_property
    def front(self) -> Pruning:
        """By NSGA-II."""
        return prune_by_evolution(self._judge, self.options, self.seed)

    @cached_property
    def rules(self) -> RuleAssessment:
        """Rules that imitate the network, with their accuracy and fidelity."""
        options = RuleOptions(max_rules=self.options.max_rules)
        model = rules_for_network(self.network, self.parts.training, options, self.seed)
        return RuleAssessment.measure(
            model.for_table(self._table), self.parts.training, self.parts.test
        )

    @property
    def why_no_rules(self) -> str | None:
        try:
            refuse_unsuited(self.network.targets.task, self.network.architecture.recurrent)
        except InputError as refusal:
            return str(refusal)
        return None

    @property
    def prunings(self) -> list[Pruning]:
        return [self.pruning, self.front] if self.options.generations else [self.pruning]

    @cached_property
    def networks(self) -> pd.DataFrame:
        """The size and test scores of the network as given, and after each kind of pruning."""
        test = self.parts.test
        models = [("as given", self.network, 0.0)]
        models += [(f"pruned by {way.method}", way.model, way.cost) for way in self.prunings]
        return pd.DataFrame(
            {
                "network": name,
                **self._judge.size(model.genome),
                **score_predictions(test, model.predict(test.inputs)),
                "passes": round(cost),
            }
            for name, model, cost in models
        )

    @property
    def pruning_steps(self) -> pd.DataFrame:
        """Every network on the stepwise path and on the evolved front."""
        steps = {way.method: way.steps for way in self.prunings}
        return pd.concat(steps, names=["method"]).reset_index(level=0).reset_index(drop=True)

    @property
    def attributes_left(self) -> list[str]:
        """The columns that the network still reads after stepwise pruning."""
        return self._judge.attributes_left(self.pruning.model.genome)

    def to_dict(self) -> dict[str, Any]:
        members = self.members.rename_axis(None)
        return {
            "note": self.parts.note,
            "rows": len(self.parts.test),
            "networks": self.networks.to_dict("records"),
            "sensitivity": self.sensitivity.to_dict("records"),
            "importance": self.importance.to_dict("records"),
            "members": {str(name): row for name, row in members.to_dict("index").items()},
            "attributes_left": self.attributes_left,
            "pruning": self.pruning_steps.to_dict("records"),
            "rules": None if self.why_no_rules else self.rules.to_dict(),
        }

    show = page.print_explanation
    to_html = page.explanation_page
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

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the folder that `evoann explain` writes. Returns the page's path."""
        check_folder(Path(path), page.EXPLANATION_FILES, self.sources)
        return page.write_explanation(self, Path(path))

    @property
    def name(self) -> str:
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
    network = _network_of(model)
    whole = table_for(network, X, reading, cells=None)
    table = whole.values
    targets = None if y is None else pd.DataFrame(np.atleast_1d(as_pandas(y)))
    weights = None if sample_weight is None else np.asarray(sample_weight, float)
    if target:
        targets = table[find_columns(table, [target] if isinstance(target, str) else target)]
    if weight:
        weights = as_numbers(table[find_columns(table, [weight])[0]], "numeric")
    dataset = labelled_rows(network, table, targets, weights)
    explanation = Explanation(network, dataset, whole, (model, X), settings, learner, seed)
    if out:
        explanation.save(out)
    return explanation


def prune(model: Any, X: Any, y: Any = None, **options: Any) -> Any:
    """A copy of `model` with as few links as its validation scores allow. See `explain_model`."""
    return explain_model(model, X, y, **options).pruned


def _network_of(model: Any) -> NetworkModel:
    """The network in a file or an estimator, or behind its rules."""
    if hasattr(model, "fit") and not hasattr(model, "model_"):
        raise InputError(f"This {type(model).__name__} is no fitted evoann network. Fit one.")
    is_file = isinstance(model, str | os.PathLike)
    model = load_model(model) if is_file else getattr(model, "model_", None)
    network = model.network if isinstance(model, RuleModel) else model
    if not isinstance(network, NetworkModel):
        kind = getattr(model, "kind", type(model).__name__)
        raise InputError(
            f"Only a trained network can be explained or pruned, and this is a {kind!r} model. "
            "Give one from fit, rules, NetworkClassifier or NetworkRegressor."
        )
    if network.is_grown:
        raise InputError("Explaining takes a layered network, and neat has grown this one.")
    return network
