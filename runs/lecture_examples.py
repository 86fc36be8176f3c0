"""The classic worked examples: the Hebb rule, the perceptron, and one step of backpropagation."""

import warnings

import numpy as np
import pandas as pd

from evoann import HebbClassifier, PerceptronClassifier
from evoann.data.sources import load_table
from evoann.learners import Backprop
from evoann.network.architecture import Architecture
from evoann.network.forward import outputs
from evoann.tables.train import train
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping


def show(title, model):
    print(f"\n{title}\n{model.trace_.to_string(index=False, float_format='{:g}'.format)}")


GATE = pd.DataFrame({"x1": [1, 1, 0, 0], "x2": [1, 0, 1, 0]})
AND, XOR = [1, 0, 0, 0], [0, 1, 1, 0]
for coding in ("bipolar", "binary"):
    hebb = HebbClassifier(coding=coding, trace=True).fit(GATE, AND)
    show(f"Hebb net, {coding} AND: {hebb.score(GATE, AND):.0%} right", hebb)
    perceptron = PerceptronClassifier(coding=coding, trace=True).fit(GATE, AND)
    show(f"Perceptron, {coding} AND: {perceptron.n_epochs_} epochs", perceptron)

with warnings.catch_warnings(record=True, action="always") as caught:
    PerceptronClassifier().fit(GATE, XOR)
print(f"\nXOR: {caught[-1].message}\n")

days = load_table("stock")
decisions = days.pop("Buy_Sell")
for rule in (HebbClassifier, PerceptronClassifier):
    model = rule(positive="Buy").fit(days, decisions)
    print(f"{rule.__name__} on the stock table:", model.weights_)
print("The weights are those of", ", ".join(model.weight_names_))

# A 3-3-2 network of sigmoid units. Each row is one unit's incoming weights, then its bias.
network = Architecture(3, (3,), 2, activation="sigmoid", output="sigmoid")
hidden = [[0.2, 0.4, -0.5, -0.4], [-0.3, 0.1, 0.2, 0.2], [0.6, 0.7, -0.1, 0.1]]
output = [[-0.3, -0.2, 0.1, 0.6], [-0.5, 0.1, -0.3, 0.3]]
before = np.float32(hidden + output).ravel()
row = Rows(np.float32([[1, 0, 1]]), np.float32([[1, 0]]))
delta_rule = Backprop(learning_rate=0.9, momentum=0, batch_size=1)
after = train(network, row, delta_rule, start=before, stopping=Stopping(max_steps=1)).final_genome
print("\nOne step of backpropagation, towards the outputs 1 and 0")
for when, genome in (("before", before), ("after", after)):
    print(f"Outputs {when}:", outputs(network, genome, row.inputs)[0].round(3))
print("New weights, a unit to a row:", after.reshape(5, 4).round(3), sep="\n")
