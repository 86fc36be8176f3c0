import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann.data.targets import TargetCoding
from evoann.explain.rules.ruleset import Attribute, Categories, Interval, Rule, RuleSet

NUMBER, WORD, FLAG, DAY = 'size "cm"', "owner's; --", "select", "day"
WORDS = ("O'Neil", 'a "b"', "x, y")
LABELS = ("it's", 'say "no"')
ATTRIBUTES = (
    Attribute(NUMBER, "numeric", True),
    Attribute(WORD, "categorical", True, WORDS),
    Attribute(FLAG, "categorical", False, (False, True)),
    Attribute(DAY, "date", True),
)
TABLE = pd.MultiIndex.from_product(
    [
        [-1.0, 0.1, 0.2, 3.0, np.nan],
        [*WORDS, "unseen", None],
        [True, False],
        pd.to_datetime(["1970-01-02 00:00", "1970-01-03 00:00", "1970-01-03 12:00", None]),
    ],
    names=[NUMBER, WORD, FLAG, DAY],
).to_frame(index=False)

yes_or_no = st.booleans()
conditions = st.one_of(
    st.builds(
        Interval,
        st.just(NUMBER),
        st.sampled_from([None, 0.1]),
        st.sampled_from([None, 3.0]),
        yes_or_no,
    ),
    st.just(Interval(NUMBER, missing=True, known=False)),
    st.builds(
        Categories,
        st.just(WORD),
        st.lists(st.sampled_from(WORDS), unique=True).map(tuple),
        yes_or_no,
        yes_or_no,
    ).filter(lambda test: test.levels or test.missing != test.negated),
    st.builds(Categories, st.just(FLAG), st.tuples(yes_or_no), yes_or_no),
    st.builds(
        Interval,
        st.just(DAY),
        st.sampled_from([2.0, 2.5]),
        st.none(),
        yes_or_no,
        date=st.just(True),
    ),
)
rules = st.builds(
    Rule, st.lists(conditions, min_size=1, max_size=3).map(tuple), st.sampled_from(LABELS)
)


def rule_set(*rules):
    targets = TargetCoding.fit(pd.Series(LABELS, name="answer"), "classification")
    truth = np.where(TABLE[NUMBER] < 1, *LABELS)
    return RuleSet(rules, Rule((), LABELS[1]), ATTRIBUTES, targets).measured(TABLE, truth)


@pytest.fixture(scope="module")
def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        TABLE.to_sql("t", connection)
        yield connection


@given(st.lists(rules, max_size=3))
def test_sqlite_agrees_with_predict(database, rules):
    found = rule_set(*rules)
    query = f"SELECT {found.to_sql()}, {found.to_sql(name_rules=True)} FROM t"
    labels, names = zip(*database.execute(query), strict=True)
    assert list(labels) == found.predict(TABLE).tolist()
    assert list(names) == [found.names[place] for place in found.fire(TABLE)]


@given(st.lists(rules, max_size=3))
def test_a_stored_rule_set_comes_back_the_same(rules):
    found = rule_set(*rules)
    restored = RuleSet.from_dict(json.loads(json.dumps(found.to_dict())))
    assert restored.to_json() == found.to_json()
    assert (restored.fire(TABLE) == found.fire(TABLE)).all()


def test_text_json_and_figures():
    small = Interval(NUMBER, 0.1, 3.0, missing=True)
    found = rule_set(Rule((small, Categories(WORD, WORDS[::2], negated=True)), LABELS[0]))
    assert found.to_text().splitlines()[:2] == [
        f" 1. IF (0.1 <= {NUMBER} < 3 or missing) AND ({WORD} not in {{O'Neil, 'x, y'}} and known)",
        "    THEN answer = it's  (precision 66.7% on 48 training rows, coverage 24.0%)",
    ]
    assert json.loads(found.to_json())["rules"][0]["conditions"] == [
        {"column": NUMBER, "at_least": 0.1, "below": 3, "missing": True},
        {"column": WORD, "not_in": ["O'Neil", "x, y"], "missing": False},
    ]
    assert found.describe()["coverage"].sum() == pytest.approx(1)


def test_a_rules_own_class_is_always_the_likeliest():
    found = rule_set(Rule((Interval(NUMBER, 3.0),), LABELS[0]))
    assert found.rules[0].precision == 0
    assert found.probabilities().argmax(axis=1).tolist() == [0, 1]
