"""What a trained network has learnt: as tables and plots, in the terminal, and as a page."""

import copy
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoann.data.dataset import Dataset
from evoann.data.reading.table import Table
from evoann.errors import InputError, unknown_name
from evoann.explain import diagram, influence, plots, pruning
from evoann.explain.explain_options import ExplainOptions, RuleOptions
from evoann.explain.pruning import Pruner, Pruning
from evoann.explain.rows import divide
from evoann.explain.rules.api import EXPORT_ENDINGS, RuleAssessment
from evoann.explain.rules.extraction import rules_for_network, why_no_rules
from evoann.plotting.files import Content, render_page, write_files
from evoann.plotting.style import Image, image_of
from evoann.plotting.terminal import show_table
from evoann.plotting.text import cell
from evoann.storage.folders import check_folder
from evoann.storage.loading import load
from evoann.tables.model import NetworkModel
from evoann.tables.scores import score_predictions

_PLOTS = ("sensitivity", "responses", "importance", "network", "pruned", "pruning")
_TABLES = ("sensitivity", "responses", "importance", "members", "pruning")
_MODELS = ("pruned", "evolved")
_PAGE, _RULES = "explanation.html", "imitating-rules"
EXPLANATION_FILES = (
    _PAGE,
    *(f"{name}.png" for name in _PLOTS),
    *(f"{name}.csv" for name in _TABLES),
    *(f"{name}.evoann" for name in _MODELS),
    *(f"{_RULES}{ending}" for ending in EXPORT_ENDINGS),
)
_PRINTED_ROWS, _PLOTTED_RESPONSES = 20, 6
_HEADINGS = {"r2": "R²", "rmse": "RMSE", "mae": "MAE", "balanced_accuracy": "balanced accuracy"}


