"""IF-THEN rules from a pruned network, as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from evoann.data.reading.table import Table
from evoann.data.table_options import DataOptions
from evoann.docstrings import documented
from evoann.explain.explain_options import RuleOptions
from evoann.explain.rules.extraction import fit_rules
from evoann.explain.rules.model import RuleModel
from evoann.explain.rules.ruleset import Rule, RuleSet
from evoann.settings import picked, with_defaults
from evoann.storage.archive import Archive
from evoann.tables.base_estimator import TableEstimator
from evoann.tables.estimators import NetworkClassifier

if TYPE_CHECKING:
    from evoann import keywords


@documented(RuleOptions)
class RuleClassifier(ClassifierMixin, TableEstimator):
    """A classifier that predicts with IF-THEN rules, which it reads from a pruned network.

    `X` may be an array, or a DataFrame with categories, dates and missing values. The rules are
    ordered: the first one that a row meets decides its class.

    Parameters
    ----------
    cuts : dict of str to sequence of float, optional
        For a numeric column, the only thresholds that rules may use. The thresholds of other
        columns are found from the data.
    random_state : int, RandomState or None, default 0
        The same seed gives the same rules.

    Attributes
    ----------
    rules_ : list of Rule
        The rules, without the default one. Each has `conditions`, `label`, `coverage` and
        `precision`.
    rule_set_ : RuleSet
        The rules together with the default one.
    classes_ : ndarray
        The class labels.
    network_ : NetworkClassifier
        The pruned network that the rules describe.
    n_links_ : int
        The number of links in that network, not counting biases.

    See Also
    --------
    rules : The same method on a table, with held-out scores and a page.

    Examples
    --------
    >>> import pandas as pd, evoann
    >>> X = pd.DataFrame({"age": range(10, 70), "owner": ["yes", "no"] * 30})
    >>> y = (X["age"] >= 40).map({True: "senior", False: "junior"})
    >>> model = evoann.RuleClassifier(restarts=1).fit(X, y)
    >>> print(model.rules_[0])
    IF age >= 40 THEN senior
    """

    model_: RuleModel

    def __init__(
        self,
        cuts: Mapping[str, Sequence[float]] | None = None,
        *,
        random_state: Any = 0,
        **settings: Unpack["keywords.RuleClassifier"],
    ) -> None:
        self.__dict__.update(with_defaults(settings, RuleOptions))
        self.cuts = cuts
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Find the rules.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            The inputs.
        y : array-like of shape (rows,)
            The class of each row.

        Returns
        -------
        self
        """
        self.__dict__.pop("model_", None)
        options = picked(RuleOptions, vars(self))
        cuts: Any = {str(name): points for name, points in dict(self.cuts or {}).items()}
        dataset = self._dataset(X, y, options=DataOptions(cuts=cuts))
        model = fit_rules(dataset, options, self._seed())
        self.model_ = model.for_table(Table(dataset.inputs, self._table(X)))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row of `X`, as an array of shape (rows,)."""
        return self._apply(self._fitted().predict, X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class for each row of `X`, as an array of shape (rows, classes).

        A row gets the classes' smoothed shares among the training rows that its rule decided.
        """
        return self._apply(self._fitted().predict_proba, X)

    def predict_rule(self, X: Any) -> np.ndarray:
        """The name of the rule that decides each row of `X`: "rule 1", ... or "default"."""
        return self._apply(self._fitted().predict_rule, X)

    def fidelity(self, X: Any) -> float:
        """The share of the rows of `X` to which the rules and the network give the same class."""
        model, inputs = self._fitted(), self._inputs(X)
        return model.fidelity(model.ordering.windows(inputs).inputs if model.ordering else inputs)

    def describe(self) -> pd.DataFrame:
        """A row for each rule and the default: rule, if, then, coverage and precision."""
        return self.rule_set_.describe()

    def to_text(self) -> str:
        """The rules as lines of text, with their precision and coverage on the training rows."""
        return self.rule_set_.to_text()

    def to_json(self) -> str:
        """The rules as a JSON document."""
        return self.rule_set_.to_json()

    def to_sql(self, name_rules: bool = False) -> str:
        """An SQL CASE expression equal to `predict`, or with `name_rules` to `predict_rule`."""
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
