import numpy as np
import pytest

from evoann.network.architecture import Architecture
from evoann.training.rows import Rows


@pytest.fixture(scope="session")
def problem():
    """A network, training rows and validation rows for a noisy, curved two-class boundary."""
    rng = np.random.default_rng(5)
    inputs = rng.normal(size=(330, 4)).astype(np.float32)
    margin = inputs[:, 0] + inputs[:, 1] * inputs[:, 2] + 0.3 * rng.normal(size=330)
    targets = (margin > 0)[:, None].astype(np.float32)
    network = Architecture(4, (6,), 1, "tanh", "sigmoid")
    return network, Rows(inputs[:250], targets[:250]), Rows(inputs[250:], targets[250:])
