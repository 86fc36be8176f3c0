import io
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evoann
from evoann.learners import GA
from evoann.storage.archive import Archive, read_archive, write_archive
from evoann.storage.loading import load_model

FORMAT_1 = Path(__file__).with_name("format-1.evoann")
TABLE = pd.DataFrame({"size": np.arange(30) / 10, "colour": ["red", "blue", None] * 10})
LABELS = np.where(TABLE["size"] > 1.4, "large", "small")


def stored(archive):
    stream = io.BytesIO()
    write_archive(archive, stream)
    return stream


def test_format_version_1_still_loads():
    model = evoann.load(FORMAT_1)
    assert model.predict(TABLE.iloc[[0, 29]]).tolist() == ["small", "large"]
    large = model.predict_proba(TABLE.iloc[13:16])[:, 0]
    np.testing.assert_allclose(large, [0.291334, 0.499184, 0.509462], atol=1e-5)


def test_a_fresh_process_predicts_identically_without_the_users_functions(tmp_path):
    def absolute_error(outputs, targets):
        return float(np.abs(outputs - targets).mean())

    model = evoann.NetworkClassifier(
        3, learner=GA(population=10), loss=absolute_error, callbacks=[print], budget=20
    )
    model.fit(TABLE, LABELS).save(tmp_path / "m")
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    script = (
        "import sys; from evoann.cli.app import main; main(['predict', 'm', 't.csv']);"
        "assert not {'sklearn', 'matplotlib', 'deap'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    results = pd.read_csv(io.BytesIO(printed), dtype=str)
    np.testing.assert_array_equal(
        results.iloc[:, 1:].to_numpy().astype(float), model.predict_proba(TABLE)
    )


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (evoann.NetworkClassifier((3, 2), neighbours=3, budget=200), TABLE, LABELS == "large"),
        (
            evoann.NetworkRegressor(learner=GA(population=9), budget=200),
            TABLE[["size"]].to_numpy(),
            np.eye(30, 2),
        ),
    ],
)
def test_everything_survives_saving(model, X, y, tmp_path):
    model.fit(X, y).save(tmp_path / "m")
    back = evoann.load(tmp_path / "m")
    assert (type(back), back.get_params()) == (type(model), model.get_params())
    assert hasattr(back, "feature_names_in_") == isinstance(X, pd.DataFrame)
    np.testing.assert_array_equal(back.predict(X), model.predict(X), strict=True)
    pd.testing.assert_frame_equal(back.history_, model.history_)


def test_a_loaded_estimator_trains_again_to_the_same_weights():
    settings = {"class_weight": {True: 3}, "costs": np.array([[0, 1], [2, 0]]), "budget": 200}
    model = evoann.NetworkClassifier(2, **settings).fit(TABLE, LABELS == "large")
    again = evoann.load(stored(model.to_archive())).fit(TABLE, LABELS == "large")
    np.testing.assert_array_equal(again.genome_, model.genome_)


@pytest.mark.parametrize(
    "change",
    [
        lambda meta, arrays: arrays.update(genome=arrays["genome"][:-1]),
        lambda meta, arrays: arrays.update(genome=arrays["genome"].astype(np.int8)),
        lambda meta, arrays: arrays.update(genome=arrays["genome"] * np.nan),
        lambda meta, arrays: meta["architecture"].update(hidden=[10**9]),
        lambda meta, arrays: meta["architecture"].update(activation="print"),
        lambda meta, arrays: meta["coding"]["columns"].pop(),
        lambda meta, arrays: meta["targets"].update(unit_per_class=True),
    ],
)
def test_an_inconsistent_model_is_refused_on_loading(change):
    archive = read_archive(FORMAT_1)
    change(archive.meta, archive.arrays)
    with pytest.raises(evoann.InputError, match="damaged"):
        load_model(stored(archive))


def test_an_archive_of_another_kind_is_refused():
    with pytest.raises(evoann.InputError, match="holds a 'os:system', not a model"):
        evoann.load(stored(Archive("os:system", {})))


def places(value):
    """Every (container, key) in nested JSON."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(max_examples=150)
@given(st.data(), st.sampled_from([None, -1, 0, 10**12, 0.5, "x", "", [], [[]], {}, True]))
def test_any_wrong_value_gives_a_prediction_or_a_clear_error(data, value):
    archive = read_archive(FORMAT_1)
    container, key = data.draw(st.sampled_from(list(places(archive.meta))))
    container[key] = deepcopy(value)
    try:
        results = load_model(stored(archive)).prediction_table(TABLE)
    except evoann.InputError as error:
        assert "damaged" in str(error) or "lacks" in str(error)
    else:
        assert len(results) == len(TABLE)
