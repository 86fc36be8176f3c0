"""How well a rule set does on rows that it was not derived from."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from evoann.data.dataset import Dataset
from evoann.explain.rules.model import RuleModel
from evoann.tables.scores import score_predictions, trivial_score


@dataclass(frozen=True)
class RuleAssessment:
    model: RuleModel
    scores: dict[str, float]
    table: pd.DataFrame
    """Each rule's coverage and precision, on the training rows and on the test rows."""
    scored_on: str
    text: str
    """The rules, each with its precision on the test rows."""

    @classmethod
    def measure(
        cls, model: RuleModel, training: Dataset, test: Dataset, scored_on: str = "test rows"
    ) -> Self:
        by_network = score_predictions(test, model.network.predict(test.inputs))
        scores = {
            "rows": len(test),
            **score_predictions(test, model.predict(test.inputs)),
            "fidelity": model.fidelity(test.inputs),
            "network_accuracy": by_network["accuracy"],
            "trivial_accuracy": trivial_score(training, test),
        }
        tested = model.rule_set.measured(test.inputs, test.targets, test.weights)
        table = model.rule_set.describe().join(
            tested.describe()[["coverage", "precision"]].add_prefix("test_")
        )
        return cls(model, scores, table, scored_on, tested.to_text(scored_on))

    def to_dict(self) -> dict[str, Any]:
        rules = self.model.rule_set
        sizes = {"n_rules": len(rules.rules), "n_conditions": rules.n_conditions}
        sizes["n_links"] = self.model.n_links
        return self.scores | sizes | rules.to_document() | {"sql": rules.to_sql()}
