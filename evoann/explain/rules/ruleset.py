"""An ordered list of IF-THEN rules and their conditions: as data, text, JSON and SQL."""

import json
import logging
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from evoann.data.coding import missing_columns
from evoann.data.columns import CategoryColumn, as_numbers, level_text
from evoann.data.kinds import Kind
from evoann.data.targets import TargetCoding
from evoann.storage.archive import restored

Level = str | int | float | bool
Spellings = dict[str, tuple[Level, ...]]

log = logging.getLogger(__name__)

JSON_VERSION = 1


@dataclass(frozen=True)
class Interval:
    """low <= value < high, where None is no bound. Dates are days since 1970."""

    column: str
    low: float | None = None
    high: float | None = None
    missing: bool = False
    """Whether a missing value passes."""
    known: bool = True
    """False if only missing values pass."""
    date: bool = False

    def holds(self, values: np.ndarray) -> np.ndarray:
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        return np.where(
            np.isnan(values), self.missing, (low <= values) & (values < high) & self.known
        )

    def text(self, tell_missing: bool = True) -> str:
        if not self.known or (self.low is None and self.high is None):
            return f"{self.column} is {'known' if self.known else 'missing'}"
        if self.high is None:
            words = f"{self.column} >= {self._bound(self.low)}"
        else:
            start = "" if self.low is None else f"{self._bound(self.low)} <= "
            words = f"{start}{self.column} < {self._bound(self.high)}"
        return f"({words} or missing)" if self.missing and tell_missing else words

    def sql(self, name: str, _: Spellings) -> str:
        if not self.known:
            return f"{name} IS NULL"
        tests = [
            f"{name} {sign} {sql_value(self._bound(bound))}"
            for sign, bound in ((">=", self.low), ("<", self.high))
            if bound is not None
        ]
        return _or_null(name, " AND ".join(tests) or f"{name} IS NOT NULL", self.missing)

    def to_json(self) -> dict[str, Any]:
        if not self.known:
            return {"column": self.column, "in": [], "missing": True}
        bounds = {"at_least": self._bound(self.low), "below": self._bound(self.high)}
        return {"column": self.column, **bounds, "missing": self.missing}

    def _bound(self, value: float | None) -> Level | None:
        if value is None:
            return None
        if self.date:
            moment = pd.Timestamp(round(value * 86_400e6), unit="us")
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        return int(value) if float(value).is_integer() and abs(value) < 1e15 else value


@dataclass(frozen=True)
class Categories:
    """The value is one of `levels`, or if `negated` none of them."""

    column: str
    levels: tuple[Level, ...]
    negated: bool = False
    missing: bool = False
    """Whether a missing value passes."""

    def holds(self, values: pd.Categorical) -> np.ndarray:
        listed = values.isin([level_text(level) for level in self.levels])
        return np.where(values.isna(), self.missing, listed != self.negated)

    def text(self, tell_missing: bool = True) -> str:
        if not self.levels:
            return f"{self.column} is {'known' if self.negated else 'missing'}"
        names = [_quoted_if_unclear(level_text(level)) for level in self.levels]
        if len(names) == 1:
            words = f"{self.column} {'!=' if self.negated else '='} {names[0]}"
        else:
            words = f"{self.column} {'not in' if self.negated else 'in'} {{{', '.join(names)}}}"
        if self.missing == self.negated or not tell_missing:
            return words
        return f"({words} {'or missing' if self.missing else 'and known'})"

    def sql(self, name: str, spellings: Spellings) -> str:
        if not self.levels:
            return f"{name} IS {'NOT NULL' if self.negated else 'NULL'}"
        cells = [cell for x in self.levels for cell in spellings.get(level_text(x), [x])]
        listed = ", ".join(map(sql_value, cells))
        return _or_null(
            name, f"{name} {'NOT IN' if self.negated else 'IN'} ({listed})", self.missing
        )

    def to_json(self) -> dict[str, Any]:
        test = "not_in" if self.negated else "in"
        return {"column": self.column, test: list(self.levels), "missing": self.missing}


Condition = Interval | Categories


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def sql_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return repr(value)
    return "'" + str(value).replace("'", "''") + "'"


def _or_null(name: str, test: str, missing: bool) -> str:
    return f"({name} IS NULL OR {test})" if missing else test


