"""A user's own problem with a gradient runs under both families, by documented names alone."""

import numpy as np
import pytest

import evoann

TIMES = np.linspace(0, 2, 20)
MEASURED = 3 * np.exp(-1.5 * TIMES)


class Decay(evoann.DifferentiableProblem):
    name = "decay"
    encoding = evoann.Vector([1.0, 1.0], bounds=[(0, 10), (0, 5)])

    def losses(self, candidates):
        height, rate = candidates[:, :1], candidates[:, 1:]
        return ((height * np.exp(-rate * TIMES) - MEASURED) ** 2).mean(axis=1)

    def derivative(self, candidate):
        height, rate = candidate
        shape = np.exp(-rate * TIMES)
        errors = 2 * (height * shape - MEASURED)
        return np.array([(errors * shape).mean(), -(errors * height * TIMES * shape).mean()])


@pytest.mark.parametrize("learner", ["adam", "es"])
def test_fit_finds_the_parameters(learner):
    found = evoann.fit(Decay(), learner=learner, budget=9000)
    assert found.estimator.x == pytest.approx([3, 1.5], rel=0.05)


def test_compare_bills_three_evaluations_for_a_gradient():
    results = evoann.compare(Decay(), learners=["adam", "es"], budget=3000, repeats=3, n_jobs=1)
    assert results.trials.query("learner == 'adam'")["steps"].tolist() == [1000] * 3
    assert results.model("adam").x == pytest.approx([3, 1.5], rel=0.01)
    assert results.model("es").x == pytest.approx([3, 1.5], rel=0.1)