class Explanation:
    """What `evoann.explain_model` returns. Each part is computed when it is first used.

    An attribute of the data is one input column of the table, in its own units. The average row
    has the mean of each number or date, and the most common value of each category.

    Attributes
    ----------
    importance, sensitivity : DataFrame
        Two rankings of the attributes: by shuffling each, and by varying each in the average row.
    members : DataFrame
        The average row of each class.
    pruned, evolved : estimator
        The network after stepwise pruning, and after pruning by NSGA-II.
    networks : DataFrame
        The size and test scores of the original and the pruned networks.
    rules : RuleAssessment
        IF-THEN rules that imitate a classifier.
    why_no_pruning, why_no_rules : str or None
        The reason why this network cannot be pruned or given rules, if there is one.

    Examples
    --------
    >>> import evoann
    >>> model = evoann.fit("iris", hidden=3, learner="lbfgs", budget=150).estimator
    >>> explanation = evoann.explain_model(model, "iris", generations=0)
    >>> explanation.networks["network"].tolist()
    ['as given', 'pruned by lbfgs']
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
        # `sources` are the model and the data as the user gave them. `table` is that data as read.
        self.network, self.options, self.seed = network, options, seed
        self.sources, self._table = sources, table
        self.parts = divide(network, dataset, seed)
        self.why_no_rules = why_no_rules(network.targets.task, network.architecture.recurrent)
        self.why_no_pruning = pruning.why_no_pruning(network)
        if not self.why_no_pruning:
            self._pruner = Pruner(network, self.parts, options, learner, seed)

    @cached_property
    def _sensitivity(self) -> influence.Sensitivity:
        return influence.sensitivity(self.network, self.parts.test.inputs)

    @property
    def sensitivity(self) -> pd.DataFrame:
        """How far the output moves when one attribute of the average row is varied.

        The columns are `attribute`, its `average`, the `effect` (the range of the output), the
        `output` that moves most, and for classes that range in `log_odds`.
        """
        return self._sensitivity.ranking

    @property
    def responses(self) -> dict[str, pd.DataFrame]:
        """The `response` to each attribute, with the largest effect first."""
        return self._sensitivity.responses

    def response(self, attribute: str) -> pd.DataFrame:
        """The outputs for the average row as `attribute` varies, with a row for each value."""
        if attribute not in self.responses:
            raise unknown_name("attribute", attribute, self.responses)
        return self.responses[attribute]

    def mean_response(self, attribute: str) -> pd.DataFrame:
        """The partial dependence: the mean outputs when all rows get each value of `attribute`."""
        values, rng = self.response(attribute).index, np.random.default_rng(self.seed)
        return influence.partial_dependence(self.network, self.parts.whole, values, rng)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """How far balanced accuracy or R² falls on the test rows when an attribute is shuffled.

        The columns are `attribute`, the mean fall as `importance`, and its standard `deviation`.
        """
        rng = np.random.default_rng(self.seed)
        return influence.permutation_importance(self.network, self.parts.test, rng)

    @cached_property
    def members(self) -> pd.DataFrame:
        """The average row of each class, with the class's size and the network's prediction."""
        return influence.average_members(self.network, self.parts.whole)

    @cached_property
    def pruning(self) -> Pruning:
        """The record of stepwise pruning: its `model`, its `steps` and its `cost` in passes."""
        if self.why_no_pruning:
            raise InputError(self.why_no_pruning)
        return self._pruner.stepwise()

    @cached_property
    def front(self) -> Pruning:
        """The record of pruning by NSGA-II. Its `steps` are the Pareto front of loss and links."""
        if self.why_no_pruning:
            raise InputError(self.why_no_pruning)
        return self._pruner.by_evolution()

    @property
    def prunings(self) -> list[Pruning]:
        """Those of `pruning` and `front` that the network and the settings allow."""
        if self.why_no_pruning:
            return []
        return [self.pruning, self.front] if self.options.generations else [self.pruning]

    @property
    def pruned(self) -> Any:
        """A copy of the estimator after stepwise pruning."""
        return self._as_estimator(self.pruning.model)

    @property
    def evolved(self) -> Any:
        """A copy of the estimator with the fewest links on NSGA-II's front that scores as well."""
        return self._as_estimator(self.front.model)

    @property
    def pruning_steps(self) -> pd.DataFrame:
        """The size and errors of every network on the stepwise path and on the evolved front."""
        if not (steps := {way.method: way.steps for way in self.prunings}):
            return pd.DataFrame()
        return pd.concat(steps, names=["method"]).reset_index(level=0).reset_index(drop=True)

    @property
    def attributes_left(self) -> list[str]:
        """The columns that the network still reads after stepwise pruning, where that applies."""
        return pruning.attributes_read(self.network if self.why_no_pruning else self.pruning.model)

    @cached_property
    def networks(self) -> pd.DataFrame:
        """The size and test scores of the network as given, and after each kind of pruning."""
        test = self.parts.test
        models = [("as given", self.network, 0.0)]
        models += [(f"pruned by {way.method}", way.model, way.cost) for way in self.prunings]
        return pd.DataFrame(
            {
                "network": name,
                **pruning.network_size(model),
                **score_predictions(test, model.predict(test.inputs)),
                "passes": round(cost),
            }
            for name, model, cost in models
        )

    @cached_property
    def rules(self) -> RuleAssessment:
        """Rules that imitate the network, with their accuracy and fidelity on the test rows."""
        options = RuleOptions(max_rules=self.options.max_rules)
        model = rules_for_network(self.network, self.parts.training, options, self.seed)
        return RuleAssessment.measure(
            model.for_table(self._table), self.parts.training, self.parts.test
        )

    @property
    def name(self) -> str:
        """The name of the model's file, or else of its target."""
        is_file = isinstance(self.sources[0], str | os.PathLike)
        return Path(self.sources[0]).stem if is_file else self.network.targets.names[0]

    @cached_property
    def estimator(self) -> Any:
        """The estimator of the network as it was given."""
        given = self.sources[0]
        estimator = load(given) if isinstance(given, str | os.PathLike) else given
        return getattr(estimator, "network_", estimator)

    def plot_sensitivity(self, *, ax: Axes | None = None) -> Figure:
        """Draw `sensitivity` as bars, in `ax` or in a new figure."""
        return plots.plot_sensitivity(self.sensitivity, self.network.targets, ax)

    def plot_importance(self, *, ax: Axes | None = None) -> Figure:
        """Draw `importance` as bars, in `ax` or in a new figure."""
        return plots.plot_importance(self.importance, self.network.targets, ax)

    def plot_responses(self, attributes: Sequence[str] | None = None) -> Figure:
        """Draw the `mean_response` to `attributes`; by default, to the six of largest effect."""
        names = attributes or list(self.responses)[:_PLOTTED_RESPONSES]
        curves = {name: self.mean_response(name) for name in names}
        averages = self.sensitivity.set_index("attribute")["average"]
        return plots.plot_responses(curves, averages, self.network.targets)

    def plot_pruning(self, *, error: str = "test_error", ax: Axes | None = None) -> Figure:
        """Draw `error` against links. It is "test_error", "validation_error" or "train_loss"."""
        steps = {f"stepwise ({self.pruning.method})": self.pruning.steps}
        if self.options.generations:
            steps["evolved front (NSGA-II)"] = self.front.steps
        return plots.plot_pruning(steps, error, self.network.targets, ax)

    def plot_network(self, *, pruned: bool = False, ax: Axes | None = None) -> Figure:
        """Draw the network as given, or with `pruned=True` after stepwise pruning."""
        return diagram.plot_network(self.pruning.model if pruned else self.network, ax=ax)

    def to_dict(self) -> dict[str, Any]:
        """The tables as plain data. This is what `evoann explain --json` prints."""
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

    def show(self) -> None:
        """Print what `evoann explain` prints."""
        attributes = self._attribute_table()
        shown = attributes.head(_PRINTED_ROWS)
        cut = "" if len(shown) == len(attributes) else f" ({len(shown)} of {len(attributes):,})"
        show_table(shown, f"Attributes, by permutation importance{cut}")
        show_table(self._member_table().head(_PRINTED_ROWS + 2), f"Average members{cut}")
        show_table(self.networks.rename(columns=_HEADINGS), self.why_no_pruning or "Pruning")
        if self.why_no_rules:
            print(self.why_no_rules)
        else:
            self.rules.show()

    def to_html(self) -> str:
        """The whole explanation as one HTML page, with its plots embedded."""
        return self._page(self._images())

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the folder that `evoann explain` writes, and return the path of its page."""
        check_folder(Path(path), EXPLANATION_FILES, self.sources)
        images = self._images()
        files: dict[str, Content] = dict.fromkeys(EXPLANATION_FILES)  # None removes an old file.
        files[_PAGE] = self._page(images)
        files |= {f"{name}.png": images[name].png for name in _PLOTS if name in images}
        files |= {f"{name}.csv": table for name, table in self._tables().items() if len(table)}
        for name, way in zip(_MODELS, self.prunings, strict=False):
            files[f"{name}.evoann"] = way.model.to_archive()
        if not self.why_no_rules:
            files |= self.rules.exports(_RULES)
        write_files(Path(path), files)
        return Path(path) / _PAGE

    def _as_estimator(self, model: NetworkModel) -> Any:
        estimator = copy.copy(self.estimator)
        estimator.model_ = model
        return estimator

    def _page(self, images: dict[str, Image]) -> str:
        return render_page(
            "explain/templates/explanation.html",
            explanation=self,
            plots=images,
            attributes=self._attribute_table(),
            members=self._member_table(),
            networks=self.networks.rename(columns=_HEADINGS),
            rules=None if self.why_no_rules else self.rules,
        )

    def _images(self) -> dict[str, Image]:
        figures = {
            "sensitivity": self.plot_sensitivity(),
            "responses": self.plot_responses(),
            "importance": self.plot_importance(),
            "network": self.plot_network(),
        }
        if self.prunings:
            figures["pruned"] = self.plot_network(pruned=True)
            figures["pruning"] = self.plot_pruning()
            figures["training"] = self.plot_pruning(error="train_loss")
        return {name: image_of(figure) for name, figure in figures.items()}

    def _tables(self) -> dict[str, pd.DataFrame]:
        responses = {name: curve.rename_axis("value") for name, curve in self.responses.items()}
        long = pd.concat(responses, names=["attribute"]).rename_axis(columns="output").stack()
        return {
            "sensitivity": self.sensitivity,
            "responses": long.reset_index(name="response"),
            "importance": self.importance,
            "members": self.members.reset_index(allow_duplicates=True),
            "pruning": self.pruning_steps,
        }

    def _attribute_table(self) -> pd.DataFrame:
        table = self.importance.merge(self.sensitivity, on="attribute")
        if table["output"].nunique() == 1:
            del table["output"]
        table["average"] = table["average"].map(cell)
        return table.rename(
            columns={"effect": "sensitivity", "output": "most on", "log_odds": "in log-odds"}
        )

    def _member_table(self) -> pd.DataFrame:
        """`members` as text, with a column for each class and the important attributes first."""
        members = self.members
        ordered = members[[*members.columns[:2], *self.importance["attribute"]]].astype(object)
        table = ordered.map(cell).T.rename(columns=str).rename_axis(columns=None)
        return table.reset_index(names="", allow_duplicates=True)