def _quoted_if_unclear(level: str) -> str:
    unclear = level != level.strip() or any(sign in level for sign in ",{}")
    return repr(level) if unclear or not level or not level.isprintable() else level


@dataclass(frozen=True)
class Attribute:
    """A column that rules may test, with its kind and levels in the training rows."""

    name: str
    kind: Kind
    had_missing: bool = False
    levels: tuple[Level, ...] = ()
    sql: str = ""
    """The SQL expression that reads the column, or "" if its quoted name is enough."""
    spellings: Spellings = field(default_factory=dict)
    """For each level, the ways in which the table's cells spell it."""
    sql_unreadable: str = ""
    """An SQL test for a cell that `sql` cannot read. Such a row gets NULL, not a wrong class."""

    def read(self, column: pd.Series, warn: bool = False) -> Any:
        """The column as numbers, or as a categorical in which all unseen levels are one."""
        if self.kind in ("numeric", "date"):
            return as_numbers(column, "date" if self.kind == "date" else "numeric")
        names = tuple(map(level_text, self.levels))
        rows, unseen = CategoryColumn(name=self.name, method="binary", levels=names).rows(column)
        if unseen and warn:
            log.warning(
                "Column %r has categories that training never saw, such as %r. They pass only "
                "the conditions with != or not in.",
                *(self.name, unseen[0]),
            )
        return pd.Categorical.from_codes(np.where(rows > len(names), -1, rows), [*names, -1])


@dataclass(frozen=True)
class Rule:
    """IF all `conditions` hold THEN the class is `label`."""

    conditions: tuple[Condition, ...]
    """All must hold. The default rule has none."""
    label: Any
    counts: tuple[float, ...] = ()
    """For each class, the number of training rows that this rule decides."""
    coverage: float = 0.0
    """The share of the training rows that it decides."""
    precision: float = 0.0
    """The share of those rows that it gets right."""

    def __str__(self) -> str:
        return f"IF {' AND '.join(item.text() for item in self.conditions)} THEN {self.label}"


