"""How well a rule set does on rows that it was not derived from."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from evoann.data.dataset import Dataset
from evoann.explain.rules.model import RuleModel
from evoann.plotting.files import Content
from evoann.plotting.text import counted, one_line, percent
from evoann.tables.scores import score_predictions, trivial_score

EXPORT_ENDINGS = (".txt", ".json", ".sql", ".csv", ".evoann")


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

    @property
    def summary(self) -> str:
        shares = {name: percent(score) for name, score in self.scores.items()}
        summary = (
            f"On {self.scores['rows']:,} {self.scored_on} the rules are {shares['accuracy']} "
            f"accurate ({shares['balanced_accuracy']} balanced), and agree with the network on "
            f"{shares['fidelity']}. The network has {counted(self.model.n_links, 'link')} and is "
            f"{shares['network_accuracy']} accurate. Always predicting the commonest class gives "
            f"{shares['trivial_accuracy']}."
        )
        if self.scores["accuracy"] <= self.scores["trivial_accuracy"]:
            summary += " The rules do not beat that, so judge them by their balanced accuracy."
        return summary

    def readable(self) -> pd.DataFrame:
        """`table` as text."""
        names, shares = self.table.iloc[:, :3].map(str), self.table.iloc[:, 3:].map(percent)
        return names.join(shares).rename(columns=lambda name: name.replace("_", " "))

    def show(self) -> None:
        """Print what the command prints."""
        print(*map(one_line, self.text.split("\n")), "", self.summary, sep="\n")

    def exports(self, stem: str) -> dict[str, Content]:
        """A file for each of `EXPORT_ENDINGS`."""
        rules = self.model.rule_set
        texts = (f"{text}\n" for text in (self.text, rules.to_json(), rules.to_sql()))
        contents: list[Content] = [*texts, self.table, self.model.to_archive()]
        return {stem + end: x for end, x in zip(EXPORT_ENDINGS, contents, strict=True)}
