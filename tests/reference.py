"""A plain float64 network, written from the definitions, that the kernels are checked against."""

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax

UNITS = {
    "sigmoid": expit,
    "tanh": np.tanh,
    "relu": lambda net: np.maximum(net, 0),
    "softsign": lambda net: net / (1 + np.abs(net)),
    "linear": lambda net: net,
    "threshold": lambda net: (net > 0).astype(float),
    "softmax": lambda net: softmax(net, axis=1),
}


def output_nets(network, genome, inputs):
    sizes = [*network.hidden, network.n_outputs]
    states = [np.zeros((len(inputs), size)) for size in sizes]
    steps = network.steps if network.recurrent else 1
    for below in np.split(np.asarray(inputs, float), steps, axis=1):
        genes = np.asarray(genome, float)
        for depth, size in enumerate(sizes):
            is_output = depth == len(network.hidden)
            parts = [below]
            if network.recurrent == "elman" and not is_output:
                parts.append(states[depth])
            if network.recurrent == "jordan" and depth == 0:
                parts.append(states[-1])
            if network.bias:
                parts.append(np.ones((len(inputs), 1)))
            joined = np.hstack(parts)
            weights, genes = np.split(genes, [size * joined.shape[1]])
            net = joined @ weights.reshape(size, -1).T
            below = states[depth] = UNITS[network.output if is_output else network.activation](net)
    return net


def outputs(network, genome, inputs):
    return UNITS[network.output](output_nets(network, genome, inputs))


def loss(network, genome, rows, name="mse"):
    net, targets = output_nets(network, genome, rows.inputs), rows.targets.astype(float)
    if name == "mse":
        by_row = ((UNITS[network.output](net) - targets) ** 2).mean(axis=1)
    elif network.output == "softmax":
        by_row = -(targets * log_softmax(net, axis=1)).sum(axis=1)
    else:
        by_row = -(targets * log_expit(net) + (1 - targets) * log_expit(-net)).sum(axis=1)
    return np.average(by_row, weights=rows.weights)
