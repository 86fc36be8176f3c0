import io
from dataclasses import replace

import numpy as np
import pytest

from evoann.data.dataset import load_dataset
from evoann.errors import InputError
from evoann.som.model import SomMethod
from evoann.storage.archive import write_archive
from evoann.storage.loading import load_model
from evoann.tables.scores import score_predictions
from tests.splitting import hold_out


def stored(archive):
    stream = io.BytesIO()
    write_archive(archive, stream)
    return load_model(stream)


@pytest.mark.parametrize(
    ("name", "measure", "least"),
    [("iris", "accuracy", 0.85), ("xor", "accuracy", 1), ("mackey-glass", "r2", 0.9)],
)
def test_a_labelled_map_predicts_and_has_no_curve(name, measure, least):
    dataset = load_dataset(name)
    training, test = (dataset, dataset) if name == "xor" else hold_out(dataset, 0.3, 0)
    trained = SomMethod().fit(training, None, seed=0, n_jobs=1)
    scores = score_predictions(test, trained.model.predict(test.inputs))
    assert scores[measure] >= least and trained.fit is None
    loaded = stored(trained.model.to_archive())
    assert np.array_equal(loaded.predict(test.inputs), trained.model.predict(test.inputs))


@pytest.mark.parametrize("array", ["weights", "clusters", "hits", "answers"])
def test_a_damaged_map_is_refused(array):
    archive = SomMethod().fit(load_dataset("iris")).model.to_archive()
    cut = archive.arrays | {array: archive.arrays[array][..., :-1]}
    with pytest.raises(InputError, match="damaged"):
        stored(replace(archive, arrays=cut))
