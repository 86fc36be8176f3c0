"""Rules as a model that saves and predicts, with the pruned network that they came from."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from evoann.data.coding import Inputs
from evoann.data.reading.table import Table
from evoann.data.targets import TargetCoding
from evoann.explain.rules import sql
from evoann.explain.rules.ruleset import RuleSet
from evoann.explain.wiring import wiring_of
from evoann.storage.archive import Archive
from evoann.tables.model import NetworkModel
from evoann.tables.prediction import TableModel, for_each_row, prediction_columns, with_identifiers

_OF_THE_TABLE = {"coding", "column_kinds", *(x.name for x in fields(TableModel))}


@dataclass(frozen=True, eq=False)
class RuleModel:
    kind: ClassVar[str] = "rules"

    rule_set: RuleSet
    network: NetworkModel
    levels: tuple[tuple[float, ...], ...] = ()
    """The levels to which each hidden unit was rounded. Empty if the network was not rounded."""

    def __getattr__(self, name: str) -> Any:
        """Facts about the training table, such as its columns, are taken from the network."""
        if name not in _OF_THE_TABLE:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.network, name)

    @property
    def targets(self) -> TargetCoding:
        return self.rule_set.targets

    @property
    def n_links(self) -> int:
        return len(wiring_of(self.network.architecture).links(self.network.genome))

    def for_table(self, table: Table) -> Self:
        """The same rules, with SQL for the headings and cells of `table`."""
        return replace(self, rule_set=sql.for_table(self.rule_set, table))

    def fire(self, inputs: Inputs, *, warn: bool = False) -> np.ndarray:
        """The index in `rule_set.all_rules` of the rule that decides each row."""
        if isinstance(inputs, np.ndarray):
            inputs = pd.DataFrame(inputs, columns=self.coding.names, copy=False)
        return self.rule_set.fire(inputs, warn)

    def predict(self, inputs: Inputs, *, warn: bool = False) -> np.ndarray:
        return self.targets.classes[self.rule_set.class_numbers][self.fire(inputs, warn=warn)]

    def predict_proba(self, inputs: Inputs, *, warn: bool = False) -> np.ndarray:
        return self.rule_set.probabilities()[self.fire(inputs, warn=warn)]

    def predict_rule(self, inputs: Inputs, *, warn: bool = False) -> np.ndarray:
        return np.array(self.rule_set.names)[self.fire(inputs, warn=warn)]

    def fidelity(self, inputs: Inputs) -> float:
        """The share of the rows to which the rules and the network give the same class."""
        return float(np.mean(self.predict(inputs) == self.network.predict(inputs)))

    def prediction_table(self, table: pd.DataFrame) -> pd.DataFrame:
        results = for_each_row(table, self, self._results)
        return with_identifiers(results, table, self.ids)

    def _results(self, inputs: pd.DataFrame) -> pd.DataFrame:
        rules, fired = self.rule_set, self.fire(inputs, warn=True)
        predicted = self.targets.classes[rules.class_numbers][fired]
        shares = rules.probabilities()[fired]
        results = prediction_columns(predicted, probabilities=shares, classes=self.targets.labels)
        results.insert(1, "rule", np.array(rules.names)[fired])
        return results

    def to_archive(self) -> Archive:
        archive = self.network.to_archive()
        own = {"rules": self.rule_set.to_dict(), "levels": self.levels}
        return replace(archive, kind=self.kind, meta=archive.meta | own)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        levels = tuple(tuple(map(float, unit)) for unit in archive.meta["levels"])
        rule_set = RuleSet.from_dict(archive.meta["rules"])
        return cls(rule_set, NetworkModel.from_archive(archive), levels)
