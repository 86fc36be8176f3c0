"""`fit` and `compare` take every kind of problem in the same way."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import evoann
from evoann.learners import GA

QUICK = {"budget": 100, "repeats": 2, "n_jobs": 1, "learners": ["es"]}
BOWL = evoann.Function(lambda x: ((x - 3) ** 2).sum(), [0.0, 0.0])


@pytest.fixture(scope="module")
def pair():
    X = np.random.default_rng(0).normal(size=(120, 3))
    return X, np.where(X[:, 0] > X[:, 1], "up", "down")


def test_a_pair_gives_the_same_trials_as_its_table(pair):
    X, y = pair
    frame = pd.DataFrame(X, columns=list("abc"), index=np.arange(120)[::-1])
    forms = [(X, y), (X.tolist(), y.tolist()), (frame, pd.Series(y, name="way"))]
    table = evoann.compare(frame.assign(way=y), target="way", **QUICK).trials["test_mse"]
    for form in forms:
        assert evoann.compare(form, **QUICK).trials["test_mse"].tolist() == table.tolist()
    assert (evoann.fit(pair, learner="adam", budget=300).estimator.predict(X) == y).mean() > 0.9


def test_a_tuple_of_two_tables_is_no_pair(pair):
    table = pd.DataFrame(pair[0], columns=list("abc")).assign(way=pair[1])
    results = evoann.compare((table, table[:100]), target="way", **QUICK)
    assert results.trials["dataset"].nunique() == 2


def test_a_pair_of_unequal_lengths_is_refused(pair):
    with pytest.raises(evoann.InputError, match="120 rows and y has 119"):
        evoann.compare((pair[0], pair[1][1:]))


@pytest.mark.parametrize(
    ("data", "settings", "name"),
    [
        (BOWL, {"sweep": {"activation": ["tanh", "relu"]}}, "activation"),
        (BOWL, {"target": "y"}, "target"),
        (BOWL, {"space": {"hidden": [2, 4]}}, "hidden"),
        ("CartPole-v1", {"score": "f1"}, "score"),
        ("CartPole-v1", {"train_fraction": 0.5}, "train_fraction"),
        (["iris", BOWL], {"sweep": {"hidden": [2, 4]}}, "hidden"),
        ({"source": BOWL, "hidden": 4}, {}, "hidden"),
    ],
)
def test_a_setting_that_a_problem_does_not_use_is_refused(data, settings, name):
    with pytest.raises(evoann.InputError, match=f"^{name} does not apply to"):
        evoann.compare(data, **QUICK, **settings)


def test_fit_refuses_it_too():
    with pytest.raises(evoann.InputError, match="hidden does not apply to lambda"):
        evoann.fit(BOWL, hidden=4)


def test_a_setting_that_one_of_the_problems_uses_is_kept():
    trials = evoann.compare(["iris", BOWL], hidden=2, **QUICK).trials
    assert trials.groupby("dataset")["n_genes"].max().to_dict() == {"iris": 19, "lambda": 2}


def test_a_trials_model_has_the_trials_own_settings():
    settings = {"hidden": (3,), "penalty": 0.01, "budget": 60, "validation_fraction": 0.3}
    results = evoann.compare(
        "iris", learners=["adam", GA(population=9, label="few")], repeats=1, n_jobs=1, **settings
    )
    adam, few = (clone(results.model(label)).get_params() for label in ("adam", "few"))
    assert adam.items() >= (settings | {"learner": "adam"}).items()
    assert few["learner"].population == 9


def test_a_grown_network_lists_its_nodes_and_links():
    model = evoann.fit("xor", learner="neat", budget=3000).estimator
    assert (model.nodes_["kind"] == "hidden").sum() == model.n_hidden_
    assert model.links_["weight"].tolist() == model.genome_.tolist()


@pytest.mark.parametrize("entry", [evoann.fit, evoann.compare])
@pytest.mark.parametrize("members", [{}, {"encoding": [0.0, 0.0]}])
def test_a_problem_without_an_encoding_is_told_how_to_get_one(entry, members):
    problem = type("Mine", (evoann.Problem,), members)()
    with pytest.raises(evoann.InputError, match=r"Mine needs an `encoding`: evoann\.Vector"):
        entry(problem)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": -1}, "seed must be an integer"),
        ({"tune": -1}, "Bad value -1 for tune"),
        ({"space": {"sigma": []}}, "space gives sigma no values"),
        ({"score": "f1"}, "score is for comparisons"),
    ],
)
def test_fit_names_a_bad_argument(arguments, message):
    with pytest.raises(evoann.InputError, match=message):
        evoann.fit("iris", **arguments)


def test_fit_reads_a_space_as_a_study_does(pair):
    search = evoann.fit(pair, space={"es.population": [8, 16], "sigma": "auto"}, budget=30).search
    assert search[["population", "sigma"]].values.tolist() == [[8, "auto"], [16, "auto"]]


def test_predict_takes_a_result_and_refuses_what_is_not_a_tables_model(pair):
    result = evoann.fit(pair, budget=30)
    predicted = evoann.predict(result, pair[0])["prediction"]
    assert predicted.tolist() == result.estimator.predict(pair[0]).tolist()
    with pytest.raises(evoann.InputError, match="solution, which cannot predict for a table"):
        evoann.predict(evoann.fit(BOWL, budget=30), pair[0])
    with pytest.raises(evoann.InputError, match="fitted estimators, not int"):
        evoann.predict(3, pair[0])
