import json

import numpy as np
import pandas as pd
import pytest

from evoann.data.targets import TargetCoding


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False, True]),
        np.array([10, -3, 7], np.int16),
        np.array(["b", "a", "cc"]),
        np.array(["b", "a", "b"], object),
        pd.Series(pd.Categorical([3, 1, 2])),
    ],
)
@pytest.mark.parametrize("bounds", [{}, {"low": -1, "high": 1}, {"unit_per_class": True}])
def test_labels_come_back_as_given_even_after_saving(labels, bounds):
    fitted = TargetCoding.fit(labels, "classification", **bounds)
    coding = TargetCoding.from_dict(json.loads(json.dumps(fitted.to_dict())))
    np.testing.assert_array_equal(
        coding.decode(coding.encode(labels)), np.asarray(labels), strict=True
    )


def test_two_classes_share_a_unit_and_more_are_one_hot():
    two, three = np.array(["y", "n"]), np.array([5, 1, 3])
    assert TargetCoding.fit(two, "classification").encode(two).tolist() == [[1], [0]]
    assert TargetCoding.fit(three, "classification").encode(three).argmax(1).tolist() == [2, 0, 1]


def test_probabilities_sum_to_one_and_agree_with_the_class():
    coding = TargetCoding.fit(np.arange(3), "classification")
    outputs = np.random.default_rng(0).normal(0, 2, (200, 3))
    probabilities = coding.probabilities(outputs)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), coding.decode(outputs))


def test_quantities_far_from_zero_keep_their_detail():
    values = 1e9 + np.random.default_rng(0).normal(size=(50, 2))
    coding = TargetCoding.fit(values, "regression")
    np.testing.assert_allclose(coding.encode(values).std(axis=0), 1, atol=1e-6)
    np.testing.assert_allclose(coding.decode(coding.encode(values)), values, rtol=0, atol=1e-5)


def test_bounded_units_can_reach_every_target():
    values = np.array([-50.0, 0, 300])
    marks = TargetCoding.fit(values, "regression", low=0, high=1).encode(values)
    assert marks[[0, 2], 0] == pytest.approx([0.1, 0.9])


def test_a_change_is_added_back_to_its_base():
    values, base = np.array([11.0, 19, 31, 39]), np.array([[10.0], [20], [30], [40]])
    coding = TargetCoding.fit(values, "regression", base=base)
    assert coding.encode(values, base).ravel().tolist() == [1, -1, 1, -1]
    assert coding.decode(coding.encode(values, base), base).tolist() == values.tolist()
