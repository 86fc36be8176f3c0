"""Files written by release 0.1.0 (commit 9158aeb) open, and mean what they meant."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import evoann
from evoann.errors import InputError

FILES = Path(__file__).with_name("release-0.1.0")
TABLE = pd.read_csv(FILES / "table.csv")
FINAL_ERRORS = json.loads((FILES / "final-errors.json").read_text())


@pytest.mark.parametrize("kind", ["network", "forecast", "map", "rules"])
def test_a_model_predicts_as_it_did(kind, tmp_path):
    data = FILES / ("series.csv" if kind == "forecast" else "table.csv")
    evoann.predict(FILES / f"{kind}.evoann", data, out=tmp_path / "now.csv")
    now, then = pd.read_csv(tmp_path / "now.csv"), pd.read_csv(FILES / f"{kind}-predictions.csv")
    pd.testing.assert_frame_equal(now, then, atol=1e-5)
    assert len(evoann.load(FILES / f"{kind}.evoann").predict(pd.read_csv(data))) == len(then)


def resumed(name, folder, /, **changes):
    path, costs = shutil.copy(FILES / f"{name}.checkpoint", folder), []
    settings = {"learner": name} | changes
    model = evoann.NetworkClassifier(2, budget=300, checkpoint=path, **settings)
    model.set_params(callbacks=[lambda record, _: costs.append(record["cost"])])
    return model.fit(TABLE[["size", "colour"]], TABLE["label"]), costs


@pytest.mark.parametrize("name", FINAL_ERRORS)
def test_a_checkpoint_goes_on_from_where_it_was(name, tmp_path, caplog):
    model, costs = resumed(name, tmp_path)
    errors = model.history_.train_mse
    assert ("cannot show which settings" in caplog.text) == (name in ("es", "ga-classic"))
    assert costs[0] > 140 and model.history_.cost[0] == 0 and model.cost_ > 290
    if name in ("ga-classic", "cma"):  # They draw other random numbers now.
        assert errors.is_monotonic_decreasing
    else:  # So does es, but its course depends little on them.
        tolerance = 0.02 if name == "es" else 1e-3
        assert errors.iloc[-1] == pytest.approx(FINAL_ERRORS[name], rel=tolerance)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("ga", {"random_state": 1}),
        ("ga", {"learner": "de"}),
        ("ga", {"activation": "relu"}),
        ("adam", {"learner": evoann.learners.Adam(learning_rate=0.02)}),
    ],
)
def test_a_checkpoint_of_another_run_is_refused(name, changes, tmp_path):
    with pytest.raises(InputError, match="not a checkpoint of this run"):
        resumed(name, tmp_path, **changes)


def test_a_store_opens_whole_and_reading_leaves_it_alone(tmp_path):
    path = Path(shutil.copy(FILES / "results.sqlite", tmp_path))
    results, then = evoann.report(tmp_path), pd.read_csv(FILES / "trials.csv")
    assert path.read_bytes() == (FILES / "results.sqlite").read_bytes()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "trials.csv")[list(then)], then)
    assert results.trials["validation_loss"].equals(results.trials["validation_mse"])
    assert results.curves.groupby("key")["cost"].max().tolist() == [60] * 4
    stored = results.predictions("ga", repeat=1)
    again = results.model("ga", repeat=1).predict(TABLE.iloc[stored["row"]])
    assert again.tolist() == stored["prediction"].tolist()


def test_a_new_study_upgrades_a_store_and_drops_no_trial(tmp_path):
    shutil.copy(FILES / "results.sqlite", tmp_path)
    results = evoann.compare(TABLE, learners=["de"], budget=60, repeats=1, out=tmp_path)
    assert set(pd.read_csv(FILES / "trials.csv")["key"]) < results._store.finished_keys()
    (earlier,) = evoann.Results(tmp_path).earlier
    assert earlier.trials["key"].equals(pd.read_csv(FILES / "trials.csv")["key"])
    assert len(earlier.model("ga", repeat=1).predict(TABLE)) == len(TABLE)
