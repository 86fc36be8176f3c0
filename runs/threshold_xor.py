"""Hard-threshold units have no gradient, yet evolution teaches two layers of them XOR."""

import evoann

inputs = [[0, 0], [0, 1], [1, 0], [1, 1]]
xor = [0, 1, 1, 0]

model = evoann.NetworkClassifier(
    hidden=(3,),
    activation="threshold",
    output="threshold",
    learner="ga",
    target_error=0,
    data={"numbers": "raw"},
).fit(inputs, xor)

print(f"{model.predict(inputs)} after {model.cost_:,.0f} passes")
for weights, biases in model.architecture_.unpack(model.genome_):
    print("weights", weights.round(2), "biases", biases.round(2), sep="\n")

try:
    model.set_params(learner="backprop").fit(inputs, xor)
except evoann.InputError as refusal:
    print(refusal)
