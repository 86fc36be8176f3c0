import io

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from evoann import InputError, PerceptronClassifier
from evoann.tables.plots import plot_regions

GATE = pd.DataFrame({"$a^$": [1, 1, 0, 0], "b": [1, 0, 1, 0]})


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def test_any_classifier_is_shaded_where_it_predicts():
    labels = ["$x^$", "$x^$", "left", "left"]
    figure = plot_regions(DecisionTreeClassifier().fit(GATE, labels), GATE, labels, resolution=10)
    shades = figure.axes[0].images[0].get_array()
    np.testing.assert_array_equal(
        (shades == shades[0, 0]).all(axis=2), [[True] * 5 + [False] * 5] * 10
    )
    assert legend(figure) == [r"\$x^\$", "left"]
    figure.savefig(io.BytesIO(), dpi=20)


def test_a_perceptron_shows_its_undecided_band():
    model = PerceptronClassifier().fit(GATE.to_numpy(), [1, 0, 0, 0])
    assert legend(plot_regions(model, GATE.to_numpy(), resolution=50)) == ["0", "1", "undecided"]


def test_three_inputs_are_refused():
    with pytest.raises(InputError, match="two numeric inputs"):
        plot_regions(None, np.zeros((4, 3)))
