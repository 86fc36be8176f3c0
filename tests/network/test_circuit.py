import numpy as np
import pytest

from evoann.network.architecture import Architecture
from evoann.network.circuit import Circuit, Stepper, circuit_of

# Two inputs and the bias, two hidden nodes, and an output. Source 6 + 5 is the previous output.
GROWN = Circuit(2, 1, np.array([2, 2, 3]), np.array([0, 2, 3, 11, 1, 4, 2]))


def run_tables(nodes, links, rows):
    """The outputs at each time step, from the two tables alone."""
    before, outputs = np.zeros(len(nodes)), []
    for row in rows:
        now = np.ones(len(nodes))
        now[nodes["kind"] == "input"] = row
        for node, activation in nodes["activation"].dropna().items():
            own = links[links["target"] == node]
            values = np.where(own["recurrent"], before[own["source"]], now[own["source"]])
            total = values @ own["weight"]
            now[node] = np.tanh(total) if activation == "tanh" else total
        before = now
        outputs.append(now[nodes["kind"] == "output"])
    return outputs


@pytest.mark.parametrize(
    "network",
    [GROWN, *(Architecture(2, (3, 2), 2, recurrent=x) for x in (None, "elman", "jordan"))],
)
def test_the_tables_of_nodes_and_links_rebuild_the_network(network):
    rng, circuit = np.random.default_rng(0), circuit_of(network)
    weights, rows = rng.normal(size=circuit.n_genes), rng.normal(size=(4, 2))
    weights[1] = 0
    links = circuit.link_table(weights)
    assert len(links) == circuit.n_genes - 1
    found = run_tables(circuit.node_table(), links, rows)
    np.testing.assert_allclose(found, Stepper(circuit, weights)(rows), atol=1e-4)


def test_nodes_have_names_and_layers():
    nodes = GROWN.node_table(["x", "y"], ["z"])
    assert nodes["name"].tolist() == ["x", "y", "bias", "hidden 1", "hidden 2", "z"]
    assert nodes["layer"].tolist() == [0, 0, 0, 1, 2, 3]
    links = GROWN.link_table(np.ones(7), ["x", "y"], ["z"]).query("recurrent")
    assert links[["source_name", "target_name"]].to_numpy().tolist() == [["z", "hidden 2"]]
