"""Files written by release 0.2.0 (commit 796c198) open, and mean what they meant.

final-losses.json holds what that release reached from each checkpoint, with twice the budget.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.errors import InputError
from evoann.learners import GA, PPO, Adam

FILES = Path(__file__).with_name("release-0.2.0")
TABLE_FILE = FILES.with_name("release-0.1.0") / "table.csv"
TABLE = pd.read_csv(TABLE_FILE)
FINAL = json.loads((FILES / "final-losses.json").read_text())


def bowl(x):
    return ((x - 3) ** 2).sum()


def resumed(name, folder, **changes):
    """The final loss or return, and the cost after the first step that was taken."""
    kind, _, learner = name.partition("-")
    costs = []
    path = shutil.copy(FILES / f"{name}.checkpoint", folder)
    options = {"learner": learner, "checkpoint": path} | changes

    def watch(record, _):
        costs.append(record["cost"])

    if kind == "table":
        model = evoann.NetworkClassifier(2, budget=500, callbacks=[watch], **options)
        model.fit(TABLE[["size", "colour"]], TABLE["label"])
        return model.history_.train_mse.iloc[-1], costs[0] / 500
    if kind == "task":
        policy = evoann.Policy(hidden=2, budget=400_000, callbacks=[watch], **options)
        return policy.fit("Pendulum-v1").score(episodes=20), costs[0] / 400_000
    options |= {"bounds": [(-1, 8)] * 3} if kind == "box" else {"gradient": lambda x: 2 * (x - 3)}
    function = options.pop("function", bowl)
    found = evoann.minimize(function, [0, 1, 2], budget=300, callback=watch, **options)
    return found.fun, costs[0] / 300


@pytest.mark.parametrize("name", FINAL)
def test_a_checkpoint_goes_on_to_the_same_result(name, tmp_path):
    final, first_share = resumed(name, tmp_path)
    assert first_share > 0.4
    if name == "table-cma":  # Its course turns on the rounding of the installed LAPACK.
        assert final < 1.5 * FINAL[name]
    else:
        assert final == pytest.approx(FINAL[name], rel=1e-3, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("table-adam", {"learner": Adam(learning_rate=0.02)}, "other settings of adam"),
        ("table-ga", {"learner": GA(tournament=2)}, "other settings of ga"),
        ("table-ga", {"learner": "de"}, "another learner"),
        ("table-ga", {"random_state": 1}, "another seed"),
        ("table-ga", {"validation_fraction": 0.4}, "their split.*independent_rows=True"),
        ("function-de", {"function": lambda x: bowl(x + 1)}, "had the loss"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused_with_the_cause(name, changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        resumed(name, tmp_path, **changes)


def test_a_checkpoint_of_ppo_goes_on_to_the_same_policy(tmp_path):
    path, steps = shutil.copy(FILES / "task-ppo.checkpoint", tmp_path), []
    learner, watch = PPO(critic=4, steps=32, environments=4), lambda x, _: steps.append(x["step"])
    policy = evoann.Policy(3, learner=learner, budget=20_000, checkpoint=path, callbacks=watch)
    assert policy.fit("Pendulum-v1").score() == pytest.approx(-1143.0, rel=0.01)
    assert steps[0] == 4


@pytest.mark.parametrize("kind", ["network", "grown", "map", "rules", "perceptron"])
def test_a_model_predicts_as_it_did(kind, tmp_path):
    evoann.predict(FILES / f"{kind}.evoann", TABLE_FILE, out=tmp_path / "now.csv")
    now, then = pd.read_csv(tmp_path / "now.csv"), pd.read_csv(FILES / f"{kind}-predictions.csv")
    pd.testing.assert_frame_equal(now, then, atol=1e-5)


def test_a_policy_acts_as_it_did():
    then = json.loads((FILES / "policy-actions.json").read_text())
    policy = evoann.load(FILES / "policy.evoann")
    actions = [np.ravel(policy.predict(np.array(seen))) for seen in then["observations"]]
    np.testing.assert_allclose(actions, then["actions"], atol=1e-5)


def test_a_store_of_a_table_a_task_and_a_function_opens_whole(tmp_path):
    path = Path(shutil.copy(FILES / "results.sqlite", tmp_path))
    results, then = evoann.Results(tmp_path), pd.read_csv(FILES / "trials.csv")
    assert set(results.summary()["dataset"]) == {"table", "CartPole-v1", "bowl"}
    numbers = then.select_dtypes("number").dropna(axis=1, how="all")
    pd.testing.assert_frame_equal(results.trials[list(numbers)], numbers, check_dtype=False)
    stored = results.predictions("ga", dataset="table", repeat=1)
    again = results.model("ga", dataset="table", repeat=1).predict(TABLE.iloc[stored["row"]])
    assert again.tolist() == stored["prediction"].tolist()
    trial = results.trial("cma", dataset="CartPole-v1", repeat=0)
    policy = results.model("cma", dataset="CartPole-v1", repeat=0)
    assert policy.score() == pytest.approx(trial["test_return"])
    assert path.read_bytes() == (FILES / "results.sqlite").read_bytes()
