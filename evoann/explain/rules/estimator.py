"""IF-THEN rules from a pruned network, as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from evoann.data.reading.table import Table
from evoann.data.table_options import DataOptions
from evoann.explain.explain_options import RuleOptions
from evoann.explain.rules.extraction import fit_rules
from evoann.explain.rules.model import RuleModel
from evoann.explain.rules.ruleset import Rule, RuleSet
from evoann.storage.archive import Archive
from evoann.tables.base_estimator import TableEstimator
from evoann.tables.estimators import NetworkClassifier


class RuleClassifier(ClassifierMixin, TableEstimator):
    """Trains a network, prunes it, and predicts with the ordered rules that describe it.

    Parameters
    ----------
    cuts
        {column: [points]} at which numbers may be cut. Other columns' cuts are found in the data.
    hidden, restarts, simplicity, max_rules, balanced
        See `evoann.explain.explain_options.RuleOptions`.
    random_state
        The seed.

    Attributes
    ----------
    rules_
        A list of the rules, without the default one. Each has `conditions`, `label`, `coverage`
        and `precision`.
    rule_set_
        The rules with their default, and their exports.
    network_, n_links_
        The pruned network as a `NetworkClassifier`, and how many weights it has, biases apart.
    """

    model_: RuleModel

    def __init__(
        self,
        cuts: Mapping[str, Sequence[float]] | None = None,
        *,
        hidden: int | None = None,
        restarts: int = 6,
        simplicity: float = 1.0,
        max_rules: int | None = None,
        balanced: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.cuts = cuts
        self.hidden = hidden
        self.restarts = restarts
        self.simplicity = simplicity
        self.max_rules = max_rules
        self.balanced = balanced
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self.__dict__.pop("model_", None)
        options = RuleOptions(
            **{item.name: getattr(self, item.name) for item in fields(RuleOptions)}
        )
        cuts: Any = {str(name): points for name, points in dict(self.cuts or {}).items()}
        dataset = self._dataset(X, y, options=DataOptions(cuts=cuts))
        model = fit_rules(dataset, options, self._seed())
        self.model_ = model.for_table(Table(dataset.inputs, self._table(X)))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._apply(self._fitted().predict, X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes): the classes' shares of the training rows under the rule that fires."""
        return self._apply(self._fitted().predict_proba, X)

    def predict_rule(self, X: Any) -> np.ndarray:
        """The name of the rule that decides each row: "rule 1", ... or "default"."""
        return self._apply(self._fitted().predict_rule, X)

    def fidelity(self, X: Any) -> float:
        """The share of the rows to which the rules and the network give the same class."""
        model, inputs = self._fitted(), self._inputs(X)
        return model.fidelity(model.ordering.windows(inputs).inputs if model.ordering else inputs)

    def describe(self) -> pd.DataFrame:
        """A row for each rule and the default: rule, if, then, coverage and precision."""
        return self.rule_set_.describe()

    def to_text(self) -> str:
        return self.rule_set_.to_text()

    def to_json(self) -> str:
        return self.rule_set_.to_json()

    def to_sql(self, name_rules: bool = False) -> str:
        """A CASE expression that gives `predict`, or with `name_rules` gives `predict_rule`."""
        return self.rule_set_.to_sql(name_rules)

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted().targets.classes

    @property
    def rule_set_(self) -> RuleSet:
        return self._fitted().rule_set

    @property
    def rules_(self) -> list[Rule]:
        return list(self.rule_set_.rules)

    @property
    def n_links_(self) -> int:
        return self._fitted().n_links

    @property
    def network_(self) -> NetworkClassifier:
        network = self._fitted().network
        estimator = NetworkClassifier(network.architecture.hidden, network.architecture.activation)
        estimator._remember_columns(list(self._columns), self._named)
        estimator.model_ = network
        return estimator

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        return cls()._restore(RuleModel.from_archive(archive), archive)
