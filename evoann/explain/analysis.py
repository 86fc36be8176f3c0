"""Everything that can be said about one trained network. Each part is worked out on first use."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset
from evoann.data.reading.table import Table
from evoann.errors import InputError, unknown_name
from evoann.explain import influence
from evoann.explain.extraction import refuse_unsuited, rules_for_network
from evoann.explain.options import ExplainOptions, RuleOptions
from evoann.explain.pruning.evolved import prune_by_evolution
from evoann.explain.pruning.judge import Judge, Pruning
from evoann.explain.pruning.stepwise import choose_learner, prune_stepwise
from evoann.explain.rows import divide
from evoann.explain.rules.assessment import RuleAssessment
from evoann.explain.rules.model import RuleModel
from evoann.explain.rules.sql import for_table
from evoann.tables.model import NetworkModel
from evoann.tables.scores import score_predictions


def network_of(model: Any) -> NetworkModel:
    """A network itself, or the network behind a rule set."""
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


class Analysis:
    table: Table | None = None
    """As the user has it, for the SQL of the rules."""

    def __init__(
        self,
        network: NetworkModel,
        dataset: Dataset,
        options: ExplainOptions | None = None,
        learner: Any = None,
        seed: int = 0,
    ) -> None:
        self.network, self.options, self.seed = network, options or ExplainOptions(), seed
        self.parts = divide(network, dataset, seed)
        self._judge = Judge(network, self.parts, self.options.tolerance)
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
        if self.table:
            model = replace(model, rule_set=for_table(model.rule_set, self.table))
        return RuleAssessment.measure(model, self.parts.training, self.parts.test)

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