@dataclass(frozen=True)
class RuleSet:
    """The first rule that a row meets decides it, and `default` decides the other rows."""

    rules: tuple[Rule, ...]
    default: Rule
    attributes: tuple[Attribute, ...]
    targets: TargetCoding

    @property
    def all_rules(self) -> tuple[Rule, ...]:
        return (*self.rules, self.default)

    @property
    def names(self) -> list[str]:
        return [*(f"rule {place + 1}" for place in range(len(self.rules))), "default"]

    @property
    def n_conditions(self) -> int:
        return sum(len(rule.conditions) for rule in self.rules)

    @property
    def class_numbers(self) -> np.ndarray:
        """For each of `all_rules`, the index of its label among the classes."""
        return np.array([self.targets.labels.index(rule.label) for rule in self.all_rules])

    def matches(self, inputs: pd.DataFrame, warn: bool = False) -> np.ndarray:
        """(rules + 1, rows): whether each row meets each rule, the default included."""
        columns = {str(name): column for name, column in inputs.items()}
        if lacking := [item.name for item in self.attributes if item.name not in columns]:
            raise missing_columns(lacking)
        values = {item.name: item.read(columns[item.name], warn) for item in self.attributes}
        met = np.ones((len(self.rules) + 1, len(inputs)), bool)
        for row, rule in zip(met, self.all_rules, strict=True):
            for condition in rule.conditions:
                row &= condition.holds(values[condition.column])
        return met

    def fire(self, inputs: pd.DataFrame, warn: bool = False) -> np.ndarray:
        """The index in `all_rules` of the rule that decides each row."""
        return self.matches(inputs, warn).argmax(axis=0)

    def predict(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.targets.classes[self.class_numbers][self.fire(inputs)]

    def probabilities(self) -> np.ndarray:
        """(rules + 1, classes): the classes' shares of each rule's training rows, smoothed.

        With balanced classes, a rule may predict a class that is not its most common one. That
        class is then raised to the largest share, so that the probabilities agree with `predict`.
        """
        counts = np.array([rule.counts for rule in self.all_rules]) + 1 / len(self.targets.labels)
        counts[np.arange(len(counts)), self.class_numbers] = counts.max(axis=1) * (1 + 1e-6)
        return counts / counts.sum(axis=1, keepdims=True)

    def measured(self, inputs: pd.DataFrame, truth: Any, weights: np.ndarray | None = None) -> Self:
        """The same rules, with their coverage and precision on these rows."""
        numbers, n_classes = self.targets.class_numbers(truth), len(self.targets.labels)
        cell = self.fire(inputs) * (n_classes + 1) + numbers % (n_classes + 1)
        counts = np.bincount(cell, weights, len(self.all_rules) * (n_classes + 1))
        rules = [
            replace(
                rule,
                counts=tuple(row[:-1].tolist()),
                coverage=float(row.sum() / counts.sum()),
                precision=float(row[own] / row.sum()) if row.any() else np.nan,
            )
            for rule, own, row in zip(
                self.all_rules, self.class_numbers, counts.reshape(-1, n_classes + 1), strict=True
            )
        ]
        return replace(self, rules=tuple(rules[:-1]), default=rules[-1])

    def describe(self) -> pd.DataFrame:
        """A row for each rule and the default: rule, if, then, coverage and precision."""
        return pd.DataFrame(
            {
                "rule": self.names,
                "if": [self._premise(rule) or "no rule above holds" for rule in self.all_rules],
                "then": [rule.label for rule in self.all_rules],
                "coverage": [rule.coverage for rule in self.all_rules],
                "precision": [rule.precision for rule in self.all_rules],
            }
        )

    def to_text(self, rows: str = "training rows") -> str:
        """The rules as text. `rows` says which rows their figures were `measured` on."""
        lines = []
        for place, rule in enumerate(self.all_rules):
            if rule.conditions:
                lines.append(f"{place + 1:>2}. IF {self._premise(rule)}")
            then = "THEN" if rule.conditions else "OTHERWISE" if self.rules else "ALWAYS"
            figures = f"precision {rule.precision:.1%} on " if rule.coverage else ""
            figures += f"{sum(rule.counts):,.0f} {rows}, coverage {rule.coverage:.1%}"
            lines.append(f"    {then} {self.targets.names[0]} = {rule.label}  ({figures})")
        return "\n".join(lines)

    __str__ = to_text

    def to_sql(self, name_rules: bool = False) -> str:
        """A CASE expression that gives `predict`'s label, or the name of the rule that fires."""
        results = self.names if name_rules else [rule.label for rule in self.all_rules]
        *thens, otherwise = map(sql_value, results)
        columns = {x.name: (x.sql or sql_name(x.name), x.spellings) for x in self.attributes}
        tests = [
            " AND ".join(item.sql(*columns[item.column]) for item in rule.conditions)
            for rule in self.rules
        ]
        whens = [f"  WHEN {test} THEN {then}" for test, then in zip(tests, thens, strict=True)]
        unreadable = [item.sql_unreadable for item in self.attributes if item.sql_unreadable]
        whens = [*(f"  WHEN {test} THEN NULL" for test in unreadable), *whens]
        whens = whens or [f"  WHEN 1 = 1 THEN {otherwise}"]
        return "\n".join(["CASE", *whens, f"  ELSE {otherwise}", "END"])

    def to_document(self) -> dict[str, Any]:
        """The rules as the plain data that `to_json` writes."""
        *rules, default = (
            {
                "name": name,
                "conditions": [condition.to_json() for condition in rule.conditions],
                "class": rule.label,
                "coverage": rule.coverage,
                "precision": rule.precision if rule.coverage else None,
            }
            for name, rule in zip(self.names, self.all_rules, strict=True)
        )
        target = {"target": self.targets.names[0], "classes": list(self.targets.labels)}
        return {"version": JSON_VERSION, **target, "rules": rules, "default": default}

    def to_json(self) -> str:
        return json.dumps(self.to_document(), indent=2, ensure_ascii=False, default=str)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"targets": self.targets.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        rule_set = replace(restored(cls, stored), targets=TargetCoding.from_dict(stored["targets"]))
        # Predict one blank row, so that a damaged file fails while loading and not later.
        rule_set.predict(pd.DataFrame({item.name: [None] for item in rule_set.attributes}))
        rule_set.probabilities()
        return rule_set

    def _premise(self, rule: Rule) -> str:
        had_missing = {item.name: item.had_missing for item in self.attributes}
        return " AND ".join(item.text(had_missing[item.column]) for item in rule.conditions)
