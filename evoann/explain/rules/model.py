"""Rules as a model that saves and predicts, with the pruned network that they came from."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from evoann.data.coding import Coding, Inputs
from evoann.data.kinds import Kind
from evoann.data.targets import TargetCoding
from evoann.data.windows import Ordering
from evoann.explain.pruning.wiring import wiring_of
from evoann.explain.rules.ruleset import RuleSet
from evoann.storage.archive import Archive
from evoann.tables.model import NetworkModel
from evoann.tables.predictions import for_each_row, prediction_columns, with_identifiers


@dataclass(frozen=True, eq=False)
class RuleModel:
    kind: ClassVar[str] = "rules"

    rule_set: RuleSet
    network: NetworkModel
    levels: tuple[tuple[float, ...], ...] = ()
    """The discrete activations of each hidden unit, where the rules came by way of them."""

    @property
    def coding(self) -> Coding:
        return self.network.coding

    @property
    def targets(self) -> TargetCoding:
        return self.rule_set.targets

    @property
    def reading(self) -> dict[str, Any]:
        return self.network.reading

    @property
    def units(self) -> dict[str, str] | None:
        return self.network.units

    @property
    def ids(self) -> tuple[str, ...]:
        return self.network.ids

    @property
    def ordering(self) -> Ordering | None:
        return self.network.ordering

    @property
    def table_columns(self) -> tuple[str, ...]:
        return self.network.table_columns

    @property
    def column_kinds(self) -> dict[str, Kind]:
        return self.network.column_kinds

    @property
    def n_links(self) -> int:
        return len(wiring_of(self.network.architecture).links(self.network.genome))

    def fire(self, inputs: Inputs, *, warn: bool = False) -> np.ndarray:
        """The place among `rule_set.all_rules` of the rule that decides each row."""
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
